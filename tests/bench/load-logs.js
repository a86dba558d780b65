// Times a way to load the runs in a folder, with the wasm module loaded: load-logs.js WAY FOLDER SMALL_FOLDER
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { findRuns, openSweep } from "trialscope";
import { report } from "./report.js";

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return [(performance.now() - start) / 1000, result];
}

async function summarise(folder) {
  const [seconds, [sweep, runs]] = await timed(async () => {
    const opened = await openSweep(folder);
    return [opened, await opened.runs()];
  });
  assert.ok(runs.length > 0 && runs.every(({ metrics }) => metrics.length > 0), "A run was not read.");
  return { seconds, sweep };
}

/** Each gives its seconds. */
const WAYS = {
  async open(folder) {
    const trials = [];
    const [seconds] = await timed(async () => {
      for (const run of await findRuns(folder)) trials.push(await run.open());
    });
    for (const trial of trials) assert.deepEqual((await trial.info()).problems, []);
    return seconds;
  },
  summarise: async (folder) => (await summarise(folder)).seconds,
  async again(folder) {
    const { sweep } = await summarise(folder);
    return (await timed(() => sweep.runs({ onBatch: () => assert.fail("A run was read again.") })))[0];
  },
  async judge(folder) {
    const { sweep } = await summarise(folder);
    const [seconds, runs] = await timed(() => sweep.verdicts());
    assert.ok(runs.every(({ verdict }) => verdict.standing !== "no_verdict"));
    return seconds;
  },
};

const [way, folder, small] = process.argv.slice(2);
await WAYS[way](small);
await sleep(200);
report(await WAYS[way](folder));
