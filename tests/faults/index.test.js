// Kills `trialscope index` at every STRIDEth change that it makes, and with STRIDE=1 at each.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { CLI, output } from "../support/cli.js";
import { range, watched } from "../support/digest.js";
import { assertTrial } from "../support/expectations.js";
import { copyOf } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";
import { expectationOf, record, scalar, vector } from "../support/writer.js";

const STRIDE = Number(process.env.STRIDE ?? 3);
const MORTAL = new URL("mortal.js", import.meta.url).href;

function isKilledAt(change, folder) {
  const { signal, status } = spawnSync(
    process.execPath,
    ["--import", MORTAL, CLI, "index", folder, "--stopped"],
    {
      env: { ...process.env, KILL_AT: change },
    },
  );
  assert.ok(signal === "SIGKILL" || status === 0);
  return status !== 0;
}

async function assertValues(t, folder, steps) {
  const trial = await open(t, folder);
  const numbers = steps.map(({ step }) => step);
  assert.deepEqual(await trial.steps(), numbers);
  assert.deepEqual([...(await trial.series("loss")).value], numbers);
  for (const { step, tensors } of steps)
    assert.deepEqual((await trial.value("w", step)).data, tensors[0].data);
}

async function killThroughout(t, original, worker) {
  let kills = 0;
  for (let folder = copyOf(original); isKilledAt(kills * STRIDE, folder); folder = copyOf(original)) {
    kills++;
    await assertValues(t, folder, worker.steps);
    output("index", folder, "--stopped");
    const trial = await open(t, folder);
    await assertTrial(trial, expectationOf([worker]));
    assert.deepEqual([(await trial.info()).digest, (await trial.verify()).problems], ["whole", []]);
  }
  assert.ok(kills * STRIDE >= 10);
  t.diagnostic(`${kills} kills`);
}

const stepsOf = (start, end, keep = (tensor) => tensor) =>
  range(start, end).map((step) => ({
    step,
    tensors: [vector("w", [step / 7, 1]), keep(scalar("loss", step))],
  }));

test("while it makes a digest", async (t) => {
  const worker = { steps: stepsOf(0, 6), noDigest: true };
  await killThroughout(t, record(worker), worker);
});

test("while it merges a dead job's digest, which is the only copy of what was watched", async (t) => {
  const folder = record({ steps: stepsOf(0, 2, watched), dies: true });
  for (const start of [2, 4])
    record({ folder, steps: stepsOf(start, start + 2, watched), resume: true, dies: true });
  await killThroughout(t, folder, { steps: stepsOf(0, 6, watched), dies: true });
});
