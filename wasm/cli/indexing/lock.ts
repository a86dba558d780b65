// Keeps jobs, which hold a shared flock on their trial's folder, and any second `index` out of a trial.
import { spawnSync } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { TrialError } from "../../src/errors.js";

const MACOS_O_EXLOCK = 0x20;
const FLOCK_IS_HELD = 1;

/** Gives what unlocks it. Where there is no flock, the digest's keeper still notices a rival when it seals. */
export function lockFolder(root: string): () => void {
  const busy = (): TrialError =>
    new TrialError(
      "unreadable",
      `${root}: a job that keeps its own digest, or another "trialscope index", is writing here. Wait until it has finished.`,
    );
  const isMac = process.platform === "darwin";
  let folder: number;
  try {
    folder = openSync(root, constants.O_DIRECTORY | (isMac ? MACOS_O_EXLOCK | constants.O_NONBLOCK : 0));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EAGAIN") throw busy();
    return () => undefined; // opening the trial says best what is wrong with a path
  }
  // Node has no flock, but a lock that a child takes on our descriptor stays with us.
  if (
    !isMac &&
    spawnSync("flock", ["-n", "3"], { stdio: ["ignore", "ignore", "ignore", folder] }).status ===
      FLOCK_IS_HELD
  ) {
    closeSync(folder);
    throw busy();
  }
  return () => closeSync(folder);
}
