// What every browser folder has in common, once it can list a folder and find a file.
import { wholeSize } from "../limits.js";
import type { ByteSource } from "../types.js";

export function blobSource(
  name: string,
  list: ByteSource["list"],
  find: (path: string) => Promise<Blob | null>,
): ByteSource {
  return {
    name,
    list,
    async read(path, range) {
      const file = await find(path);
      if (file && !range) wholeSize(file.size);
      const wanted = range ? file?.slice(range.offset, range.offset + range.size) : file;
      return wanted ? new Uint8Array(await wanted.arrayBuffer()) : null;
    },
    size: async (path) => (await find(path))?.size ?? null,
  };
}

/** For the browser's file APIs, which reject when something is absent. */
export function nullIfAbsent(error: unknown): null {
  if (error instanceof DOMException && ["NotFoundError", "TypeMismatchError"].includes(error.name))
    return null;
  throw error;
}
