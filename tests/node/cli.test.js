import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CLI, json, output, run } from "../support/cli.js";
import { eventsPath, expectedOf, unpack } from "../support/files.js";
import { record, scalar, vector } from "../support/writer.js";

const blowup = unpack("pytorch-blowup");

test("info", () => {
  const folder = unpack("unfinished");
  const { ended, workers, modes, steps } = expectedOf("unfinished");
  assert.deepEqual(json("info", folder), {
    format: "smdebug",
    ended,
    workers,
    modes,
    digest: "none",
    attempts: 1,
    notShown: [],
    steps,
    incompleteSteps: [3, 4],
    tensorCount: 1,
    collections: { default: 1 },
    hyperparameters: {},
    environment: {},
    problems: [],
  });
  assert.match(
    output("info", folder),
    /not ended.*\nDigest +none.*\nWorkers +worker_0, worker_1\nSteps +3, from 0 to 2\n.*\nIncomplete +2, from 3 to 4/,
  );
});

test("info tells what recording cost, after a kill too", () => {
  const steps = [0, 49, 50, 199].map((step) => ({
    step,
    tensors: [scalar("loss", 1)],
    cost: { spent: 4e8 + 2e6 * (step + 1), elapsed: 1e8 * (step + 1) + 1e9 },
  }));
  for (const dies of [false, true]) {
    const folder = record({ steps, dies });
    assert.deepEqual(json("info", folder).cost, {
      worker: "worker_0",
      seconds: 0.8,
      runSeconds: 21,
      steps: 200,
      afterStart: { seconds: 0.3, runSeconds: 15, steps: 150 },
    });
    assert.match(
      output("info", folder),
      /Recording took +3\.8% of the run \(4 ms a step\)\n +2% without the 50 steps of its start \(2 ms a step\)/,
    );
  }
});

test("tensors", () => {
  assert.deepEqual(
    json("tensors", blowup, "--collection", "weights", "--regex", "fc2", "--mode", "eval", "--step", "1"),
    [
      {
        name: "Net_fc2.weight",
        dtype: "float32",
        shape: [10, 12],
        saved: "values",
        role: null,
        module: null,
        worker: "worker_0",
        stepCount: 2,
      },
    ],
  );
  assert.match(output("tensors", blowup), /^NaiveLoss_output_0 +float32 +scalar +8 +values$/m);
});

test("series spells non-finite numbers as strings", () => {
  const folder = record({
    steps: [0.5, Infinity, -Infinity, NaN].map((loss, step) => ({ step, tensors: [scalar("loss", loss)] })),
  });
  const { step, value, mean } = json("series", folder, "loss");
  assert.deepEqual(
    { step, value, mean },
    { step: [0, 1, 2, 3], value: [0.5, "inf", "-inf", "nan"], mean: [0.5, "nan", "nan", "nan"] },
  );
  assert.equal(
    output("series", folder, "loss"),
    "step  value\n   0    0.5\n   1    inf\n   2   -inf\n   3    nan\n",
  );
  assert.deepEqual(json("series", blowup, "log_output_0", "--mode", "TRAIN").inf, [0, 72, 0, 0, 0, 0]);
});

test("series shows what was not recorded apart from NaN", () => {
  assert.match(
    output("series", unpack("pytorch-reductions"), "gradient/Net_fc1.weight"),
    /^ +0 +768 +-0\.065142 .* - +- +-$/m,
  );
});

test("value", () => {
  const tensors = [
    { name: "matrix", dtype: "float32", shape: [2, 2], data: Float32Array.of(0.1, -0, NaN, 12) },
    { name: "half", dtype: "float16", shape: [2], data: Uint16Array.of(0x3e00, 0xfc00) },
    { name: "big", dtype: "uint64", shape: [], data: BigUint64Array.of(2n ** 64n - 1n) },
    { name: "complex", dtype: "complex64", shape: [1], data: Float32Array.of(1, -2) },
    { name: "words", dtype: "string", shape: [2], data: ["a\nb", "数"] },
    vector(
      "long",
      Array.from({ length: 50_000 }, (_, i) => i),
    ),
  ];
  const folder = record({ steps: [{ step: 3, tensors }] });
  const value = (name) => ["value", folder, name, "--step", "3"];
  assert.deepEqual(json(...value("matrix")), {
    dtype: "float32",
    shape: [2, 2],
    data: [Math.fround(0.1), -0, "nan", 12],
  });
  assert.equal(output(...value("matrix")), "float32 [2, 2]\n[[0.1,   0],\n [nan,  12]]\n");
  assert.deepEqual(json(...value("half")).data, [1.5, "-inf"]);
  assert.match(output(...value("big"), "--json"), /\[18446744073709551615\]/);
  assert.match(output(...value("complex")), /\[1-2j\]/);
  assert.deepEqual(json(...value("words")).data, ["a\nb", "数"]);
  assert.match(output(...value("long")), /abridged.*\n\[ +0, +1, +2, \.\.\., 49997, 49998, 49999\]/);
  assert.deepEqual(json(...value("long")).data, [...tensors.at(-1).data]);
  assert.equal(
    execFileSync("sh", ["-c", '"$0" "$@" 2>&1 | head -c 9', CLI, ...value("long"), "--json"], {
      encoding: "utf8",
    }),
    '{"dtype":',
  );
});

test("names cannot send escapes to the terminal", () => {
  const folder = record({ steps: [{ step: 0, tensors: [scalar("red\x1b[31m\nline", 1, "c\x07")] }] });
  assert.match(output("tensors", folder), /^red\\u001b\[31m\\u000aline /m);
  assert.match(output("info", folder), /c\\u0007/);
  assert.match(run("series", folder, "red").stderr, /nearest names: red\\u001b/);
});

test("damage is a warning beside what can be read", () => {
  const folder = unpack("pytorch-blowup");
  truncateSync(join(folder, eventsPath(2)), 0);
  const { status, stdout, stderr } = run("series", folder, "Net_fc1.weight");
  assert.equal(status, 0);
  assert.match(stdout, /^ +2( +-){10} +\(unreadable\)$/m);
  assert.match(stderr, /^warning: events\/0+2\/.*cut short/);
  assert.match(output("info", folder), /1 problem:\n +events\/0+2\/.*cut short/);
});

test("bad usage and unreadable input exit with 2, and no stack trace", () => {
  const cases = [
    [[], /Usage/],
    [["serie", blowup], /Did you mean series/],
    [["info"], /missing required argument 'trial'/],
    [["value", blowup, "log_output_0"], /--step/],
    [["value", blowup, "log_output_0", "--step", "1.5"], /whole number/],
    [["series", blowup, "log_output_0", "--mode", "test"], /TRAIN, EVAL/],
    [["series", blowup, "log_out"], /nearest names: log_output_0/],
    [["tensors", blowup, "--step", "77"], /no global step 77/],
    [
      ["value", unpack("pytorch-reductions"), "gradient/Net_fc1.weight", "--step", "0"],
      /Saved: .*abs_max 0\.065142/,
    ],
    [["info", join(blowup, "absent")], /no such folder/],
    [["view", join(blowup, "events")], /Open its parent/],
  ];
  for (const [args, message] of cases) {
    const { status, stdout, stderr } = run(...args);
    assert.deepEqual({ status, stdout }, { status: 2, stdout: "" }, args.join(" "));
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /^ {4}at |^ +at .*:\d+/m);
  }
  assert.match(output("--help"), /series/);
});
