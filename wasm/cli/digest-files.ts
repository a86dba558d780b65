// What keeps a digest safe while the command writes it.
import { spawnSync } from "node:child_process";
import { closeSync, constants, existsSync, fsyncSync, openSync, renameSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { systemErrorName } from "./replies.js";

const FLOCK_IS_HELD = 1;
const ALONE = { option: "-x", macFlag: 0x20 };
const SHARED = { option: "-s", macFlag: 0x10 };

/** How each kind is opened, which NFS requires to match, and locked. */
const LOCKS = {
  folder: { flags: constants.O_DIRECTORY, ...ALONE },
  file: { flags: constants.O_RDWR | constants.O_CREAT, ...ALONE },
  sharedFile: { flags: constants.O_RDONLY, ...SHARED },
};

/** Until the process ends. False only if another has it: opening the trial explains other faults. */
export function lock({ path, kind }: { path: string; kind: keyof typeof LOCKS }): boolean {
  const { flags, option, macFlag } = LOCKS[kind];
  const isMac = process.platform === "darwin";
  let file: number;
  try {
    file = openSync(path, flags | (isMac ? macFlag | constants.O_NONBLOCK : 0));
  } catch (error) {
    return systemErrorName(error) !== "EAGAIN";
  }
  // Node has no flock, but a lock that a child takes on our descriptor stays with us.
  return (
    isMac ||
    spawnSync("flock", [option, "-n", "3"], { stdio: ["ignore", "ignore", "ignore", file] }).status !==
      FLOCK_IS_HELD
  );
}

export function whereabouts(): { host: string; user: number; processSpace: number } {
  const processSpace = existsSync("/proc/self/ns/pid") ? statSync("/proc/self/ns/pid").ino : 0;
  return { host: hostname(), user: process.getuid?.() ?? 0, processSpace };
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
