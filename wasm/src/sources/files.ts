// The files of a picked folder, as <input webkitdirectory> gives them.
import { notAFolder } from "../errors.js";
import type { ByteSource } from "../types.js";
import { blobSource } from "./blob.js";

export interface PickedFile {
  path: string;
  file: Blob;
}

/** Paths start with the picked folder's name, unless what was picked is the trial's contents. */
function sharedRoot(files: PickedFile[]): string {
  const root = /^[^/]+\//.exec(files[0]?.path ?? "")?.[0] ?? "";
  return files.every(({ path }) => path.startsWith(root)) ? root : "";
}

export function filesSource(files: PickedFile[]): ByteSource {
  const root = sharedRoot(files);
  if (files.length === 1 && files[0] && root === "") throw notAFolder(files[0].path);

  const byPath = new Map(files.map(({ path, file }) => [path.slice(root.length), file]));
  const folders = new Map([["", new Set<string>()]]);
  for (const path of byPath.keys()) {
    let folder = "";
    for (const name of path.split(/(?<=\/)/)) {
      folders.set(folder, (folders.get(folder) ?? new Set<string>()).add(name));
      folder += name;
    }
  }
  return blobSource(
    root.slice(0, -1) || "The chosen folder",
    (folder) => Promise.resolve(folders.has(folder) ? [...(folders.get(folder) ?? [])] : null),
    (path) => Promise.resolve(byPath.get(path) ?? null),
  );
}
