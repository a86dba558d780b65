// Takes the place of assets.ts in a bundle that needs no other file. scripts/bundle.js fills in the constants.
import { fromBase64, gunzip } from "../bytes.js";
import { startScript } from "./start.js";

/** Gzipped, in base64. */
declare const INLINE_WORKER: string;
declare const INLINE_WASM: string;

const unpack = (text: string): Promise<ArrayBuffer> =>
  new Response(gunzip(new Blob([fromBase64(text)]).stream())).arrayBuffer();

export async function startWorker(): Promise<Worker> {
  return startScript(new Blob([await unpack(INLINE_WORKER)], { type: "text/javascript" }));
}

export function wasmCode(): Promise<ArrayBuffer> {
  return unpack(INLINE_WASM);
}
