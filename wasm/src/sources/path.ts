// A folder on disk, in Node.
import { constants } from "node:fs";
import { open, readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { notAFolder, TrialError } from "../errors.js";
import type { ByteRange, ByteSource } from "../types.js";

function nullIfAbsent(error: unknown): null {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (code === "ENOENT" || code === "ENOTDIR") return null;
  // Node's own message repeats the path.
  const reason = errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1];
  throw reason ? new Error(reason, { cause: error }) : error;
}

export async function listFolder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const names: string[] = [];
  for (const entry of entries) {
    const target = entry.isSymbolicLink() ? await stat(join(folder, entry.name)).catch(() => entry) : entry;
    names.push(target.isDirectory() ? `${entry.name}/` : entry.name);
  }
  return names;
}

async function readRange(path: string, range: ByteRange | null): Promise<Uint8Array> {
  // Without O_NONBLOCK, opening a pipe would wait forever.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const { offset, size } = range ?? { offset: 0, size: (await file.stat()).size };
    const bytes = Buffer.allocUnsafe(size);
    let filled = 0;
    while (filled < size) {
      const { bytesRead } = await file.read(bytes, filled, size - filled, offset + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  } finally {
    await file.close();
  }
}

export function pathSource(given: string): ByteSource {
  if (given === "") throw new TrialError("bad_argument", "The trial's path is empty.");
  // Fixed now, in case the program changes directory later.
  const root = resolve(given);
  return {
    name: given.replace(/(?<=.)\/+$/, ""),
    async list(folder) {
      const names = await listFolder(join(root, folder)).catch(nullIfAbsent);
      if (names === null && folder === "" && (await stat(root).catch(() => null))) throw notAFolder(given);
      return names;
    },
    read: (path, range) => readRange(join(root, path), range).catch(nullIfAbsent),
    size: (path) => stat(join(root, path)).then(({ size }) => size, nullIfAbsent),
  };
}
