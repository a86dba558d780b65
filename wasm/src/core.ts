// One trial in an instance of the wasm module, and the calls to it.
import type { Answer, Request } from "./engine.js";
import { outOfMemory, TrialError, type TrialErrorCode } from "./errors.js";
import type { Fill } from "./direct-source.js";
import type { Instance, Pointer } from "./instance.js";
import type { ByteRange, Progress } from "./types.js";

// Both follow the enums in shared/fetch/query.h.
export const NEED_KINDS = ["read", "list", "size"] as const;
export const OUTCOMES = { ok: 0, missing: 1, refused: 2, unlisted: 3, tooLarge: 4 };

/** Something that the core asks of the host. */
export interface Need {
  kind: (typeof NEED_KINDS)[number];
  path: string;
  range: ByteRange | null;
}

export interface Reply {
  outcome: keyof typeof OUTCOMES;
  bytes: Uint8Array;
}

const encoder = new TextEncoder();

/** A call in progress: step it, supply a reply to each need, and step again. Free it at the end. */
export class Call {
  private freed = false;
  constructor(
    private readonly instance: Instance,
    private readonly pointer: Pointer,
    private readonly onFree: () => void,
  ) {}

  /** No needs means that the answer is ready. */
  step(): Need[] {
    const { instance, pointer } = this;
    const count = instance.run((wasm) => wasm.call_step(pointer));
    if (count < 0) throw this.error();
    return instance.run((wasm) => {
      const needs: Need[] = [];
      for (let index = 0; index < count; index++) {
        const size = wasm.request_size(pointer, index);
        needs.push({
          kind: NEED_KINDS[wasm.request_kind(pointer, index)],
          path: instance.text(wasm.request_path(pointer, index)),
          range: size === 0 ? null : { offset: wasm.request_offset(pointer, index), size },
        });
      }
      return needs;
    });
  }

  supply(index: number, { outcome, bytes }: Reply): void {
    this.instance.withCopy(bytes, (copy) => this.take(index, OUTCOMES[outcome], copy, bytes.length));
  }

  /** False if `fill` could not read, and then the need still waits. */
  supplyDirectly(index: number, size: number, fill: Fill): boolean {
    return this.instance.withRoom(size, (room) => {
      const filled = fill(this.instance.view(room, size));
      if (filled) this.take(index, OUTCOMES.ok, room, filled.length);
      return filled !== null;
    });
  }

  /** Only for a call that has had needs. */
  progress(): Progress {
    return this.instance.run((wasm) => ({
      done: wasm.requests_served(this.pointer),
      total: wasm.requests_made(this.pointer),
    }));
  }

  answer(): Answer {
    const { instance, pointer } = this;
    const { json, bytes, size } = instance.run((wasm) => ({
      json: wasm.answer_json(pointer),
      bytes: wasm.answer_bytes(pointer),
      size: wasm.answer_size(pointer),
    }));
    return { json: JSON.parse(instance.text(json)), bytes: instance.view(bytes, size).slice().buffer };
  }

  free(): void {
    if (this.freed) return;
    this.freed = true;
    this.instance.free((wasm) => wasm.call_free(this.pointer));
    this.onFree();
  }

  private take(index: number, outcome: number, bytes: Pointer, size: number): void {
    if (!this.instance.run((wasm) => wasm.call_supply(this.pointer, index, outcome, bytes, size)))
      throw this.error();
  }

  private error(): TrialError {
    const { instance, pointer } = this;
    const code = instance.text(instance.run((wasm) => wasm.error_code(pointer))) as TrialErrorCode;
    return code === "out_of_memory"
      ? outOfMemory()
      : new TrialError(code, instance.text(instance.run((wasm) => wasm.error_message(pointer))));
  }
}

/** For trials that are dropped without being closed. */
const leaks = new FinalizationRegistry<{ instance: Instance; trial: Pointer }>(({ instance, trial }) =>
  instance.freeTrial(trial),
);

export class Core {
  readonly #trial: Pointer;
  /** Its calls, and its owner until that closes it. */
  #users = 1;

  constructor(
    readonly instance: Instance,
    location: string,
  ) {
    this.#trial = instance.newTrial(encoder.encode(location));
    leaks.register(this, { instance, trial: this.#trial }, this);
  }

  start({ payload, ...request }: Request): Call {
    const json = encoder.encode(`${JSON.stringify(request)}\0`);
    const size = json.length + (payload?.length ?? 0);
    const pointer = this.instance.withRoom(size, (room) => {
      const bytes = this.instance.view(room, size);
      bytes.set(json);
      if (payload) bytes.set(payload, json.length);
      return this.instance.run((wasm) => wasm.call_new(this.#trial, room, size));
    });
    if (pointer === 0) throw outOfMemory();
    this.#users++;
    return new Call(this.instance, pointer, () => this.release());
  }

  /** The trial is freed once its calls have been. */
  release(): void {
    if (--this.#users > 0) return;
    leaks.unregister(this);
    this.instance.freeTrial(this.#trial);
  }
}
