// Runs the core on this thread: the one place where its synchronous calls meet asynchronous bytes.
import { Core, type Call, type Need, type Reply } from "./core.js";
import type { Engine } from "./engine.js";
import { closedError, failIfOutOfMemory, messageOf, NoListing, TrialError } from "./errors.js";
import { HugeFile } from "./limits.js";
import type { DirectSource } from "./direct-source.js";
import type { ByteSource } from "./types.js";

const CONCURRENT_READS = 32;
const LEAST_DIRECT_SIZE = 16 << 10;
const PROGRESS_INTERVAL_MS = 50;

const encoder = new TextEncoder();

async function fetchBytes(source: ByteSource, need: Need, signal: AbortSignal): Promise<Uint8Array | null> {
  switch (need.kind) {
    case "read":
      return source.read(need.path, need.range, signal);
    case "list": {
      const names = await source.list(need.path, signal);
      return names && encoder.encode([...names, ""].join("\0"));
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
    if (source.fillerOf && need.range && need.range.size >= LEAST_DIRECT_SIZE && inFlight.length === 0) {
      const fill = await source.fillerOf(need.path, need.range.offset);
      signal.throwIfAborted();
      if (call.supplyDirectly(supplied, need.range.size, fill)) {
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

export function createLocalEngine(module: WebAssembly.Module, source: ByteSource): Engine {
  let core: Core | undefined = Core.create(module, source.name);
  return {
    async call(request, signal, onProgress) {
      if (!core) throw closedError();
      const call = core.start({ ...request, address: source.address });
      // At once, though a read may never settle: a dropped refresh tidies the catalog as it is freed.
      signal.addEventListener("abort", () => call.free());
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
        call.free();
      }
    },
    close() {
      core = undefined;
    },
  };
}
