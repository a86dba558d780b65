// The wasm module in Node, compiled once.
import { readFile } from "node:fs/promises";

let compiled: Promise<WebAssembly.Module> | undefined;

export function loadModule(): Promise<WebAssembly.Module> {
  return (compiled ??= readFile(new URL("trialscope.wasm", import.meta.url)).then((code) =>
    WebAssembly.compile(code),
  ));
}
