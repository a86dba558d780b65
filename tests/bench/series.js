// Times opening a trial and getting one series, with the wasm module loaded: series.js FOLDER NAME SMALL_TRIAL
import { setTimeout as sleep } from "node:timers/promises";
import { openTrial } from "trialscope";
import { report } from "./report.js";

const [folder, name, smallTrial] = process.argv.slice(2);
const seriesOf = async (trial) => (await openTrial(trial)).series(name);

// Node compiles each function of the module when it is first called, and some again in the background.
await seriesOf(smallTrial);
await sleep(200);

const start = performance.now();
const { mean } = await seriesOf(folder);
const seconds = (performance.now() - start) / 1000;
if (mean.length === 0 || !mean.every(Number.isFinite)) throw new Error("The series is incomplete.");
report(seconds);
