// Open trials share an instance of the wasm module, and must not suffer for it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openTrial } from "trialscope";
import { eventFile, range, scalars, writeLog } from "../support/logs.js";

const made = [];
/** How many of the next steps of calls trap. */
let traps = 0;

WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, args) {
    const { exports } = new Instance(...args);
    made.push(exports);
    const step = (call) => {
      if (traps > 0 && traps--) throw new WebAssembly.RuntimeError("unreachable");
      return exports.call_step(call);
    };
    return { exports: { ...exports, call_step: step } };
  },
});

const folder = writeLog({ [eventFile()]: scalars("loss", range(0, 2000)) });
const countOf = async (trial) => (await trial.series("loss")).step.length;

test("trials share one instance, and give their memory back to it", async () => {
  const sizes = [];
  for (let round = 0; round < 3; round++) {
    const trials = await Promise.all(range(0, 30).map(() => openTrial(folder)));
    await Promise.all(trials.map((trial) => trial.close()));
    sizes.push(made[0].memory.buffer.byteLength);
  }
  assert.equal(made.length, 1);
  assert.ok(sizes[2] < 1.5 * sizes[0], String(sizes));
});

test("a crash fails its own call, and every trial carries on in a new instance", async () => {
  const [culprit, other] = [await openTrial(folder), await openTrial(folder)];
  traps = 1;
  await assert.rejects(countOf(culprit), /The reader crashed \(unreachable\)/);
  const before = made.length;
  assert.deepEqual(await Promise.all([other, other, culprit].map(countOf)), [2000, 2000, 2000]);
  assert.equal(made.length, before + 1);
  await Promise.all([culprit.close(), other.close()]);
});

test("a trial that others leave no memory for moves, and a full instance takes no more", async () => {
  const [crowded, other] = [await openTrial(folder), await openTrial(folder)];
  const [before, full] = [made.length, made.at(-1)];
  for (let size = 2 ** 30; size >= 2 ** 16; size /= 2) while (full.bytes_new(size) !== 0);
  assert.equal(await countOf(crowded), 2000);
  const later = await openTrial(folder);
  assert.equal(made.length, before + 2);
  await Promise.all([crowded, other, later].map((trial) => trial.close()));
});
