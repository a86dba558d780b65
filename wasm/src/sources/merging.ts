// For hosts where a request costs more than the bytes in it.
import type { ByteRange } from "../types.js";

export type RangeReader = (
  path: string,
  range: ByteRange,
  signal?: AbortSignal,
) => Promise<Uint8Array | null>;

/** A source that merges should be offered a whole batch of the core's needs at once. */
export const WHOLE_BATCH = 512;
export const USUAL_GAP = 32 << 10;
const WIDEST_GAP = 256 << 10;
const LARGEST_MERGED = 8 << 20;

interface Wanted extends ByteRange {
  path: string;
  settle: (bytes: Promise<Uint8Array | null>) => void;
}

/** A gap is worth reading if it is small, or no larger than what is read on one side of it. */
function spansOf(wanted: Wanted[], gap: number): (ByteRange & { parts: Wanted[] })[] {
  const spans: ReturnType<typeof spansOf> = [];
  for (const part of wanted.sort((left, right) => left.offset - right.offset)) {
    const last = spans.at(-1);
    const size = last ? Math.max(last.size, part.offset + part.size - last.offset) : Infinity;
    const beside = Math.min(Math.max(part.size, last?.size ?? 0), WIDEST_GAP);
    if (last && part.offset - (last.offset + last.size) <= Math.max(gap, beside) && size <= LARGEST_MERGED) {
      last.size = size;
      last.parts.push(part);
    } else spans.push({ offset: part.offset, size: part.size, parts: [part] });
  }
  return spans;
}

/** Holds reads until the end of the task, and then gives `serve` those of each call that share a key. */
export function inOneGo(
  keyOf: (path: string) => string,
  serve: (key: string, wanted: Wanted[], signal?: AbortSignal) => void,
): RangeReader {
  const waiting = new Map<AbortSignal | undefined, Map<string, Wanted[]>>();

  function flush(): void {
    for (const [signal, groups] of waiting) for (const [key, wanted] of groups) serve(key, wanted, signal);
    waiting.clear();
  }

  return (path, range, signal) =>
    new Promise((settle) => {
      if (waiting.size === 0) queueMicrotask(flush);
      const groups = waiting.get(signal) ?? new Map<string, Wanted[]>();
      const key = keyOf(path);
      const wanted = groups.get(key) ?? [];
      wanted.push({ ...range, path, settle });
      waiting.set(signal, groups.set(key, wanted));
    });
}

/** Joins the ranges of a file that one call asks for at one time, where they lie within `gap()` of each other. */
export function merging(read: RangeReader, gap = () => USUAL_GAP): RangeReader {
  return inOneGo(
    (path) => path,
    (path, wanted, signal) => {
      for (const { parts, ...span } of spansOf(wanted, gap())) {
        const reading = read(path, span, signal);
        for (const part of parts) {
          const start = part.offset - span.offset;
          part.settle(reading.then((bytes) => bytes?.subarray(start, start + part.size) ?? null));
        }
      }
    },
  );
}
