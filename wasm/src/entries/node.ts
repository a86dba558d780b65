// The package in Node.
import { basename, resolve } from "node:path";
import { createLocalEngine } from "../local-engine.js";
import { loadModule } from "../node-module.js";
import { byteSourceOf, isPath, s3AddressOf } from "../open/node-sources.js";
import { findWith } from "../runs.js";
import { lasting } from "../sources/spec.js";
import { subfolderSource } from "../subfolder.js";
import { createSweepEngine } from "../sweep-engine.js";
import type { Sweep } from "../sweep-types.js";
import { sweepWith } from "../sweep.js";
import { openWith, type Opening } from "../trial.js";
import type { ByteSource, FindOptions, OpenOptions, Run, Trial, TrialSource } from "../types.js";

export * from "./common.js";

async function openFrom(bytes: ByteSource, options: Opening): Promise<Trial> {
  return openWith(createLocalEngine(await loadModule(), bytes), options, openTrial);
}

/** Opens a trial. Close it when you are done. */
export async function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  return openFrom(await byteSourceOf(source, options), options);
}

/** Every run in or under a folder, in natural order. */
export async function findRuns(source: TrialSource, options: FindOptions = {}): Promise<Run[]> {
  const kept = isPath(source) ? resolve(source) : (s3AddressOf(source) ?? lasting(source));
  const bytes = await byteSourceOf(isPath(source) ? source : kept, options);
  // The runs share a source that was given as an object, so a list of files is sorted only once.
  const open = async (folder: string, given: Opening): Promise<Trial> =>
    openFrom(
      typeof kept === "string" ? await byteSourceOf(kept, given, folder) : subfolderSource(bytes, folder),
      given,
    );
  const topName = isPath(kept) ? basename(kept) : undefined;
  return findWith(createLocalEngine(await loadModule(), bytes), options, open, topName);
}

/** For summaries and verdicts of all those runs, with none kept open. Close it when you are done. */
export async function openSweep(source: TrialSource, options: FindOptions = {}): Promise<Sweep> {
  const engine = createSweepEngine(await loadModule(), await byteSourceOf(source, options));
  return sweepWith(engine, isPath(source) ? basename(resolve(source)) : undefined);
}
