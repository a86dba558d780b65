// What the readers of zip and tar have in common.
import { HAS_CHANGED, TrialError } from "../errors.js";
import type { ByteRange } from "../types.js";

/** One file, to be read at any place. A read is cut short only at the end. */
export interface Contents {
  size: number;
  read(range: ByteRange, signal?: AbortSignal): Promise<Uint8Array>;
}

/** Keeps a stream, outside the JavaScript heap, for as long as the result is referred to. */
export type ScratchCopier = (stream: ReadableStream<Uint8Array>) => Promise<Contents>;

/** An archive's files, by path. */
export type Members = Map<string, Contents>;

/** An archive before it is read. */
export interface ArchiveFile {
  name: string;
  /** As a source's. */
  address?: string;
  /** `version` changes when the file does. `contents` may be costly. */
  find(signal?: AbortSignal): Promise<{ version: string; contents(): Promise<Contents> }>;
}

const CHUNK_SIZE = 4 << 20;
/** Deflate can expand a thousandfold, so it is fed in small pieces. */
export const INFLATE_STEP = 16 << 10;

/** Each read of a blob is a trip to another process, so one that is read in thousands of bits is held for a while. */
const HELD = { afterReads: 2000, mostBytes: 128 << 20, ms: 10_000 };

export function blobContents(blob: Blob): Contents {
  let reads = 0;
  let held: Promise<ArrayBuffer> | undefined;
  return {
    size: blob.size,
    async read({ offset, size }) {
      if (++reads === HELD.afterReads && blob.size <= HELD.mostBytes) {
        held = blob.arrayBuffer();
        const timer = setTimeout(() => ([held, reads] = [undefined, 0]), HELD.ms) as { unref?(): void };
        timer.unref?.();
      }
      const end = offset + size;
      return new Uint8Array(
        held ? (await held).slice(offset, end) : await blob.slice(offset, end).arrayBuffer(),
      );
    },
  };
}

/** A browser moves a large blob to disk. */
export const copyToBlob: ScratchCopier = async (stream) => blobContents(await new Response(stream).blob());

export function partOf(whole: Contents, start: number, size: number): Contents {
  return {
    size,
    read(range, signal) {
      const wanted = Math.min(range.size, size - range.offset);
      if (wanted <= 0) return Promise.resolve(new Uint8Array());
      return whole.read({ offset: start + range.offset, size: wanted }, signal);
    },
  };
}

/** It reads large chunks, and hands them on in pieces of at most `pieceSize`. */
export function streamOf(
  contents: Contents,
  signal?: AbortSignal,
  pieceSize = CHUNK_SIZE,
): ReadableStream<Uint8Array> {
  let offset = 0;
  return new ReadableStream({
    async pull(controller) {
      signal?.throwIfAborted();
      const size = Math.min(CHUNK_SIZE, contents.size - offset);
      const chunk = size > 0 ? await contents.read({ offset, size }, signal) : undefined;
      if (!chunk?.length) return controller.close();
      offset += chunk.length;
      for (let at = 0; at < chunk.length; at += pieceSize)
        controller.enqueue(chunk.subarray(at, at + pieceSize));
    },
  });
}

/** Undefined for a folder, and for what macOS adds. Nothing is unpacked, so no name can do harm. */
export function memberPath(stored: string): string | undefined {
  const names = stored.split("/").filter((name) => name !== "" && name !== ".");
  const isFinders = names[0] === "__MACOSX" || names.at(-1)?.startsWith("._");
  return stored.endsWith("/") || names.length === 0 || isFinders ? undefined : names.join("/");
}

export function changedArchive(name: string): TrialError {
  return new TrialError("unreadable", `${name}: it ${HAS_CHANGED}. Open it again.`);
}

export function damagedArchive(name: string, cause: string): TrialError {
  return new TrialError("damaged", `${name}: ${cause}. Download or make the archive again.`);
}
