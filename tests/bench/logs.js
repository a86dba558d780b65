// Loading TensorBoard logs, beside TensorBoard's two loaders.
import { built, newFolder } from "../support/files.js";
import {
  figure,
  here,
  inNewFolder,
  inTurns,
  measure,
  median,
  printCells,
  printRow,
  printTable,
} from "./harness.js";

const SWEEP = "1,000 runs of 1,000 scalars";

/** Runs and steps, and in each step scalars, histograms and images. */
const LOGS = {
  "A million scalars": [1, 10_000, 100, 0, 0],
  "150 MB, mostly images and histograms": [1, 1040, 5, 4, 2],
  [SWEEP]: [1000, 100, 10, 0, 0],
};

const SWEEP_WORK = {
  summarise: "Find, read and summarise them",
  again: "See that none has changed",
  judge: "Check each",
  open: "Find them and open each",
};

function writeLogs(folder, sizes) {
  measure(built("tests/bench/write_logs"), [folder, ...sizes]);
  return folder;
}

const tenTimes = ([runs, steps, ...rest]) =>
  runs > 1 ? [10 * runs, steps, ...rest] : [runs, 10 * steps, ...rest];

export function benchLogs() {
  const small = writeLogs(newFolder(), [1, 100, 10, 1, 1]);
  const inWasm = (way, folder) => measure(process.execPath, [here("load-logs.js"), way, folder, small]);
  const ours = {
    wasm: (folder) => inWasm("summarise", folder),
    native: (folder) => measure(built("tests/bench/load_logs"), [folder]),
  };
  const theirs = (loader, folder) =>
    measure(built("frameworks/bin/python"), [here("load_with_tensorboard.py"), loader, folder]);
  const folders = Object.entries(LOGS).map(([work, sizes]) => [work, writeLogs(newFolder(), sizes)]);

  printTable("Loading TensorBoard logs", "Log", "trialscope", "Beside", "Our speed, as a multiple");
  for (const [work, folder] of folders) {
    const wasm = () => ours.wasm(folder);
    printRow(work, inTurns({ wasm, Python: () => theirs("python", folder) }, 3), "wasm", "Python");
    const runs = inTurns({ wasm, native: () => ours.native(folder), Rust: () => theirs("rust", folder) });
    for (const side of Object.keys(ours)) printRow(work, runs, side, "Rust");
  }

  const sweep = Object.fromEntries(folders)[SWEEP];
  printTable(`${SWEEP}, in wasm`, "Work", "Seconds", "Peak memory, MB");
  for (const [way, work] of Object.entries(SWEEP_WORK)) {
    const { only } = inTurns({ only: () => inWasm(way, sweep) }, 3);
    const middle = (field) => median(only.map((each) => each[field]));
    printCells(work, figure(middle("seconds")), figure(middle("kilobytes") / 1000));
  }

  printTable("Ten times the size", "Log", "Usual", "Ten times", "Its time, as a multiple");
  for (const [work, usual] of folders)
    inNewFolder((large) => {
      writeLogs(large, tenTimes(LOGS[work]));
      for (const [side, load] of Object.entries(ours))
        printRow(
          `${work}, in ${side}`,
          inTurns({ usual: () => load(usual), large: () => load(large) }),
          "usual",
          "large",
        );
    });

  printTable("Peak memory over that of a small log", "Log", "Build", "Bytes for each scalar");
  const longer = writeLogs(newFolder(), [1, 1_000_000, 1, 0, 0]);
  for (const [work, folder] of [folders[0], ["A million steps of one scalar", longer]])
    for (const [side, load] of Object.entries(ours)) {
      const runs = inTurns({ small: () => load(small), large: () => load(folder) });
      const [before, after] = Object.values(runs).map((each) =>
        median(each.map(({ kilobytes }) => kilobytes)),
      );
      printCells(work, side, figure(((after - before) * 1024) / 1e6));
    }
}
