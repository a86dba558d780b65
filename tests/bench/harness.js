// Runs the programs that time themselves, and prints what they report.
import { execFileSync } from "node:child_process";
import { closeSync, openSync, rmSync } from "node:fs";
import { join } from "node:path";
import { built, newFolder, ROOT } from "../support/files.js";
import { ORACLE, ORACLE_ENV } from "../support/smdebug.js";

const ROUNDS = 5;

export const here = (file) => join(ROOT, "tests/bench", file);

export function measure(command, args, inputFile) {
  const input = inputFile ? openSync(inputFile) : "ignore";
  const output = execFileSync(command, args.map(String), {
    env: ORACLE_ENV,
    stdio: [input, "pipe", "inherit"],
    encoding: "utf8",
  });
  if (inputFile) closeSync(input);
  return JSON.parse(output.trim().split("\n").at(-1));
}

export const peer = (...args) => measure(ORACLE, [here("peers.py"), ...args]);
export const ours = (...args) => measure(join(ROOT, ".venv/bin/python"), [here("peers.py"), ...args]);
export const write = (...args) => measure(built("tests/bench/write"), args);

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
export const figure = (number) => String(Number(number.toPrecision(3)));

/** Runs each side once per round, so that a drift in the machine's speed touches all alike. */
export function inTurns(sides, rounds = ROUNDS) {
  execFileSync("sync"); // or what was generated is written back while they are timed
  const runs = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++)
    for (const [name, run] of Object.entries(sides)) runs[name].push(run());
  return runs;
}

export function printTable(title, ...columns) {
  console.log(`\n${title}\n\n| ${columns.join(" | ")} |\n|${" --- |".repeat(columns.length)}`);
}

export const printSpeeds = (title) =>
  printTable(title, "Work", "trialscope", "Beside", "Our speed, as a multiple");

export const printCells = (...cells) => console.log(`| ${cells.join(" | ")} |`);

function describe(name, runs) {
  const megabytes = Math.max(...runs.map(({ kilobytes }) => kilobytes)) / 1024;
  const seconds = median(runs.map((run) => run.seconds));
  const time = seconds < 1 ? `${figure(1000 * seconds)} ms` : `${figure(seconds)} s`;
  return `${name}: ${time}${megabytes > 0 ? `, ${Math.round(megabytes)} MB` : ""}`;
}

/** The multiple is the second side's time over the first's. */
export function printRow(work, runs, first, second) {
  const ratios = runs[first].map(({ seconds }, round) => runs[second][round].seconds / seconds);
  const spread =
    ratios.length > 1 ? ` (${figure(Math.min(...ratios))} to ${figure(Math.max(...ratios))})` : "";
  printCells(
    work,
    describe(first, runs[first]),
    describe(second, runs[second]),
    `${figure(median(ratios))}×${spread}`,
  );
}

export function inNewFolder(use) {
  const folder = newFolder();
  try {
    return use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
