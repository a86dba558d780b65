// The text formats and the filters. tests/integration/export has other programs read each format.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { RowFlag } from "trialscope";
import { CLI, json, output, run } from "../support/cli.js";
import { newFolder, unpack } from "../support/files.js";
import { record, scalar, vector } from "../support/writer.js";

const rowsOf = (...args) =>
  output("export", ...args, "-o", "-", "--format", "jsonl")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

const MODES = ["TRAIN", "TRAIN", "EVAL", "GLOBAL", "TRAIN"];
const MODE_STEPS = [0, 1, 0, 3, 2];
const LOSSES = [0.5, NaN, -Infinity, 2, 1];
const folder = newFolder();
const startedAt = Date.now() / 1000;
for (const worker of ["worker_0", "worker_1"]) {
  const steps = MODES.map((mode, step) => ({
    ...{ step, mode, modeStep: MODE_STEPS[step] },
    tensors: [scalar("loss", LOSSES[step], "losses"), vector("weight", [step, 0, NaN])],
  }));
  record({ folder: join(folder, "a"), worker, workerCount: 2, steps });
}
const HOSTILE = ["=1+1", "+1", "-1", "@SUM(A1)", 'a,"b"\nc'];
record({
  folder: join(folder, "=b"),
  steps: [{ step: 0, tensors: HOSTILE.map((name) => scalar(name, -1)) }],
});

test("every point of every worker, once, with its mode and its time", () => {
  const rows = rowsOf(join(folder, "a"));
  assert.equal(rows.length, 20);
  assert.ok(rows.every(({ wall_time }) => wall_time >= startedAt - 1 && wall_time <= Date.now() / 1000));
  assert.deepEqual(
    rows
      .filter(({ name, worker }) => name === "loss" && worker === "worker_1")
      .map(({ mode, step, global_step, value }) => [mode, step, global_step, value]),
    [
      ["TRAIN", 0, 0, 0.5],
      ["TRAIN", 1, 1, "nan"],
      ["TRAIN", 2, 4, 1],
      ["EVAL", 0, 2, "-inf"],
      ["GLOBAL", 3, 3, 2],
    ],
  );
  const { wall_time, ...last } = rows.at(-1);
  assert.equal(typeof wall_time, "number");
  assert.deepEqual(last, {
    ...{ run: "a", name: "weight", worker: "worker_1", mode: "GLOBAL", step: 3, global_step: 3, value: null },
    ...{
      count: 3,
      min: 0,
      max: 3,
      mean: 1.5,
      std: 1.5,
      l1: 3,
      l2: 3,
      nan: 1,
      inf: 0,
      zeros: 1,
      flags: RowFlag.nan,
    },
  });
});

test("filters by run, name, collection, worker, mode and step", () => {
  const picked = (...args) =>
    rowsOf(folder, "--run", "a", "--worker", "worker_0", ...args).map(
      (row) => `${row.name}@${row.global_step}`,
    );
  assert.deepEqual(picked("--regex", "^w", "--steps", "2:3"), ["weight@2", "weight@3"]);
  assert.deepEqual(picked("--collection", "losses", "--mode", "train", "--steps", "1:"), [
    "loss@1",
    "loss@4",
  ]);
  assert.deepEqual(picked("--steps", "3"), ["loss@3", "weight@3"]);
});

test("a name stays text in a spreadsheet, and a number stays a number", () => {
  const path = join(newFolder(), "new/all.csv");
  assert.match(output("export", folder, "-o", path), /all\.csv: 25 points of 17 series, from 2 runs\.\n$/);
  const lines = readFileSync(path, "utf8").split("\r\n");
  assert.deepEqual(
    lines.flatMap((line) => /^'=b,(.*),worker_0,GLOBAL,0,0,[\d.]+,-1,/s.exec(line)?.[1] ?? []).sort(),
    ["'=1+1", "'+1", "'-1", "'@SUM(A1)", '"a,""b""\nc"'].sort(),
  );
});

test("on a terminal, a name cannot move the cursor", () => {
  const trial = record({ steps: [{ step: 0, tensors: [scalar("a\x1b[2J\x9b", 1)] }] });
  const onTerminal = "import pty, sys; pty.spawn(sys.argv[1:])";
  const shown = execFileSync("python3", ["-c", onTerminal, CLI, "export", trial, "-o", "-"], {
    encoding: "utf8",
  });
  assert.match(shown, /^run,name,.*\s+[^,]+,a\\u001b\[2J\\u009b,/);
});

test("what smdebug did not record is null", () => {
  const [trial, name] = [unpack("pytorch-reductions"), "gradient/Net_fc1.weight"];
  const rows = rowsOf(trial, "--regex", `^${name}$`).sort((a, b) => a.global_step - b.global_step);
  assert.deepEqual(
    rows.map(({ min, zeros }) => [min, zeros]),
    json("series", trial, name).min.map((min) => [min, null]),
  );
});

test("a pipe or a link that is given as the output is written through, and stays", () => {
  const [pipe, link, file] = ["pipe.csv", "link.csv", "file"].map((name) => join(newFolder(), name));
  const script = 'mkfifo "$1"; timeout 60 "$0" export "$2" -o "$1" >/dev/null & timeout 60 cat "$1"; wait';
  const piped = execFileSync("sh", ["-c", script, CLI, pipe, folder], { encoding: "utf8" });
  writeFileSync(file, "");
  symlinkSync(file, link);
  output("export", folder, "-o", link);
  assert.deepEqual([piped, lstatSync(pipe).isFIFO()], [readFileSync(file, "utf8"), true]);
  assert.match(piped, /^run,name,/);
});

test("a refusal leaves what was there", () => {
  const out = newFolder();
  writeFileSync(join(out, "kept.csv"), "kept");
  mkdirSync(join(out, "folder.csv"));
  for (const [args, message] of [
    [["-o", join(out, "kept.csv"), "--regex", "absent"], /nothing to export/],
    [["-o", join(out, "kept.csv"), "--collection", "absent"], /no collection named/],
    [["-o", join(out, "kept.csv"), "--steps", "5:2"], /such as 100:200/],
    [["-o", join(out, "all.xlsx")], /\.csv, \.jsonl or \.parquet/],
    [["-o", join(out, "folder.csv")], /cannot be written/],
    [["-o", out, "--format", "tensorboard"], /new or empty folder/],
    [["-o", join(out, "kept.csv"), "--format", "tensorboard"], /new or empty folder/],
    [["-o", "-", "--regex", "absent"], /nothing to export/],
  ]) {
    const { status, stdout, stderr } = run("export", folder, ...args);
    assert.deepEqual([status, stdout], [2, ""]);
    assert.match(stderr, message);
  }
  assert.deepEqual(readdirSync(out).sort(), ["folder.csv", "kept.csv"]);
  assert.equal(readFileSync(join(out, "kept.csv"), "utf8"), "kept");
});
