// Fails each of the reader's allocations on TensorBoard logs and tfdbg dumps.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { DUMPS, LOGS } from "../fuzz/logs.js";
import { built } from "../support/files.js";
import { writeLog } from "../support/logs.js";
import { openInWasm as open } from "../support/readers.js";

const OF_THE_RUN = ["refresh", "steps", "timeline", "tensors", "hyperparameters", "verify", "check"];

for (const [kind, cases] of Object.entries({ log: LOGS, dump: DUMPS }))
  for (const [at, files] of cases.entries())
    test(`${kind} ${at} gives the right answer or runs out of memory, and then goes on`, async (t) => {
      const folder = writeLog(Object.fromEntries(files.map(([path, bytes]) => [path, [bytes]])));
      const names = await (await open(t, folder)).tensorNames();
      const questions = [
        ...OF_THE_RUN.map((method) => ({ method })),
        { method: "overview", statistics: ["max"] },
        ...names.flatMap((name) => [
          { method: "series", name },
          { method: "samples", name },
          { method: "histograms", name, quantiles: [0.5] },
        ]),
      ];
      const { status, stdout, stderr } = spawnSync(
        built("tests/faults/test_reader_faults"),
        [folder, ...questions.map((question) => JSON.stringify(question))],
        { encoding: "utf8" },
      );
      assert.equal(status, 0, stdout + stderr);
      t.diagnostic(/\d+ faults/.exec(stdout)[0]);
    });
