// How a browser gets the worker and the wasm, from beside this script. inline-assets.ts is the other way.
import { TrialError } from "../errors.js";
import { startScript } from "./start.js";

export async function startWorker(): Promise<Worker> {
  // Bundlers know this form, and copy the file.
  const address = new URL("./worker.js", import.meta.url);
  if (address.origin === location.origin) return startScript(address.href);
  // A worker must be of the page's origin, so one from a CDN is copied.
  return startScript(new Blob([await fetchAsset(address, "worker.js")], { type: "text/javascript" }));
}

async function fetchAsset(address: URL, name: string): Promise<ArrayBuffer> {
  try {
    const response = await fetch(address);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return await response.arrayBuffer();
  } catch (cause) {
    throw new TrialError(
      "unreadable",
      `${name} could not be loaded. Serve it from the same folder as the script that needs it.`,
      { cause },
    );
  }
}

export function wasmCode(): Promise<ArrayBuffer> {
  return fetchAsset(new URL("./trialscope.wasm", import.meta.url), "trialscope.wasm");
}
