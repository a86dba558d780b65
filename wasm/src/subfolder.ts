import type { DirectSource } from "./direct-source.js";

/** `folder` has no last "/", and is "" for the source itself. */
export function subfolderSource(source: DirectSource, folder: string): DirectSource {
  if (folder === "") return source;
  const { direct } = source;
  return {
    name: `${source.name}/${folder}`,
    address: source.address && `${source.address}/${folder}`,
    get concurrency() {
      return source.concurrency;
    },
    list: (path, signal) => source.list(`${folder}/${path}`, signal),
    read: (path, range, signal) => source.read(`${folder}/${path}`, range, signal),
    size: (path, signal) => source.size(`${folder}/${path}`, signal),
    direct: direct && {
      turn: () => direct.turn(),
      list: (path) => direct.list(`${folder}/${path}`),
      fill: (path, offset, room) => direct.fill(`${folder}/${path}`, offset, room),
    },
  };
}
