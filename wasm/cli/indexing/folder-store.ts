// A trial's folder, for the core to write its digest into.
import {
  appendFileSync,
  closeSync,
  fsyncSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { TrialError } from "../../src/errors.js";
import { readInto, systemReason } from "../../src/sources/path.js";
import type { Store } from "../../src/store.js";

function failure(file: string, error: unknown): TrialError {
  const remedy = ["ENOSPC", "EDQUOT", "EFBIG"].includes((error as NodeJS.ErrnoException).code ?? "")
    ? "Free some space, and run the command again: it carries on from here."
    : "The digest goes inside the trial: get permission to write there, or index a copy.";
  return new TrialError(
    "unreadable",
    `${file}: the digest cannot be written (${systemReason(error)}). ${remedy}`,
  );
}

/** Where it can be done: Windows syncs no folder, and some file systems nothing. */
function sync(path: string): void {
  let file: number | undefined;
  try {
    fsyncSync((file = openSync(path, "r")));
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (!["EINVAL", "EPERM", "EISDIR", "ENOTSUP"].includes(code)) throw error;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** A merge goes on to delete what may be the only other copy, so this one must outlast a power cut. */
function renameDurably(from: string, to: string): void {
  sync(from);
  renameSync(from, to);
  sync(dirname(to));
}

export function folderStore(root: string): Store {
  const at = <T>(path: string, act: (file: string) => T): T => {
    try {
      return act(join(root, path));
    } catch (error) {
      throw failure(join(root, path), error);
    }
  };
  return {
    size: (path) => at(path, (file) => statSync(file, { throwIfNoEntry: false })?.size ?? 0),
    read: (path, offset, into) => at(path, (file) => readInto(file, offset, () => into).length),
    append: (path, bytes) =>
      at(path, (file) => {
        mkdirSync(dirname(file), { recursive: true });
        appendFileSync(file, bytes);
      }),
    rename: (from, to) => at(to, (file) => renameDurably(join(root, from), file)),
    remove: (path) => at(path, (file) => rmSync(file, { force: true })),
  };
}
