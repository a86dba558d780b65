// A thread of jobs.ts: makes calls to a core of its own, one at a time.
import { parentPort, workerData } from "node:worker_threads";
import type { Request } from "../src/engine.js";
import { TrialError } from "../src/errors.js";
import { createLocalEngine } from "../src/local-engine.js";
import { pathSource } from "../src/sources/path.js";

export interface Setup {
  module: WebAssembly.Module;
  path: string;
}

const { module, path } = workerData as Setup;
// A disk is read synchronously, and with no other read under way the bytes go straight into the core.
const engine = createLocalEngine(module, { ...pathSource(path), concurrency: 1 });

/** As shared/command/index/step_records.c takes it. */
function outcomeOf(failed: boolean, content: Uint8Array): Uint8Array {
  const outcome = new Uint8Array(8 + content.length);
  new Uint32Array(outcome.buffer, 0, 2).set([Number(failed), content.length]);
  outcome.set(content, 8);
  return outcome;
}

async function perform(call: Request): Promise<Uint8Array> {
  try {
    return outcomeOf(false, new Uint8Array((await engine.call(call, new AbortController().signal)).bytes));
  } catch (error) {
    if (!(error instanceof TrialError)) throw error;
    return outcomeOf(true, Buffer.from(`${error.message}\0`));
  }
}

let done = Promise.resolve();
parentPort?.on("message", (call: Request) => {
  done = done.then(async () => {
    const outcome = await perform(call);
    parentPort?.postMessage(outcome, [outcome.buffer as ArrayBuffer]);
  });
});
