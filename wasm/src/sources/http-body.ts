// The body of an HTTP answer, which may be of any size, and may stop coming.
import { wholeSize } from "../limits.js";
import type { ByteRange } from "../types.js";

/** With no sign from the server. A body as a whole takes as long as it is large. */
export const PATIENCE_MS = 30_000;

/** Hanging up costs the connection, so a little more than is needed is read to its end. */
const MOST_BYTES_TO_DRAIN = 1 << 20;

/** Hangs up if the caller stops early. */
async function* chunksOf({ body }: Response): AsyncGenerator<Uint8Array, undefined> {
  if (!body) return;
  const reader = body.getReader();
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    for (;;) {
      const { done, value } = await new Promise<ReadableStreamReadResult<Uint8Array>>((resolve, reject) => {
        timer = setTimeout(() => reject(new Error("the answer stopped coming")), PATIENCE_MS);
        reader.read().then(resolve, reject);
      });
      clearTimeout(timer);
      if (done) return;
      yield value;
    }
  } finally {
    clearTimeout(timer);
    reader.cancel().catch(() => undefined);
  }
}

export function bodyStream(response: Response): ReadableStream<Uint8Array> {
  const chunks = chunksOf(response);
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: async () => void (await chunks.return(undefined)),
  });
}

export async function bodySize(response: Response): Promise<number> {
  let size = 0;
  for await (const chunk of chunksOf(response)) size += chunk.length;
  return size;
}

export function joined(chunks: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let position = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, position);
    position += chunk.length;
  }
  return bytes;
}

/** Throws as soon as it is known to be too large to read whole. */
export async function wholeBody(response: Response): Promise<Uint8Array> {
  const stated = Number(response.headers.get("Content-Length")) || 0;
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunksOf(response)) {
    size += chunk.length;
    wholeSize(Math.max(size, stated));
    chunks.push(chunk);
  }
  return joined(chunks);
}

/** Picks a range out of the body as it streams past. */
export async function partOfBody(response: Response, { offset, size }: ByteRange): Promise<Uint8Array> {
  const stated = response.status === 206 ? Number(response.headers.get("Content-Length")) : 0;
  const bytes = new Uint8Array(Math.min(size, stated || size));
  const end = offset + bytes.length;
  let position = 0;
  for await (const chunk of chunksOf(response)) {
    if (position < end && position + chunk.length > offset)
      bytes.set(
        chunk.subarray(Math.max(0, offset - position), end - position),
        Math.max(0, position - offset),
      );
    position += chunk.length;
    if (position >= end + MOST_BYTES_TO_DRAIN) break;
  }
  return bytes.subarray(0, Math.max(0, position - offset));
}
