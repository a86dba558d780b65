// The actions that the command's own thread carries out. Those that must wait are in services.ts.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeSync,
} from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { regexFault } from "../src/collections.js";
import { messageOf, TrialError } from "../src/errors.js";
import { fromPythonRegex } from "../src/python-regex.js";
import { isFile } from "../src/sources/path.js";
import { systemErrorName, type Actions } from "./replies.js";

export function sleep(seconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000 * seconds);
}

function write({ descriptor }: { descriptor: number }, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length;) {
    try {
      done += writeSync(descriptor, bytes, done);
    } catch (error) {
      if (systemErrorName(error) !== "EAGAIN") throw error;
      sleep(0.001); // a pipe that is full, and that another program has made non-blocking
    }
  }
}

function match({ pattern }: { pattern: string }, names: Uint8Array): Uint8Array {
  try {
    const regex = fromPythonRegex(pattern);
    return Uint8Array.from(new TextDecoder().decode(names).split("\0").slice(0, -1), (name) =>
      Number(regex.test(name)),
    );
  } catch (error) {
    throw new TrialError("bad_argument", regexFault(error));
  }
}

function pathOf(location: string): string {
  try {
    return /^file:\/\//i.test(location) ? fileURLToPath(location) : location;
  } catch (error) {
    throw new TrialError("bad_argument", `${location}: ${messageOf(error)}.`);
  }
}

export const actions: Actions = {
  now: () => Date.now() / 1000,
  sleep: ({ seconds }: { seconds: number }) => sleep(seconds),
  match,
  locatePath({ location }: { location: string }) {
    const name = pathOf(location);
    return { name, lastName: basename(resolve(name)), isFile: isFile(name) };
  },
  isSameFile: ({ path, other }: { path: string; other: string }) =>
    existsSync(path) && existsSync(other) && realpathSync(path) === realpathSync(other),
  readFile: ({ path }: { path: string }) => readFileSync(path),
  decode: ({ encoding }: { encoding: string }, bytes) => new TextDecoder(encoding).decode(bytes),
  openFile({ path }: { path: string }) {
    mkdirSync(dirname(path), { recursive: true });
    return openSync(path, "a");
  },
  write,
  closeFile: ({ descriptor }: { descriptor: number }) => closeSync(descriptor),
  rename: ({ source, target }: { source: string; target: string }) => renameSync(source, target),
  removeFile: ({ path }: { path: string }) => rmSync(path, { force: true }),
};
