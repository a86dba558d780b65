// The commands, given TensorBoard logs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { json, output } from "../support/cli.js";
import { newFolder } from "../support/files.js";
import { buckets, eventFile, pointsOf, scalar, sized, summary, tensor, writeLog } from "../support/logs.js";
import { openInWasm as open } from "../support/readers.js";

const BUCKETS = [
  [-1, 0, 3],
  [0, 2, 5],
];
const folder = writeLog({
  [`train/${eventFile()}`]: [
    scalar("loss", 0, 3, 100),
    scalar("loss", 1, 2, 200),
    scalar("batch", 1, 9, 7),
    summary("w", 1, buckets(BUCKETS)),
  ],
  [`validation/${eventFile()}`]: [
    scalar("loss", 1, 4, 300),
    summary("notes", 1, tensor(7, [], sized(8, "words"), "text")),
  ],
  [eventFile()]: [scalar("loss", 1, 6, 400)],
  [`other/${eventFile()}`]: [scalar("loss", 0, 8)],
  "train/secret.txt": [Buffer.from("x")],
  "checkpoint-1/model.pt": [Buffer.from("x")],
});
const top = ["--run", json("info", folder).runs[0].run];

test("info speaks of no end and no digest, and one event file is a log", () => {
  assert.doesNotMatch(output("info", folder, ...top), /ended|Digest|Collections/);
  assert.deepEqual(json("series", join(folder, "train", eventFile()), "loss").value, [3, 2]);
});

test("series names the mode of each row that shares a step", () => {
  assert.equal(
    output("series", folder, "loss", ...top).replace(/\s+/g, " "),
    "step mode value 0 TRAIN 3 1 TRAIN 2 1 EVAL 4 1 GLOBAL 6 ",
  );
});

test("export gives each point its own time and mode, and no row to text", () => {
  const lines = output("export", folder, ...top, "-o", "-", "--regex", "loss|batch|notes")
    .trim()
    .split("\r\n");
  assert.deepEqual(
    lines.slice(1).map((line) =>
      line
        .split(",")
        .filter((_, at) => [1, 3, 4, 6, 7].includes(at))
        .join(" "),
    ),
    [
      "batch TRAIN 1 7 9",
      "loss TRAIN 0 100 3",
      "loss TRAIN 1 200 2",
      "loss EVAL 1 300 4",
      "loss GLOBAL 1 400 6",
    ],
  );
});

test("a log that is exported as a log reads the same", async (t) => {
  const copy = newFolder();
  output("export", folder, ...top, "-o", copy, "--format", "tensorboard");
  const trial = await open(t, copy);
  assert.deepEqual(await pointsOf(trial, "loss", { mode: "EVAL" }), [[1, 4]]);
  const { lower, upper, count } = await trial.histograms("w");
  assert.deepEqual(
    Array.from(count, (each, bin) => [lower[bin], upper[bin], each]),
    BUCKETS,
  );
});

test("a zip has the run's event files, and nothing else that lies there", () => {
  const path = join(newFolder(), "run.zip");
  output("pack", folder, ...top, "-o", path);
  const names = execFileSync(
    "python3",
    ["-c", "import sys, zipfile; print(*zipfile.ZipFile(sys.argv[1]).namelist())", path],
    { encoding: "utf8" },
  );
  assert.deepEqual(
    names.trim().split(" "),
    ["", "train/", "validation/"].map((inside) => `${top[1]}/${inside}${eventFile()}`),
  );
  assert.deepEqual(json("series", path, "loss", "--mode", "eval").value, [4]);
});
