// A thread's entry point: turns steps into journal records, one at a time.
import { parentPort, workerData } from "node:worker_threads";
import { createLocalEngine } from "../../src/local-engine.js";
import { pathSource } from "../../src/sources/path.js";
import { measure, type Job } from "./job.js";

export interface Setup {
  module: WebAssembly.Module;
  location: string;
}

const { module, location } = workerData as Setup;
const engine = createLocalEngine(module, pathSource(location));

async function perform(job: Job): Promise<void> {
  const outcome = await measure(engine, job);
  parentPort?.postMessage(outcome, "record" in outcome ? [outcome.record] : []);
}

let done = Promise.resolve();
parentPort?.on("message", (job: Job) => {
  done = done.then(() => perform(job));
});
