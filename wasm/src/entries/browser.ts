// The package in a browser, where trials are read in a worker.
import { findWith } from "../runs.js";
import { specOf, type SourceSpec } from "../sources/spec.js";
import type { Sweep } from "../sweep-types.js";
import { sweepWith } from "../sweep.js";
import { openWith, type Opening } from "../trial.js";
import type { FindOptions, OpenOptions, Run, Trial, TrialSource } from "../types.js";
import { createWorkerEngine } from "../worker/client.js";

export * from "./common.js";

async function openInside(spec: SourceSpec, folder: string, options: Opening): Promise<Trial> {
  return openWith(await createWorkerEngine(spec, folder), options, (other) => openTrial(other));
}

/** Opens a trial. A relative URL starts from the page's. Close the trial when you are done. */
export async function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  return openInside(specOf(source, options, document.baseURI), "", options);
}

/** Every run in or under a folder, in natural order. */
export async function findRuns(source: TrialSource, options: FindOptions = {}): Promise<Run[]> {
  const spec = specOf(source, options, document.baseURI);
  return findWith(await createWorkerEngine(spec, ""), options, (folder, given) =>
    openInside(spec.kind === "url" ? { ...spec, headers: given.headers } : spec, folder, given),
  );
}

/** For summaries and verdicts of all those runs, with none kept open. Close it when you are done. */
export async function openSweep(source: TrialSource, options: FindOptions = {}): Promise<Sweep> {
  return sweepWith(await createWorkerEngine(specOf(source, options, document.baseURI), "", true));
}
