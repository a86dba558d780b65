import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { test } from "node:test";
import { built, newFolder } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";

function train(...flags) {
  const folder = newFolder();
  execFileSync(built("examples/train"), [folder, ...flags]);
  return folder;
}

test("the example learns, and stays finite", async (t) => {
  const trial = await open(t, train());
  const { cost, ...info } = await trial.info();
  assert.ok(cost.seconds > 0 && cost.seconds < cost.runSeconds && cost.steps > 1, JSON.stringify(cost));
  assert.deepEqual(info, {
    format: "smdebug",
    ended: true,
    workers: ["worker_0"],
    modes: ["TRAIN", "EVAL"],
    digest: "whole",
    attempts: 1,
    notShown: [],
    problems: [],
  });
  const collections = await trial.collections();
  for (const name of ["weights", "gradients", "activations", "losses"])
    assert.ok(collections[name].length > 0, name);
  assert.deepEqual(await trial.tensorNames({ mode: "EVAL", collection: "gradients" }), []);
  const { value: loss } = await trial.series("loss", { mode: "EVAL" });
  assert.ok(loss.at(-1) < loss[0] / 10, `${loss[0]} to ${loss.at(-1)}`);
  for (const name of await trial.tensorNames())
    assert.ok(
      (await trial.series(name)).flags.every((flags) => flags === 0),
      name,
    );
});

test("with a naive softmax it blows up to inf, and later to NaN", async (t) => {
  const trial = await open(t, train("--naive-softmax"));
  const { inf, nan } = await trial.series("log_output");
  const [firstInf, firstNan] = [inf.findIndex(Boolean), nan.findIndex(Boolean)];
  assert.ok(firstInf > 50 && firstNan > firstInf, `inf at ${firstInf}, NaN at ${firstNan}`);
  assert.equal((await trial.series("loss")).value.at(-1), NaN);
  assert.ok((await trial.series("fc1.weight")).nan.at(-1) > 0);
});

test("it will not record over an earlier run", () => {
  const { status, stderr } = spawnSync(built("examples/train"), [train("--steps", "2")], {
    encoding: "utf8",
  });
  assert.equal(status, 1);
  assert.match(stderr, /already holds a recording/);
});

test("with few values kept, those of the first bad step are among them", async (t) => {
  const trial = await open(t, train("--naive-softmax", "--values-every", "100"));
  const { tensor, step } = (await trial.check()).results[0].findings[0];
  assert.deepEqual(await trial.storedSteps(tensor), [0, 100, 200, step, step + 1, step + 2, 300]);
});
