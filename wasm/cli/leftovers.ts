// Temporary files, and the signals that must not leave them behind.
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Worker } from "node:worker_threads";

/** The command's thread, and the flags that it shares: see thread.ts. */
export interface Running {
  thread: Worker;
  flags: Int32Array;
}

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

const leftovers: string[] = [];
let isListening = false;
let isHolding = false;

/** Until this, a signal ends the process in the system's own way. */
function listenForSignals({ thread, flags }: Running): void {
  if (isListening) return;
  isListening = true;
  process.on("exit", () => leftovers.forEach(remove));
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    const signal = constants.signals[name];
    process.once(name, () => {
      if (isHolding) Atomics.store(flags, 1, signal);
      // The thread first, or it could make a file again.
      else void thread.terminate().then(() => process.exit(128 + signal));
    });
  }
}

export function holdSignals(running: Running): void {
  isHolding = true;
  listenForSignals(running);
}

function removeAtExit(path: string, running: Running): string {
  listenForSignals(running);
  leftovers.push(path);
  return path;
}

export function scratchFolder(running: Running): string {
  return removeAtExit(mkdtempSync(join(tmpdir(), "trialscope-")), running);
}

export function beginSave(output: string, running: Running): { finished?: string; unfinished?: string } {
  const earlier = existsSync(output) && statSync(output);
  // A pipe or a device must not be replaced, and neither must a link.
  if (earlier && !earlier.isFile() && !earlier.isDirectory()) return {};
  const finished = earlier ? realpathSync(output) : resolve(output);
  mkdirSync(dirname(finished), { recursive: true });
  const unfinished = removeAtExit(`${finished}.${process.pid}.tmp`, running);
  remove(unfinished); // a process of the same number may have been killed here
  return { finished, unfinished };
}
