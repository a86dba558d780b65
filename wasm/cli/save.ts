// Output that appears whole or not at all.
import { createWriteStream, rmSync } from "node:fs";
import { mkdir, realpath, rename, stat } from "node:fs/promises";
import { constants } from "node:os";
import { dirname, resolve } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { TrialError } from "../src/errors.js";
import { systemReason } from "../src/sources/path.js";

const leftovers: string[] = [];

export function removeAtExit(path: string): string {
  if (leftovers.push(path) > 1) return path;
  process.on("exit", () => leftovers.forEach((each) => rmSync(each, { recursive: true, force: true })));
  for (const signal of ["SIGINT", "SIGTERM"] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  return path;
}

/** `make` makes a file or a folder at the path that it is given. An earlier file stays until that is done. */
export async function saveWith<T>(output: string, make: (path: string) => Promise<T>): Promise<T> {
  try {
    const earlier = await stat(output).catch(() => undefined);
    // A pipe or a device must not be replaced, and neither must a link.
    if (earlier && !earlier.isFile() && !earlier.isDirectory()) return await make(output);
    const path = earlier ? await realpath(output) : resolve(output);
    await mkdir(dirname(path), { recursive: true });
    const unfinished = removeAtExit(`${path}.${process.pid}.tmp`);
    const made = await make(unfinished);
    await rename(unfinished, path);
    return made;
  } catch (error) {
    if (error instanceof TrialError) throw error;
    throw new TrialError(
      "unreadable",
      `${output}: it cannot be written (${systemReason(error)}). Choose another --output.`,
      { cause: error },
    );
  }
}

export function save(output: string, contents: Readable): Promise<void> {
  return saveWith(output, (path) => pipeline(contents, createWriteStream(path)));
}
