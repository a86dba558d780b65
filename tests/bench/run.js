// Runs us beside each peer, in turns, and prints the ratios: run.js [GROUP]... docs/performance.md has the method.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { openTrial } from "trialscope";
import { CLI } from "../support/cli.js";
import { removeDigest } from "../support/digest.js";
import { built, newFolder } from "../support/files.js";
import { filesUnder, memorySource } from "../support/memory-source.js";
import { ORACLE } from "../support/smdebug.js";
import {
  figure,
  here,
  inNewFolder,
  inTurns,
  measure,
  ours,
  peer,
  printCells,
  printRow,
  printSpeeds,
  printTable,
  write,
} from "./harness.js";
import { benchChecking } from "./checking.js";
import { benchFrameworks } from "./frameworks.js";
import { benchLogs } from "./logs.js";
import { benchStatistics } from "./statistics.js";
import { benchObserving, benchTraining } from "./training.js";
import { benchViewing } from "./viewing.js";

const SIXTEEN_MB = 4 << 20; // in float32 elements
const NAME = "layer25/weight";
const FULL_ELEMENTS = 5000;
const WATCHED_ELEMENTS = 4096;

function trialOf(how, ...sizes) {
  const folder = newFolder();
  write(how, folder, ...sizes);
  return folder;
}

/** Gives what times opening a trial of this kind and getting one series. */
function seriesTimer(how, elements) {
  const small = trialOf(how, 1, 50, elements);
  return (folder) => measure(process.execPath, [here("series.js"), folder, NAME, small]);
}

function timeCommand(...args) {
  const start = performance.now();
  execFileSync(CLI, args);
  return { seconds: (performance.now() - start) / 1000, kilobytes: 0 };
}

function benchWriting() {
  const protobuf = "from google.protobuf.internal import api_implementation as a; print(a.Type())";
  printSpeeds(
    `Writing, digest included; smdebug's protobuf is its ${execFileSync(ORACLE, ["-c", protobuf], { encoding: "utf8" }).trim()} form`,
  );
  const workloads = {
    "200 steps of 200 tensors of 1 KB": [200, 200, 256],
    "8 steps of 4 tensors of 16 MB": [8, 4, SIXTEEN_MB],
  };
  for (const [work, sizes] of Object.entries(workloads)) {
    const runs = inTurns({
      C: () => inNewFolder((folder) => write("values", folder, ...sizes)),
      "plain write": () => inNewFolder((folder) => write("plain", folder, ...sizes)),
      Python: () => inNewFolder((folder) => ours("write", folder, ...sizes, "trialscope")),
      smdebug: () => inNewFolder((folder) => peer("write", folder, ...sizes, "smdebug")),
    });
    printRow(work, runs, "C", "smdebug");
    printRow(work, runs, "Python", "smdebug");
    printRow(work, runs, "C", "plain write");
  }
}

function benchReading() {
  printSpeeds("Reading 1,000 steps of 50 tensors of 20 KB");
  const [digested, indexedLater, plain] = ["values", "no-digest", "no-digest"].map((how) =>
    trialOf(how, 1000, 50, FULL_ELEMENTS),
  );
  timeCommand("index", indexedLater);
  const [quickly, plainly] = ["values", "no-digest"].map((how) => seriesTimer(how, FULL_ELEMENTS));
  const runs = inTurns({
    "the job's digest": () => quickly(digested),
    "a digest from `index`": () => quickly(indexedLater),
    "no digest": () => plainly(plain),
    smdebug: () => peer("series", plain, NAME),
  });
  for (const side of Object.keys(runs).slice(0, -1))
    printRow("Open, and get one series", runs, side, "smdebug");
  const index = (...args) => (removeDigest(plain), timeCommand("index", plain, ...args));
  printRow(
    "`trialscope index`",
    inTurns({ "all cores": index, "one thread": () => index("--jobs", "1") }, 3),
    "all cores",
    "one thread",
  );
  for (const folder of [digested, indexedLater, plain]) rmSync(folder, { recursive: true });
}

const digestSize = (folder) =>
  [...filesUnder(join(folder, "digest")).values()].reduce((sum, { length }) => sum + length, 0);

async function benchWatching() {
  const folder = trialOf("statistics", 10_000, 200, WATCHED_ELEMENTS);
  const size = digestSize(folder);
  printTable(
    `A watch trial of 10,000 steps of 200 tensors, whose digest has ${figure(size / 1e6)} MB`,
    "Open, and get",
    "Bytes read",
    "Share",
    "Requests",
    "Rounds",
  );
  const questions = {
    "One series": (trial) => trial.series(NAME),
    "One statistic of every tensor at 500 points": (trial) => trial.overview("l2", { maxPoints: 500 }),
    "One tensor's histograms": (trial) => trial.histograms(NAME, { maxRows: 500 }),
    "The first step that is not finite": (trial) => trial.timeline(),
    "One step's trace": (trial) => trial.trace(5000),
  };
  for (const [question, ask] of Object.entries(questions)) {
    const source = memorySource(folder);
    await ask(await openTrial(source));
    const { bytesRead, reads, listings, rounds } = source;
    printCells(
      question,
      `${figure(bytesRead / 1000)} KB`,
      `${figure((100 * bytesRead) / size)}%`,
      reads.length + listings.length,
      rounds,
    );
  }
  rmSync(folder, { recursive: true });
}

async function benchSize() {
  printTable(
    "The digest of real training, with every weight, gradient and activation",
    "Model",
    "Steps",
    "Tensors",
    "Bytes per tensor and step",
  );
  for (const [model, steps] of [
    ["MLP", 1000],
    ["CNN", 128],
    ["transformer", 128],
  ]) {
    const folder = newFolder();
    execFileSync(built("torch/bin/python"), [here("watch_training.py"), model, folder, String(steps)]);
    const tensors = (await (await openTrial(folder)).tensorNames()).length;
    printCells(model, steps, tensors, figure(digestSize(folder) / steps / tensors));
  }
}

/** Writes one worker after another, and gives their time together. */
function writeAll(how, folder, { steps, tensors, elements, workers = 1 }) {
  const runs = Array.from({ length: workers }, (_, rank) =>
    write(how, folder, steps, tensors, elements, `worker_${rank}`, workers),
  );
  return {
    seconds: runs.reduce((sum, { seconds }) => sum + seconds, 0),
    kilobytes: Math.max(...runs.map(({ kilobytes }) => kilobytes)),
  };
}

function benchScale() {
  printTable("Ten times the size", "Work", "Usual", "Ten times", "Its time, as a multiple");
  const watch = { steps: 10_000, tensors: 200, elements: WATCHED_ELEMENTS };
  const stored = { steps: 1000, tensors: 50, elements: FULL_ELEMENTS };
  const directions = {
    "Watched steps, from 10,000": ["statistics", watch, { steps: 100_000 }],
    "Watched tensors, from 200": ["statistics", watch, { tensors: 2000 }],
    "Workers, from 8": ["statistics", { ...watch, steps: 1000, workers: 8 }, { workers: 80 }],
    "Stored steps, from 1,000": ["values", stored, { steps: 10_000 }],
  };
  for (const [direction, [how, usual, growth]] of Object.entries(directions)) {
    const [small, large] = [newFolder(), newFolder()];
    const written = inTurns(
      {
        usual: () => writeAll(how, small, usual),
        large: () => writeAll(how, large, { ...usual, ...growth }),
      },
      1,
    );
    printRow(`${direction}: write`, written, "usual", "large");
    const series = seriesTimer(how, usual.elements);
    printRow(
      `${direction}: open, and one series`,
      inTurns({ usual: () => series(small), large: () => series(large) }),
      "usual",
      "large",
    );
    for (const folder of [small, large]) rmSync(folder, { recursive: true });
  }

  // Ten gigabytes may be more than the page cache takes at full speed.
  const writePlainly = (steps) => () =>
    inNewFolder((folder) => writeAll("plain", folder, { ...stored, steps }));
  printRow(
    "Stored steps, from 1,000: plain write, for comparison",
    inTurns({ usual: writePlainly(1000), large: writePlainly(10_000) }, 1),
    "usual",
    "large",
  );

  const [usualSize, largeSize] = [25e6, 25e7];
  for (const [how, work] of [
    ["values", "write"],
    ["plain", "plain write, for comparison"],
  ]) {
    const writeOne = (elements) => () => inNewFolder((folder) => write(how, folder, 1, 1, elements));
    printRow(
      `One tensor, from 100 MB: ${work}`,
      inTurns({ usual: writeOne(usualSize), large: writeOne(largeSize) }, 3),
      "usual",
      "large",
    );
  }
  const [small, large] = [usualSize, largeSize].map((elements) => trialOf("no-digest", 1, 1, elements));
  const tiny = trialOf("no-digest", 1, 1, 1);
  const stream = (folder) => measure(process.execPath, [here("series.js"), folder, "layer0/weight", tiny]);
  printRow(
    "One tensor, from 100 MB: one series, with no digest",
    inTurns({ usual: () => stream(small), large: () => stream(large) }),
    "usual",
    "large",
  );
}

const GROUPS = {
  writing: benchWriting,
  statistics: benchStatistics,
  reading: benchReading,
  watching: benchWatching,
  checking: benchChecking,
  logs: benchLogs,
  viewing: benchViewing,
  training: benchTraining,
  observing: benchObserving,
  frameworks: benchFrameworks,
  size: benchSize,
  scale: benchScale,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
if (!chosen.every((name) => name in GROUPS))
  throw new Error(`The groups are: ${Object.keys(GROUPS).join(", ")}.`);

for (const name of chosen) await GROUPS[name]();
console.log(
  `\nThe wasm module is ${Math.round(gzipSync(readFileSync(built("js/trialscope.wasm"))).length / 1000)} KB gzipped.`,
);
