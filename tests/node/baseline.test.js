// `trialscope diff` and `check --baseline`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { firedIn, FORMS, loss, networkAt, reportOf, trainingSteps, weight } from "../support/checks.js";
import { indexed, output, run } from "../support/cli.js";
import { range } from "../support/digest.js";
import { copyOf, unpack } from "../support/files.js";

const steps = trainingSteps(0, 6, networkAt);
const baseline = FORMS.statistics(steps);

/** From step 4 on, two tensors are a thousandth larger. */
const drifted = FORMS.values(
  steps.map((each) => ({
    ...each,
    tensors: each.tensors.map((tensor) =>
      each.step >= 4 && ["norm_output_0", "loss"].includes(tensor.name)
        ? { ...tensor, data: tensor.data.map((number) => number * 1.001) }
        : tensor,
    ),
  })),
);

test("a run agrees with itself, however it was recorded", () => {
  for (const recorded of Object.values(FORMS))
    assert.equal(
      output("diff", recorded(steps), baseline),
      "The runs agree in all 60 records that both have, up to TRAIN step 5.\n",
    );
});

test("diff names the first step and tensor that differ", () => {
  const { status, stdout } = run("diff", drifted, baseline);
  assert.equal(status, 1);
  assert.match(stdout, /^norm_output_0 parts from the baseline at TRAIN step 4: .*\n.*1 more tensor\./);
  const [finding] = JSON.parse(run("diff", drifted, baseline, "--json").stdout).results[0].findings;
  assert.deepEqual([finding.tensor, finding.step], ["norm_output_0", 4]);
});

test("diff takes tolerances and patterns", () => {
  for (const [status, ...args] of [
    [0, "--rtol", "0.01"],
    [1, "--rtol", "1e-4"],
    [0, "--atol", "0.1"],
    [0, "--exclude", "norm|loss"],
    [0, "--regex", "weight"],
    [2, "--regex", "weight,loss"],
    [2, "--rtol", "tight"],
  ])
    assert.equal(run("diff", drifted, baseline, ...args).status, status, args.join(" "));
});

test("the digest alone will do for a baseline", () => {
  const whole = indexed(unpack("pytorch-ddp"));
  const digestOnly = copyOf(whole, (path) => !/\/(events|index)$/.test(path));
  assert.match(output("diff", unpack("pytorch-ddp"), digestOnly), /^The runs agree in all \d+ records/);
});

test("runs with nothing in common get no verdict", () => {
  const renamed = FORMS.statistics(trainingSteps(0, 6, () => [loss(1, "other_loss")]));
  for (const other of [renamed, FORMS.statistics(trainingSteps(10, 12, networkAt))]) {
    const { status, stderr } = run("diff", other, baseline);
    assert.equal(status, 2);
    assert.match(stderr, /no tensor in common/);
    assert.equal(run("check", other, "--baseline", baseline).status, 2);
  }
});

test("a baseline that has lost a segment gives no pass", async (t) => {
  const whole = FORMS.statistics(
    trainingSteps(0, 1100, (step) => [loss(step)]),
    { dies: true },
  );
  const damaged = copyOf(whole, (path) => !path.endsWith(".segment"));
  const { status, results } = await reportOf(t, whole, { rules: ["RunDrift"], baseline: damaged });
  assert.equal(status, 2);
  assert.match(results[0].reason, /baseline has lost steps/);
});

test("a baseline is compared with unless another rule takes it", async (t) => {
  for (const [options, fired] of [
    [{}, ["RunDrift"]],
    [{ config: { rules: { SimilarAcrossRuns: false } } }, ["RunDrift"]],
    [{ rules: [{ rule: "SimilarAcrossRuns", other_trials: baseline }] }, ["RunDrift"]],
    [{ rules: ["SimilarAcrossRuns"] }, []],
  ])
    assert.deepEqual(firedIn(await reportOf(t, drifted, { baseline, ...options })), fired);
});

test("a baseline that is read in several stretches is compared to its end", () => {
  // A stretch has 2^18 rows, counting every tensor at every step.
  const many = range(0, 3000).map((at) => weight(`w${at}`, at));
  const runOf = (count, odd) =>
    FORMS.statistics(trainingSteps(0, count, (step) => [loss(step === odd ? 2 : 1), ...(step ? [] : many)]));
  const long = runOf(200);
  assert.match(
    output("diff", long, long),
    /agree in all 3,?200 records that both have, up to TRAIN step 199/,
  );
  assert.match(run("diff", runOf(200, 190), long).stdout, /^loss parts from the baseline at TRAIN step 190/);
  assert.match(output("diff", runOf(20), long), /agree in all 3,?020 records/);
});
