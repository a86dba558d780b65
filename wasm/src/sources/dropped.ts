// A trial from whatever was dropped on the page. Entries are the one form of that which every browser has.
import { blobSource, nullIfAbsent } from "./blob.js";
import type { ByteSource } from "../types.js";

function nameOf(entry: FileSystemEntry): string {
  return entry.isDirectory ? `${entry.name}/` : entry.name;
}

async function readFolder(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const entries: FileSystemEntry[] = [];
  // Chromium gives a hundred at a time.
  for (;;) {
    const more = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (more.length === 0) return entries;
    entries.push(...more);
  }
}

/** `top` gives what lies directly in the trial's folder. */
function entriesSource(name: string, top: () => Promise<FileSystemEntry[]>): ByteSource {
  let topEntries = new Map<string, FileSystemEntry>();

  async function find(path: string): Promise<FileSystemEntry | null> {
    const [, first = "", rest = ""] = /^([^/]+\/?)(.*)$/s.exec(path) ?? [];
    const entry = topEntries.get(first);
    if (!entry || rest === "") return entry ?? null;
    const folder = entry as FileSystemDirectoryEntry;
    return new Promise<FileSystemEntry>((resolve, reject) =>
      rest.endsWith("/")
        ? folder.getDirectory(rest, {}, resolve, reject)
        : folder.getFile(rest, {}, resolve, reject),
    ).catch(nullIfAbsent);
  }

  return blobSource(
    name,
    async (path) => {
      if (path === "") {
        topEntries = new Map((await top()).map((entry) => [nameOf(entry), entry]));
        return [...topEntries.keys()];
      }
      const folder = (await find(path)) as FileSystemDirectoryEntry | null;
      return folder && (await readFolder(folder)).map(nameOf);
    },
    async (path) => {
      const entry = (await find(path)) as FileSystemFileEntry | null;
      return entry && new Promise<File>((resolve, reject) => entry.file(resolve, reject));
    },
  );
}

/** Call it during the drop event, after which the items are gone. Undefined if no file was dropped. */
export function droppedSource(transfer: DataTransfer): ByteSource | File | undefined {
  const entries = Array.from(transfer.items, (item) => item.webkitGetAsEntry()).filter(
    (entry) => entry !== null,
  );
  const [first] = entries;
  if (!first) return undefined;
  if (entries.length > 1) return entriesSource("What was dropped", () => Promise.resolve(entries));
  if (!first.isDirectory) return transfer.files[0];
  return entriesSource(first.name, () => readFolder(first as FileSystemDirectoryEntry));
}
