// The package in a browser, where trials are read in a worker.
import { findWith } from "../runs.js";
import { lasting, specOf } from "../sources/spec.js";
import type { Sweep } from "../sweep-types.js";
import { sweepWith } from "../sweep.js";
import { openWith } from "../trial.js";
import type { FindOptions, OpenOptions, Run, Trial, TrialSource } from "../types.js";
import { createWorkerEngine } from "../worker/client.js";

export * from "./common.js";

async function openInside(source: TrialSource, folder: string, options: OpenOptions): Promise<Trial> {
  const engine = await createWorkerEngine(specOf(source, options, document.baseURI), folder);
  return openWith(engine, options, (other) => openTrial(other));
}

/** Opens a trial. A relative URL starts from the page's. Close the trial when you are done. */
export function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  return openInside(source, "", options);
}

/** Every run in or under a folder, in natural order. */
export async function findRuns(source: TrialSource, options: FindOptions = {}): Promise<Run[]> {
  const kept = lasting(source, document.baseURI);
  const engine = await createWorkerEngine(specOf(kept, options), "");
  return findWith(engine, options, (folder, given) => openInside(kept, folder, given));
}

/** For summaries and verdicts of all those runs, with none kept open. Close it when you are done. */
export async function openSweep(source: TrialSource, options: FindOptions = {}): Promise<Sweep> {
  return sweepWith(await createWorkerEngine(specOf(source, options, document.baseURI), ""));
}
