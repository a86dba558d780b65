// Takes the place of assets.ts in a bundle that needs no other file. scripts/bundle.js fills in the constants.
import { unpackText } from "../bytes.js";
import { startScript } from "./start.js";

/** Gzipped, in base64. */
declare const INLINE_WORKER: string;
declare const INLINE_WASM: string;

export async function startWorker(): Promise<Worker> {
  return startScript(new Blob([await unpackText(INLINE_WORKER)], { type: "text/javascript" }));
}

export function wasmCode(): Promise<ArrayBuffer> {
  return unpackText(INLINE_WASM);
}
