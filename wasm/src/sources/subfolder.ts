import type { ByteSource } from "../types.js";

/** `folder` has no last "/", and is "" for the source itself. */
export function subfolderSource(source: ByteSource, folder: string): ByteSource {
  if (folder === "") return source;
  return {
    name: `${source.name}/${folder}`,
    get concurrency() {
      return source.concurrency;
    },
    list: (path, signal) => source.list(`${folder}/${path}`, signal),
    read: (path, range, signal) => source.read(`${folder}/${path}`, range, signal),
    size: (path, signal) => source.size(`${folder}/${path}`, signal),
  };
}
