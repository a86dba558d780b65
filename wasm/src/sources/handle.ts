// A folder from showDirectoryPicker. Unlike a list of files, it shows what is written later.
import type { ByteSource } from "../types.js";
import { blobSource, nullIfAbsent } from "./blob.js";

export function handleSource(root: FileSystemDirectoryHandle): ByteSource {
  /** The folder that holds `path`, and the name within it. */
  async function walk(path: string): Promise<[FileSystemDirectoryHandle, string]> {
    const names = path.split("/");
    const last = names.pop() ?? "";
    let folder = root;
    for (const name of names) folder = await folder.getDirectoryHandle(name);
    return [folder, last];
  }

  async function list(path: string): Promise<string[]> {
    const [folder] = await walk(path);
    const names: string[] = [];
    for await (const entry of folder.values())
      names.push(entry.kind === "directory" ? `${entry.name}/` : entry.name);
    return names;
  }

  async function find(path: string): Promise<Blob> {
    const [folder, name] = await walk(path);
    return (await folder.getFileHandle(name)).getFile();
  }

  return blobSource(
    root.name || "The chosen folder",
    (path) => list(path).catch(nullIfAbsent),
    (path) => find(path).catch(nullIfAbsent),
  );
}
