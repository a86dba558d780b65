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
const LARGEST_MERGED = 8 << 20;

interface Wanted extends ByteRange {
  settle(bytes: Promise<Uint8Array | null>): void;
}

function spansOf(wanted: Wanted[], gap: number): (ByteRange & { parts: Wanted[] })[] {
  const spans: ReturnType<typeof spansOf> = [];
  for (const part of wanted.sort((left, right) => left.offset - right.offset)) {
    const last = spans.at(-1);
    const size = last ? Math.max(last.size, part.offset + part.size - last.offset) : Infinity;
    if (last && part.offset - (last.offset + last.size) <= gap && size <= LARGEST_MERGED) {
      last.size = size;
      last.parts.push(part);
    } else spans.push({ offset: part.offset, size: part.size, parts: [part] });
  }
  return spans;
}

/** Joins the ranges of a file that one call asks for at one time, where they lie within `gap()` of each other. */
export function merging(read: RangeReader, gap = () => USUAL_GAP): RangeReader {
  const waiting = new Map<AbortSignal | undefined, Map<string, Wanted[]>>();

  function flush(): void {
    for (const [signal, files] of waiting) {
      for (const [path, wanted] of files) {
        for (const { parts, ...span } of spansOf(wanted, gap())) {
          const reading = read(path, span, signal);
          for (const part of parts) {
            const start = part.offset - span.offset;
            part.settle(reading.then((bytes) => bytes?.subarray(start, start + part.size) ?? null));
          }
        }
      }
    }
    waiting.clear();
  }

  return (path, range, signal) =>
    new Promise((settle) => {
      if (waiting.size === 0) queueMicrotask(flush);
      const files = waiting.get(signal) ?? new Map<string, Wanted[]>();
      const wanted = files.get(path) ?? [];
      wanted.push({ ...range, settle });
      waiting.set(signal, files.set(path, wanted));
    });
}
