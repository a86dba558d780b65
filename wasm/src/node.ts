// The package in Node.
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createLocalEngine } from "./local-engine.js";
import { loadModule } from "./node-module.js";
import { findWith } from "./runs.js";
import { pathSource } from "./sources/path.js";
import { lasting, sourceFromSpec, specOf } from "./sources/spec.js";
import { subfolderSource } from "./sources/subfolder.js";
import { openWith } from "./trial.js";
import type { ByteSource, FindOptions, OpenOptions, Run, Trial, TrialSource } from "./types.js";

export * from "./common.js";

const isPath = (source: TrialSource): source is string =>
  typeof source === "string" && !/^[a-z][a-z0-9+.-]+:\/\//i.test(source);

function openFrom(source: TrialSource, from?: string): Promise<Trial> {
  return openTrial(
    from !== undefined && isPath(source) && !isAbsolute(source) ? join(dirname(from), source) : source,
  );
}

function byteSourceOf(source: TrialSource, options: FindOptions, folder = ""): ByteSource {
  if (isPath(source)) return subfolderSource(pathSource(source), folder);
  const spec = specOf(source, options);
  return spec.kind === "url" && spec.url.startsWith("file:")
    ? byteSourceOf(fileURLToPath(spec.url), options, folder)
    : sourceFromSpec(spec, folder);
}

async function openInside(source: TrialSource, folder: string, options: OpenOptions): Promise<Trial> {
  const bytes = byteSourceOf(source, options, folder);
  return openWith(createLocalEngine(await loadModule(), bytes), options, openFrom);
}

/** Opens a trial. Close it when you are done. */
export function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  return openInside(source, "", options);
}

/** Every run in or under a folder, in natural order. */
export async function findRuns(source: TrialSource, options: FindOptions = {}): Promise<Run[]> {
  const kept = isPath(source) ? resolve(source) : lasting(source);
  const bytes = byteSourceOf(isPath(source) ? source : kept, options);
  const open = (folder: string, given: OpenOptions): Promise<Trial> => openInside(kept, folder, given);
  const topName = isPath(kept) ? basename(kept) : undefined;
  return findWith(createLocalEngine(await loadModule(), bytes), options, open, topName);
}
