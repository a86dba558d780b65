// The package in Node.
import { basename, resolve } from "node:path";
import { createLocalEngine } from "../local-engine.js";
import { loadModule } from "../node-module.js";
import { byteSourceOf, isPath, s3AddressOf } from "../open/node-sources.js";
import { findWith } from "../runs.js";
import { lasting } from "../sources/spec.js";
import { createSweepEngine } from "../sweep-engine.js";
import type { Sweep } from "../sweep-types.js";
import { sweepWith } from "../sweep.js";
import { openWith } from "../trial.js";
import type { FindOptions, OpenOptions, Run, Trial, TrialSource } from "../types.js";

export * from "./common.js";

async function openInside(source: TrialSource, folder: string, options: OpenOptions): Promise<Trial> {
  const bytes = await byteSourceOf(source, options, folder);
  return openWith(createLocalEngine(await loadModule(), bytes), options, openTrial);
}

/** Opens a trial. Close it when you are done. */
export function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  return openInside(source, "", options);
}

/** Every run in or under a folder, in natural order. */
export async function findRuns(source: TrialSource, options: FindOptions = {}): Promise<Run[]> {
  const kept = isPath(source) ? resolve(source) : (s3AddressOf(source) ?? lasting(source));
  const bytes = await byteSourceOf(isPath(source) ? source : kept, options);
  const open = (folder: string, given: OpenOptions): Promise<Trial> => openInside(kept, folder, given);
  const topName = isPath(kept) ? basename(kept) : undefined;
  return findWith(createLocalEngine(await loadModule(), bytes), options, open, topName);
}

/** For summaries and verdicts of all those runs, with none kept open. Close it when you are done. */
export async function openSweep(source: TrialSource, options: FindOptions = {}): Promise<Sweep> {
  const engine = createSweepEngine(await loadModule(), await byteSourceOf(source, options));
  return sweepWith(engine, isPath(source) ? basename(resolve(source)) : undefined);
}
