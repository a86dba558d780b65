// Counts a tar's entries by their headers' sizes alone, which is many times quicker than decoding them.
import { MOST_ARCHIVE_ENTRIES, MOST_UNPACKED_BYTES } from "../limits.js";

const BLOCK = 512;
const SIZE = { start: 124, end: 136 };
const TYPE = 156;
const ZERO = 0x30;
/** Long names and extended headers, which belong to the next entry. */
const EXTENSIONS = "LKxgX";

/** It is in octal, or binary after a byte that says so. NaN if it is neither. */
function sizeIn(header: Uint8Array): number {
  const isBinary = header[SIZE.start] === 0x80;
  let size = NaN;
  for (let at = SIZE.start + Number(isBinary); at < SIZE.end; at++) {
    const digit = (header[at] ?? 0) - (isBinary ? 0 : ZERO);
    if (isBinary || (digit >= 0 && digit < 8)) size = (size || 0) * (isBinary ? 256 : 8) + digit;
  }
  return size;
}

/** False also where it meets something unusual, which the decoder will explain. */
export async function hasTooManyEntries(tar: ReadableStream<Uint8Array>): Promise<boolean> {
  const reader = tar.getReader();
  const header = new Uint8Array(BLOCK);
  let [count, filled, at, bytes] = [0, 0, 0, 0];
  try {
    for (let chunk; (chunk = (await reader.read()).value); at -= chunk.length) {
      while (at < chunk.length) {
        const piece = chunk.subarray(at, at + BLOCK - filled);
        header.set(piece, filled);
        at += piece.length;
        filled = (filled + piece.length) % BLOCK;
        if (filled > 0) break;
        const size = sizeIn(header);
        if (!(size >= 0) || (bytes += size) > MOST_UNPACKED_BYTES) return false;
        if (!EXTENSIONS.includes(String.fromCharCode(header[TYPE] ?? 0)) && ++count > MOST_ARCHIVE_ENTRIES)
          return true;
        at += Math.ceil(size / BLOCK) * BLOCK;
      }
    }
    return false;
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}
