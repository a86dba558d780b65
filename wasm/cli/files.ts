// A source's files, for commands that copy them.
import { TrialError } from "../src/errors.js";
import type { ByteRange, ByteSource } from "../src/types.js";

const CHUNK_SIZE = 4 << 20;

export function changedMeanwhile(source: ByteSource, path: string): TrialError {
  return new TrialError(
    "unreadable",
    `${source.name}/${path}: it was removed or replaced while being read. If the job is running, try again.`,
  );
}

export async function* chunksOf(
  source: ByteSource,
  path: string,
  range: ByteRange,
): AsyncGenerator<Uint8Array> {
  for (let done = 0; done < range.size; done += CHUNK_SIZE) {
    const size = Math.min(CHUNK_SIZE, range.size - done);
    const bytes = await source.read(path, { offset: range.offset + done, size });
    if (bytes?.length !== size) throw changedMeanwhile(source, path);
    yield bytes;
  }
}
