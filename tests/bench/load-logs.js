// Times finding the runs in a folder and loading them all, with the wasm module loaded: load-logs.js FOLDER SMALL_FOLDER
import { setTimeout as sleep } from "node:timers/promises";
import { findRuns } from "trialscope";
import { report } from "./report.js";

async function openAll(folder) {
  const trials = [];
  for (const run of await findRuns(folder)) trials.push(await run.open());
  return trials;
}

await openAll(process.argv[3]);
await sleep(200);

const start = performance.now();
const trials = await openAll(process.argv[2]);
report((performance.now() - start) / 1000);
for (const trial of trials)
  if ((await trial.info()).problems.length > 0) throw new Error("A run is damaged.");
