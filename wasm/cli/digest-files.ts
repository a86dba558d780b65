// What keeps a digest safe while the command writes it.
import { spawnSync } from "node:child_process";
import { closeSync, constants, fsyncSync, openSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import { systemErrorName } from "./replies.js";

const MACOS_O_EXLOCK = 0x20;
const FLOCK_IS_HELD = 1;

/** Until the process ends. False only if another has it: opening the trial explains other faults. */
export function lockFolder({ path }: { path: string }): boolean {
  const isMac = process.platform === "darwin";
  let folder: number;
  try {
    folder = openSync(path, constants.O_DIRECTORY | (isMac ? MACOS_O_EXLOCK | constants.O_NONBLOCK : 0));
  } catch (error) {
    return systemErrorName(error) !== "EAGAIN";
  }
  // Node has no flock, but a lock that a child takes on our descriptor stays with us.
  return (
    isMac ||
    spawnSync("flock", ["-n", "3"], { stdio: ["ignore", "ignore", "ignore", folder] }).status !==
      FLOCK_IS_HELD
  );
}

/** Where it can be done: Windows syncs no folder, and some file systems nothing. */
function sync(path: string): void {
  let file: number | undefined;
  try {
    fsyncSync((file = openSync(path, "r")));
  } catch (error) {
    if (!["EINVAL", "EPERM", "EISDIR", "ENOTSUP"].includes(systemErrorName(error) ?? "")) throw error;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

export function renameDurably({ source, target }: { source: string; target: string }): void {
  sync(source);
  renameSync(source, target);
  sync(dirname(target));
}
