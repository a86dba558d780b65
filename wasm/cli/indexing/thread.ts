// A thread's entry point: turns steps into journal records, one at a time.
import { parentPort, workerData } from "node:worker_threads";
import { TrialError } from "../../src/errors.js";
import { createLocalEngine } from "../../src/local-engine.js";
import { pathSource } from "../../src/sources/path.js";

export interface Setup {
  module: WebAssembly.Module;
  location: string;
}

export interface Job {
  workerName: string;
  step: number;
  attempt: number;
  attemptStart: number;
}

/** A step that cannot be read has the reason in place of a record. */
export type Outcome = { record: ArrayBuffer } | { failure: string };

const { module, location } = workerData as Setup;
const engine = createLocalEngine(module, pathSource(location));

async function perform(job: Job): Promise<void> {
  try {
    const { bytes } = await engine.call({ method: "indexStep", ...job }, new AbortController().signal);
    parentPort?.postMessage({ record: bytes } satisfies Outcome, [bytes]);
  } catch (error) {
    if (!(error instanceof TrialError)) throw error;
    parentPort?.postMessage({ failure: error.message } satisfies Outcome);
  }
}

let done = Promise.resolve();
parentPort?.on("message", (job: Job) => {
  done = done.then(() => perform(job));
});
