// A source's files, for commands that copy them.
import { messageOf, TrialError } from "../src/errors.js";
import { HugeFile } from "../src/limits.js";
import type { ByteRange, ByteSource } from "../src/types.js";

const CHUNK_SIZE = 4 << 20;

function changedMeanwhile(source: ByteSource, path: string): TrialError {
  return new TrialError(
    "unreadable",
    `${source.name}/${path}: it was removed or replaced while being read. If the job is running, try again.`,
  );
}

export const failureAt =
  (source: ByteSource, path: string) =>
  (error: unknown): never => {
    if (error instanceof TrialError && !(error instanceof HugeFile)) throw error;
    throw new TrialError("unreadable", `${source.name}/${path}: it cannot be copied (${messageOf(error)}).`, {
      cause: error,
    });
  };

/** Hidden and unfinished files are passed over. */
export async function* filesIn(
  source: ByteSource,
  folder = "",
): AsyncGenerator<{ path: string; size: number }> {
  const names = (await source.list(folder).catch(failureAt(source, folder))) ?? [];
  // A job writes events before whatever points to them, so taking them last leaves nothing dangling.
  const paths = names
    .filter((name) => !/^\.|\.tmp$/.test(name))
    .sort()
    .sort((left, right) => Number(left === "events/") - Number(right === "events/"))
    .map((name) => folder + name);
  const sizes = await Promise.all(
    paths.map(async (path) => (path.endsWith("/") ? null : source.size(path).catch(failureAt(source, path)))),
  );
  for (const [index, path] of paths.entries()) {
    const size = sizes[index];
    if (path.endsWith("/")) yield* filesIn(source, path);
    else if (size != null) yield { path, size };
  }
}

export async function* chunksOf(
  source: ByteSource,
  path: string,
  range: ByteRange,
): AsyncGenerator<Uint8Array> {
  for (let done = 0; done < range.size; done += CHUNK_SIZE) {
    const size = Math.min(CHUNK_SIZE, range.size - done);
    const bytes = await source
      .read(path, { offset: range.offset + done, size })
      .catch(failureAt(source, path));
    if (bytes?.length !== size) throw changedMeanwhile(source, path);
    yield bytes;
  }
}
