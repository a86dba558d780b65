// Times opening a trial and getting one series, with the wasm module loaded: series.js FOLDER NAME SMALL_TRIAL
import { existsSync, readFileSync } from "node:fs";
import { openTrial } from "trialscope";

const [folder, name, smallTrial] = process.argv.slice(2);
await (await openTrial(smallTrial)).close();

const start = performance.now();
const { mean } = await (await openTrial(folder)).series(name);
const seconds = (performance.now() - start) / 1000;
if (!mean.every(Number.isFinite)) throw new Error("The series is incomplete.");
const peak = existsSync("/proc/self/status")
  ? /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]
  : 0;
console.log(JSON.stringify({ seconds, kilobytes: Number(peak) }));
