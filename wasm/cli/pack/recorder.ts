// A source that keeps what is read through it, within a budget. What it has kept stays so, though the job goes on.
import { messageOf, TrialError } from "../../src/errors.js";
import { packedSize } from "../../src/sources/report-data.js";
import { Snapshot, type Fact } from "../../src/sources/snapshot.js";
import type { ByteRange, ByteSource } from "../../src/types.js";

/** A TrialError, since the engine takes any other for one file's problem. */
class OverBudget extends TrialError {
  constructor() {
    super("out_of_memory", "The report is full.");
  }
}

export class Recorder implements ByteSource {
  readonly name: string;
  readonly concurrency?: number;
  readonly facts: Fact[] = [];
  readonly #source: ByteSource;
  #snapshot = new Snapshot();
  #room: number;
  /** Reads that outlast a failed attempt are not kept. */
  #failures = 0;

  constructor(source: ByteSource, budget: number) {
    this.#source = source;
    this.#room = budget;
    this.name = source.name;
    this.concurrency = source.concurrency;
  }

  /** Keeps all that `reading` reads, or none of it if that does not fit. */
  async fits(reading: () => Promise<unknown>): Promise<boolean> {
    const [count, room] = [this.facts.length, this.#room];
    try {
      await reading();
      return true;
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
      this.#failures++;
      this.#room = room;
      this.facts.length = count;
      this.#snapshot = new Snapshot(this.facts);
      return false;
    }
  }

  /** Fails the attempt before a read that could never fit. */
  expect(size: number): void {
    if (size > this.#room) throw new OverBudget();
  }

  async list(path: string, signal?: AbortSignal): Promise<string[] | null> {
    if (this.#snapshot.names(path) === undefined)
      this.#keep({ path, names: await this.#ask(path, this.#source.list(path, signal)) });
    return this.#snapshot.names(path) ?? null;
  }

  async size(path: string, signal?: AbortSignal): Promise<number | null> {
    if (this.#snapshot.size(path) === undefined)
      this.#keepSize(path, await this.#ask(path, this.#source.size(path, signal)));
    return this.#snapshot.size(path) ?? null;
  }

  async read(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null> {
    const held = this.#snapshot.bytes(path, range);
    if (held !== undefined) return held;
    const bytes = await this.#ask(path, this.#source.read(path, range, signal));
    const offset = range?.offset ?? 0;
    // Nothing at an offset does not say where the file ends.
    if (bytes?.length === 0 && offset > 0) await this.size(path, signal);
    else if (!bytes || !range || bytes.length < range.size)
      this.#keepSize(path, bytes && offset + bytes.length);
    for (const [start, end] of bytes ? this.#snapshot.gaps(path, offset, offset + bytes.length) : [])
      this.#keep({
        path,
        offset: start,
        bytes: Uint8Array.from(bytes?.subarray(start - offset, end - offset) ?? []),
      });
    return this.#snapshot.bytes(path, range) ?? null;
  }

  async #ask<T>(path: string, asking: Promise<T>): Promise<T> {
    const failures = this.#failures;
    const answer = await asking.catch((error: unknown) => {
      if (!(error instanceof TrialError) && failures === this.#failures)
        this.#keep({ path, refusal: messageOf(error) });
      throw error;
    });
    if (failures !== this.#failures) throw new OverBudget();
    return answer;
  }

  #keepSize(path: string, size: number | null): void {
    if (this.#snapshot.size(path) === undefined) this.#keep({ path, size });
  }

  #keep(fact: Fact): void {
    const size = packedSize(fact);
    this.expect(size);
    this.#room -= size;
    this.facts.push(fact);
    this.#snapshot.add(fact);
  }
}
