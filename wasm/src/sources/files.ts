// The files of a picked folder, as <input webkitdirectory> gives them.
import { explainStaleFile } from "../errors.js";
import type { ByteSource } from "../types.js";
import { blobSource } from "./blob.js";
import { foldersOf } from "./tree.js";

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
  const byPath = new Map(files.map(({ path, file }) => [path.slice(root.length), file]));
  const list = foldersOf(byPath.keys());
  const source = blobSource(
    root.slice(0, -1) || "The chosen folder",
    (folder) => Promise.resolve(list(folder)),
    (path) => Promise.resolve(byPath.get(path) ?? null),
  );
  return { ...source, read: (...request) => source.read(...request).catch(explainStaleFile) };
}
