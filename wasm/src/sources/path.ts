// A folder on disk, in Node.
import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  openSync,
  readdirSync,
  readSync,
  realpathSync,
  statSync,
} from "node:fs";
import { constants as system } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { getSystemErrorMap } from "node:util";
import { messageOf, notAFolder, TrialError } from "../errors.js";
import { wholeSize } from "../limits.js";
import type { ByteRange } from "../types.js";
import type { DirectSource } from "../direct-source.js";

/** Node's own message repeats the path. */
function systemReason(error: unknown): string {
  if (isStale(error)) return "stale file handle";
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function nullIfAbsent(error: unknown): null {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (code === "ENOENT" || code === "ENOTDIR" || code === "ELOOP") return null;
  if (errno === undefined) throw error;
  throw new Error(systemReason(error), { cause: error });
}

/** Not if it leads back to or above any folder on the way here, since a search would then go round and round. */
function leadsToFolder(link: string): boolean {
  try {
    if (!statSync(link).isDirectory()) return false;
    const target = join(realpathSync(link), sep);
    for (let passed = link; passed !== dirname(passed);)
      if (join(realpathSync((passed = dirname(passed))), sep).startsWith(target)) return false;
    return true;
  } catch {
    return false;
  }
}

export function listFolder(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).map((entry) => {
    const isFolder =
      entry.isDirectory() || (entry.isSymbolicLink() && leadsToFolder(join(folder, entry.name)));
    return isFolder ? `${entry.name}/` : entry.name;
  });
}

/** Gives the part of `bytes` that was filled. */
export function fill(file: number, offset: number, bytes: Uint8Array): Uint8Array {
  let filled = 0;
  while (filled < bytes.length) {
    const got = readSync(file, bytes, filled, bytes.length - filled, offset + filled);
    if (got === 0) break;
    filled += got;
  }
  return bytes.subarray(0, filled);
}

/** `allocate` is given the open file. */
export function readInto(path: string, offset: number, allocate: (file: number) => Uint8Array): Uint8Array {
  // Without O_NONBLOCK, opening a pipe would wait forever.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    return fill(file, offset, allocate(file));
  } finally {
    closeSync(file);
  }
}

function readRange(path: string, range: ByteRange | null): Uint8Array {
  return readInto(path, range?.offset ?? 0, (file) =>
    Buffer.allocUnsafe(range?.size ?? wholeSize(fstatSync(file).size)),
  );
}

/**
 * Files and folders are read synchronously, since for small ones the thread pool costs several times what the read
 * does. The event loop still gets a turn this often.
 */
const TURN_MS = 10;
let turn: { endsAt: number; over: Promise<unknown> } | undefined;

function takeTurn(): Promise<unknown> | undefined {
  if (turn && performance.now() > turn.endsAt) return turn.over.then(takeTurn);
  turn ??= { endsAt: performance.now() + TURN_MS, over: setImmediate().then(() => (turn = undefined)) };
  return undefined;
}

function unlessItFails<T>(read: () => T): T | null {
  try {
    return read();
  } catch {
    return null;
  }
}

const MOST_FAILURES = 10; // which takes a second

/** Node has no name for ESTALE. */
export function isStale(error: unknown): boolean {
  return (Object(error) as NodeJS.ErrnoException).errno === -system.errno.ESTALE;
}

/**
 * The milliseconds to wait before opening a file again, if that may help. NFS calls a file stale when another
 * machine has replaced it, and Mountpoint forbids reading one while it is being written.
 */
export function pauseAfter(error: unknown, failures: number): number | undefined {
  const mayPass = isStale(error) || (Object(error) as NodeJS.ErrnoException).code === "EPERM";
  return mayPass && failures < MOST_FAILURES ? 2 ** failures : undefined;
}

async function inTurn<T>(read: () => T): Promise<T | null> {
  await takeTurn();
  for (let failures = 1; ; failures++) {
    try {
      return read();
    } catch (error) {
      const pause = pauseAfter(error, failures);
      if (pause === undefined) return nullIfAbsent(error);
      await setTimeout(pause);
    }
  }
}

export function pathSource(given: string): DirectSource {
  if (given === "") throw new TrialError("bad_argument", "The trial's path is empty.");
  // Fixed now, in case the program changes directory later.
  const root = resolve(given);
  const inside = join(root, sep);
  return {
    name: given.replace(/(?<=.)\/+$/, ""),
    async list(folder) {
      const names = await inTurn(() => listFolder(inside + folder));
      if (names === null && folder === "" && existsSync(root)) throw notAFolder(given);
      return names;
    },
    read: (path, range) => inTurn(() => readRange(inside + path, range)),
    direct: {
      turn: takeTurn,
      list: (folder) => unlessItFails(() => listFolder(inside + folder)),
      fill: (path, offset, room) => unlessItFails(() => readInto(inside + path, offset, () => room)),
    },
    size: (path) =>
      inTurn(() => {
        const facts = statSync(inside + path);
        return facts.isDirectory() ? null : facts.size; // a link that was not followed
      }),
  };
}

/** A folder that has only this file. */
export function loneFileSource(given: string): DirectSource {
  const [folder, file] = [pathSource(dirname(given)), basename(given)];
  const absent = Promise.resolve(null);
  return {
    ...folder,
    name: given,
    direct: folder.direct && {
      ...folder.direct,
      list: () => null,
      fill: (path, ...rest) => (path === file ? (folder.direct?.fill(path, ...rest) ?? null) : null),
    },
    list: (path) => Promise.resolve(path === "" ? [file] : null),
    read: (path, range, signal) => (path === file ? folder.read(path, range, signal) : absent),
    size: (path, signal) => (path === file ? folder.size(path, signal) : absent),
  };
}
