// The package in Node.
import { dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { createLocalEngine } from "./local-engine.js";
import { loadModule } from "./node-module.js";
import { pathSource } from "./sources/path.js";
import { sourceFromSpec, specOf } from "./sources/spec.js";
import { openWith } from "./trial.js";
import type { ByteSource, OpenOptions, Trial, TrialSource } from "./types.js";

export * from "./common.js";

const isPath = (source: TrialSource): source is string =>
  typeof source === "string" && !/^[a-z][a-z0-9+.-]+:\/\//i.test(source);

function openFrom(source: TrialSource, from?: string): Promise<Trial> {
  return openTrial(
    from !== undefined && isPath(source) && !isAbsolute(source) ? join(dirname(from), source) : source,
  );
}

function byteSourceOf(source: TrialSource): ByteSource {
  if (isPath(source)) return pathSource(source);
  const spec = specOf(source);
  return spec.kind === "url" && spec.url.startsWith("file:")
    ? pathSource(fileURLToPath(spec.url))
    : sourceFromSpec(spec);
}

/** Opens a trial. Close it when you are done. */
export async function openTrial(source: TrialSource, options: OpenOptions = {}): Promise<Trial> {
  const bytes = byteSourceOf(source);
  return openWith(createLocalEngine(await loadModule(), bytes), options, openFrom);
}
