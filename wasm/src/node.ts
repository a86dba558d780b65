// The package in Node.
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { createLocalEngine } from "./local-engine.js";
import { pathSource } from "./sources/path.js";
import { sourceFromSpec, specOf } from "./sources/spec.js";
import { openWith } from "./trial.js";
import type { ByteSource, ReadOptions, Trial, TrialSource } from "./types.js";

export * from "./common.js";

let compiled: Promise<WebAssembly.Module> | undefined;

function byteSourceOf(source: TrialSource): ByteSource {
  if (typeof source === "string" && !/^[a-z][a-z0-9+.-]+:\/\//i.test(source)) return pathSource(source);
  const spec = specOf(source);
  return spec.kind === "url" && spec.url.startsWith("file:")
    ? pathSource(fileURLToPath(spec.url))
    : sourceFromSpec(spec);
}

/** Opens a trial. Close it when you are done. */
export async function openTrial(source: TrialSource, options: ReadOptions = {}): Promise<Trial> {
  const bytes = byteSourceOf(source);
  compiled ??= readFile(new URL("trialscope.wasm", import.meta.url)).then((code) =>
    WebAssembly.compile(code),
  );
  return openWith(await createLocalEngine(await compiled, bytes), options);
}
