// The `trialscope` command in Node. The command itself is in shared/command/, and runs on a thread of its own.
// This one takes signals, and does what is asynchronous. It loads little, so that the command starts quickly.
import { readFileSync } from "node:fs";
import { isatty } from "node:tty";
import { Worker } from "node:worker_threads";
import { version } from "../../package.json";
import type { Message, Setup } from "./thread.js";

const EXIT_BAD_INPUT = 2;

function crash(error: unknown): never {
  console.error(error);
  process.exit(EXIT_BAD_INPUT); // 1 is kept for a run that fails a check
}

const about = {
  version,
  words: process.argv.slice(2),
  outIsTerminal: isatty(1),
  terminalWidth: isatty(2) ? process.stderr.columns || 80 : 0,
};
const flags = new Int32Array(new SharedArrayBuffer(8));
const thread = new Worker(new URL("command-thread.cjs", import.meta.url), {
  workerData: { about, flags } satisfies Setup,
  // It writes to the descriptors itself, and Node would make them non-blocking.
  stdout: true,
  stderr: true,
});
const send = (message: unknown, transferred: ArrayBuffer[] = []): void => {
  thread.postMessage(message, transferred);
  Atomics.store(flags, 0, 1);
  Atomics.notify(flags, 0);
};
async function receive(message: Message): Promise<void> {
  if ("status" in message) return void (process.exitCode = message.status);
  const { serve } = await import("./services.js");
  const reply = await serve(message.request, message.payload, { thread, flags });
  send(reply, [reply.bytes.buffer as ArrayBuffer]);
}
thread.on("error", crash).on("message", (message: Message) => void receive(message).catch(crash));
send(new WebAssembly.Module(readFileSync(new URL("command.wasm", import.meta.url))));
