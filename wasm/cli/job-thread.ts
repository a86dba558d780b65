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
const engine = createLocalEngine(module, pathSource(path));

/** Laid out as shared/command/index/step_records.c takes it. */
async function perform(call: Request): Promise<Uint8Array> {
  try {
    const answer = new Uint8Array((await engine.call(call, new AbortController().signal)).bytes);
    const outcome = new Uint8Array(1 + answer.length).fill(1, 0, 1);
    outcome.set(answer, 1);
    return outcome;
  } catch (error) {
    if (!(error instanceof TrialError)) throw error;
    return new TextEncoder().encode(`\0${error.message}`);
  }
}

let done = Promise.resolve();
parentPort?.on("message", (call: Request) => {
  done = done.then(async () => {
    const outcome = await perform(call);
    parentPort?.postMessage(outcome, [outcome.buffer as ArrayBuffer]);
  });
});
