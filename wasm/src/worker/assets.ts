// How a browser gets the worker and the wasm. A host with other rules replaces only this file.
import { TrialError } from "../errors.js";

export function startWorker(): Worker {
  return new Worker(new URL("./worker.js", import.meta.url), { type: "module", name: "trialscope" });
}

export function missingAsset(name: string): TrialError {
  return new TrialError(
    "unreadable",
    `${name} could not be loaded. Serve it from the same folder as the page's script.`,
  );
}

let compiled: Promise<WebAssembly.Module> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  const response = await fetch(new URL("./trialscope.wasm", import.meta.url));
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  // Not compileStreaming, which needs a content type that some servers do not send.
  return WebAssembly.compile(await response.arrayBuffer());
}

export function loadModule(): Promise<WebAssembly.Module> {
  return (compiled ??= compile().catch((cause: unknown) => {
    compiled = undefined;
    throw Object.assign(missingAsset("trialscope.wasm"), { cause });
  }));
}
