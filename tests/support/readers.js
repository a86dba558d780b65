// The two builds of the core, behind the same API.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { openTrial } from "trialscope";
import { openWith } from "../../build/tools/trial.js";
import { built } from "./files.js";

async function openNatively(folder, options = {}) {
  const child = spawn(built("tests/tools/native_reader"), [folder], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const engine = {
    async call({ payload = [], ...request }) {
      child.stdin.write(`${JSON.stringify(request)}\t${Buffer.from(payload).toString("hex")}\n`);
      const { value, done } = await lines.next();
      assert.ok(!done, "the native reader died");
      const { json, hex, code, message } = JSON.parse(value);
      if (code) throw Object.assign(new Error(message), { name: "TrialError", code });
      return { json, bytes: new Uint8Array(Buffer.from(hex, "hex")).buffer };
    },
    close: () => child.stdin.end(),
  };
  const trial = await openWith(engine, options, (other) => openNatively(other));
  const close = trial.close.bind(trial);
  trial.close = async () => {
    await close();
    assert.deepEqual(await exited, [0, null], "the sanitizers found a fault");
  };
  return trial;
}

/** Each opener takes the test's context, and closes the trial when that test ends. */
const closing = (open) => async (t, source, options) => {
  const trial = await open(source, options);
  t.after(() => trial.close());
  return trial;
};

export const openInWasm = closing(openTrial);
export const READERS = { wasm: openInWasm, native: closing(openNatively) };
