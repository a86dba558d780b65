// Runs the core on this thread: the one place where its synchronous calls meet asynchronous bytes.
import { Core, type Call, type Need, type Reply } from "./core.js";
import type { Answer, Engine, Request } from "./engine.js";
import { closedError, failIfOutOfMemory, isOutOfMemory, messageOf, NoListing, TrialError } from "./errors.js";
import { EarlierCrash, Instance } from "./instance.js";
import { HugeFile } from "./limits.js";
import type { Direct, DirectSource } from "./direct-source.js";
import type { ByteSource } from "./types.js";

const CONCURRENT_READS = 32;
const PROGRESS_INTERVAL_MS = 50;
const OPENING_METHODS = ["refresh", "searchRuns"];
/** In UTF-8, for one of UTF-16. */
const MOST_BYTES_PER_UNIT = 3;
const MOST_MOVES = 2;

const encoder = new TextEncoder();

const listingOf = (names: string[]): string => (names.length > 0 ? `${names.join("\0")}\0` : "");

async function fetchBytes(source: ByteSource, need: Need, signal: AbortSignal): Promise<Uint8Array | null> {
  switch (need.kind) {
    case "read":
      return source.read(need.path, need.range, signal);
    case "list": {
      const names = await source.list(need.path, signal);
      return names && encoder.encode(listingOf(names));
    }
    case "size": {
      const size = await source.size(need.path, signal);
      return size === null ? null : new Uint8Array(BigUint64Array.of(BigInt(size)).buffer);
    }
  }
}

async function serve(source: ByteSource, need: Need, signal: AbortSignal): Promise<Reply> {
  try {
    const bytes = await fetchBytes(source, need, signal);
    return bytes ? { outcome: "ok", bytes } : { outcome: "missing", bytes: new Uint8Array() };
  } catch (error) {
    if (error instanceof NoListing) return { outcome: "unlisted", bytes: encoder.encode(error.message) };
    if (error instanceof HugeFile) return { outcome: "tooLarge", bytes: new Uint8Array() };
    if (error instanceof TrialError) throw error;
    failIfOutOfMemory(error);
    return { outcome: "refused", bytes: encoder.encode(messageOf(error)) };
  }
}

/** False if the need still waits. The top folder's listing is left to the source, which may take note of it. */
function supplyDirectly(
  call: Pick<Call, "supplyDirectly">,
  index: number,
  { kind, path, range }: Need,
  direct: Direct,
): boolean {
  if (kind === "read" && range)
    return call.supplyDirectly(index, range.size, (room) => direct.fill(path, range.offset, room));
  const names = kind === "list" && path !== "" ? direct.list(path) : null;
  if (!names) return false;
  const listing = listingOf(names);
  return call.supplyDirectly(index, MOST_BYTES_PER_UNIT * listing.length + 1, (room) =>
    room.subarray(0, encoder.encodeInto(listing, room).written),
  );
}

/** Supplies replies in the order of the needs, so that problems and ties come out the same every time. */
export async function serveBatch(
  call: Pick<Call, "supply" | "supplyDirectly">,
  needs: Need[],
  source: DirectSource,
  signal: AbortSignal,
  afterEach: () => void,
): Promise<void> {
  const inFlight: Promise<Reply>[] = [];
  let supplied = 0;
  const supplyOldest = async (): Promise<void> => {
    const reply = await inFlight.shift();
    // An aborted call must not touch the core again: the catalog may have been rebuilt since.
    signal.throwIfAborted();
    if (reply) call.supply(supplied++, reply);
    afterEach();
  };
  for (const need of needs) {
    if (source.direct && inFlight.length === 0) {
      const turn = source.direct.turn();
      if (turn) await turn;
      signal.throwIfAborted();
      if (supplyDirectly(call, supplied, need, source.direct)) {
        supplied++;
        afterEach();
        continue;
      }
    }
    const reply = serve(source, need, signal);
    // Its turn to be awaited may never come, if an earlier one fails.
    reply.catch(() => undefined);
    const most = source.concurrency ?? CONCURRENT_READS;
    if (inFlight.push(reply) < most) continue;
    // Room for many at once, since a source can merge only the ranges that it is asked for together.
    do await supplyOldest();
    while (inFlight.length > Math.max(most / 2, Math.min(most - 1, CONCURRENT_READS)));
  }
  while (inFlight.length > 0) await supplyOldest();
}

async function run(
  core: Core,
  source: ByteSource,
  ...[request, signal, onProgress]: Parameters<Engine["call"]>
): Promise<Answer> {
  const call = core.start({ ...request, address: source.address });
  // At once, though a read may never settle: a dropped refresh tidies the catalog as it is freed.
  const free = (): void => call.free();
  signal.addEventListener("abort", free);
  let reportedAt = -Infinity;
  const report = (): void => {
    if (!onProgress) return;
    const progress = call.progress();
    if (progress.done < progress.total && performance.now() - reportedAt < PROGRESS_INTERVAL_MS) return;
    // A round's end must not hold back the next one's start, or a stalled call would look finished.
    reportedAt = progress.done < progress.total ? performance.now() : -Infinity;
    onProgress(progress);
  };
  try {
    for (let needs = call.step(); needs.length > 0; needs = call.step()) {
      await serveBatch(call, needs, source, signal, report);
      signal.throwIfAborted();
    }
    return call.answer();
  } catch (error) {
    failIfOutOfMemory(error);
    throw error;
  } finally {
    signal.removeEventListener("abort", free);
    free();
  }
}

/** A trial that another has crashed, or has left too little memory for, is opened again in another instance. */
class LocalEngine implements Engine {
  #core?: Core;
  /** The first request that loaded anything. */
  #opening?: Request;
  #move?: { done: Promise<void>; stop: AbortController };

  constructor(
    private readonly module: WebAssembly.Module,
    private readonly source: ByteSource,
  ) {
    this.#core = new Core(Instance.of(module), source.name);
  }

  async call(...[request, signal, onProgress]: Parameters<Engine["call"]>): Promise<Answer> {
    for (let moves = 0; ; moves++) {
      if (this.#move) await this.#move.done;
      signal.throwIfAborted();
      const core = this.#core;
      if (!core) throw closedError();
      try {
        const answer = await run(core, this.source, request, signal, onProgress);
        if (OPENING_METHODS.includes(request.method)) this.#opening ??= request;
        return answer;
      } catch (error) {
        const isCrowded = isOutOfMemory(error) && core.instance.trialCount > 1;
        if (moves === MOST_MOVES || signal.aborted || !(isCrowded || error instanceof EarlierCrash))
          throw error;
        if (this.#move || this.#core !== core) continue;
        const stop = new AbortController();
        const instance = isCrowded ? new Instance(this.module) : Instance.of(this.module);
        const done = this.#moveTo(instance, stop.signal).finally(() => (this.#move = undefined));
        this.#move = { done, stop };
      }
    }
  }

  close(): void {
    this.#move?.stop.abort(closedError());
    this.#core?.release();
    this.#core = undefined;
  }

  async #moveTo(instance: Instance, signal: AbortSignal): Promise<void> {
    let spare: Core | undefined = new Core(instance, this.source.name);
    try {
      if (this.#opening) await run(spare, this.source, this.#opening, signal);
      signal.throwIfAborted();
      [this.#core, spare] = [spare, this.#core];
    } finally {
      spare?.release();
    }
  }
}

export function createLocalEngine(module: WebAssembly.Module, source: ByteSource): Engine {
  return new LocalEngine(module, source);
}
