// Runs us beside each peer, in turns, and prints the ratios: run.js [GROUP]... docs/performance.md has the method.
import { execFileSync } from "node:child_process";
import { closeSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { built, newFolder, ROOT } from "../support/files.js";
import { DTYPES } from "../support/reference.js";
import { ORACLE, ORACLE_ENV } from "../support/smdebug.js";

const ROUNDS = 5;
const SIXTEEN_MB = 4 << 20; // in float32 elements

function measure(command, args, inputFile) {
  const input = inputFile ? openSync(inputFile) : "ignore";
  const output = execFileSync(command, args.map(String), {
    env: ORACLE_ENV,
    stdio: [input, "pipe", "inherit"],
    encoding: "utf8",
  });
  if (inputFile) closeSync(input);
  return JSON.parse(output.trim().split("\n").at(-1));
}

const peer = (...args) => measure(ORACLE, [join(ROOT, "tests/bench/peers.py"), ...args]);
const write = (...args) => measure(built("tests/bench/write"), args);
const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
const figure = (number) => String(Number(number.toPrecision(3)));

/** Runs each side once per round, so that a drift in the machine's speed touches all alike. */
function inTurns(sides) {
  const runs = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++)
    for (const [name, run] of Object.entries(sides)) runs[name].push(run());
  return runs;
}

function describe(name, runs) {
  const megabytes = Math.max(...runs.map(({ kilobytes }) => kilobytes)) / 1024;
  return `${name}: ${figure(1000 * median(runs.map(({ seconds }) => seconds)))} ms${megabytes > 0 ? `, ${Math.round(megabytes)} MB` : ""}`;
}

function printRow(work, runs, ours, theirs) {
  const ratios = runs[ours].map(({ seconds }, round) => runs[theirs][round].seconds / seconds);
  const spread = `${figure(Math.min(...ratios))} to ${figure(Math.max(...ratios))}`;
  console.log(
    `| ${work} | ${describe(ours, runs[ours])} | ${describe(theirs, runs[theirs])} | ${figure(median(ratios))}× (${spread}) |`,
  );
}

function inNewFolder(use) {
  const folder = newFolder();
  try {
    return use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function benchWriting() {
  const workloads = {
    "Write 200 steps of 200 tensors of 1 KB": [200, 200, 256],
    "Write 8 steps of 4 tensors of 16 MB": [8, 4, SIXTEEN_MB],
  };
  for (const [work, sizes] of Object.entries(workloads)) {
    const runs = inTurns({
      C: () => inNewFolder((folder) => write("trialscope", folder, ...sizes)),
      "plain write": () => inNewFolder((folder) => write("plain", folder, ...sizes)),
      smdebug: () => inNewFolder((folder) => peer("write", folder, ...sizes)),
    });
    printRow(work, runs, "C", "smdebug");
    printRow(work, runs, "C", "plain write");
  }
}

function benchStatistics() {
  const values = join(newFolder(), "normal");
  peer("make_normal", values, SIXTEEN_MB);
  const inWasm = ["--no-warnings", join(ROOT, "tests/support/wasi.js"), built("tests/bench/kernels.wasm")];
  for (const [withHistogram, work] of [
    "Statistics of 16 MB of float32",
    "The same with a histogram",
  ].entries()) {
    const args = [DTYPES.float32.code, withHistogram];
    const runs = inTurns({
      native: () => measure(built("tests/bench/kernels"), args, values),
      wasm: () => measure(process.execPath, [...inWasm, ...args], values),
      numpy: () => peer("statistics", values, withHistogram),
    });
    printRow(work, runs, "native", "numpy");
    printRow(work, runs, "wasm", "native");
  }
}

function benchReading() {
  const trialOf = (steps) => {
    const folder = newFolder();
    write("trialscope", folder, steps, 50, 5000);
    return folder;
  };
  const [small, usual, long] = [1, 1000, 10_000].map(trialOf);
  const name = "layer25/weight";
  const ours = (folder) =>
    measure(process.execPath, [join(ROOT, "tests/bench/series.js"), folder, name, small]);
  const runs = inTurns({
    wasm: () => ours(usual),
    smdebug: () => peer("series", usual, name),
    "10,000 steps": () => ours(long),
  });
  printRow("Open 1,000 steps of 50 tensors of 20 KB, and get one series", runs, "wasm", "smdebug");
  printRow("The same beside ten times the steps", runs, "wasm", "10,000 steps");
}

const GROUPS = { writing: benchWriting, statistics: benchStatistics, reading: benchReading };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
if (!chosen.every((name) => name in GROUPS))
  throw new Error(`The groups are: ${Object.keys(GROUPS).join(", ")}.`);

console.log("| Work | trialscope | Beside | Our speed, as a multiple |\n| --- | --- | --- | --- |");
for (const name of chosen) GROUPS[name]();
console.log(
  `\nThe wasm module is ${Math.round(gzipSync(readFileSync(built("js/trialscope.wasm"))).length / 1000)} KB gzipped.`,
);
