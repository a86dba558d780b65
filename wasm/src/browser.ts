// The package in a browser, where each trial is read in a worker of its own.
import { specOf } from "./sources/spec.js";
import { openWith } from "./trial.js";
import type { OpenOptions, Trial, TrialSource } from "./types.js";
import { createWorkerEngine } from "./worker/client.js";

export * from "./common.js";

/** Opens a trial. A relative URL starts from the page's. Close the trial when you are done. */
export async function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  return openWith(await createWorkerEngine(specOf(source, document.baseURI)), options, (other) =>
    openTrial(other),
  );
}
