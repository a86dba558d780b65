// A folder on disk, in Node.
import { closeSync, constants, fstatSync, openSync, readSync, statSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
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

function readRange(path: string, range: ByteRange | null): Uint8Array {
  // Without O_NONBLOCK, opening a pipe would wait forever.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const { offset, size } = range ?? { offset: 0, size: fstatSync(file).size };
    const bytes = Buffer.allocUnsafe(size);
    let filled = 0;
    while (filled < size) {
      const got = readSync(file, bytes, filled, size - filled, offset + filled);
      if (got === 0) break;
      filled += got;
    }
    return bytes.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}

/**
 * Files are read synchronously, since for small ones the thread pool costs several times what the read
 * does. The event loop still gets a turn this often.
 */
const TURN_MS = 10;
let turnEndsAt = 0;

async function inTurn<T>(read: () => T): Promise<T | null> {
  if (performance.now() > turnEndsAt) {
    await setImmediate();
    turnEndsAt = performance.now() + TURN_MS;
  }
  try {
    return read();
  } catch (error) {
    return nullIfAbsent(error);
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
    read: (path, range) => inTurn(() => readRange(join(root, path), range)),
    size: (path) => inTurn(() => statSync(join(root, path)).size),
  };
}
