// `trialscope diff` and `check --baseline`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertMatches } from "trialscope/assert";
import { firedIn, FORMS, loss, networkAt, reportOf, trainingSteps, weight } from "../support/checks.js";
import { indexed, output, run } from "../support/cli.js";
import { range } from "../support/digest.js";
import { copyOf, newFolder, unpack } from "../support/files.js";
import { eventFile, scalars, writeLog } from "../support/logs.js";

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
  assert.match(run("diff", runOf(150), long).stdout, /^This run stops at TRAIN step 149, .* to step 199/);
});

const keeping = (isKept) =>
  steps.map((each) => ({ ...each, tensors: each.tensors.filter(({ name }) => isKept(name, each.step)) }));
const evaluated = FORMS.statistics([...steps, { step: 6, mode: "EVAL", modeStep: 0, tensors: [loss(1)] }]);

function withWorkers(...counts) {
  const folder = newFolder();
  for (const [at, count] of counts.entries())
    FORMS.statistics(steps.slice(0, count), { folder, worker: `worker_${at}`, workerCount: counts.length });
  return folder;
}

const logAt = (steps) => writeLog({ [eventFile()]: scalars("loss", steps) });

for (const [about, own, other, message, narrowings] of [
  [
    "steps",
    FORMS.statistics(steps.slice(0, 1)),
    baseline,
    /stops at TRAIN step 0, .* to step 5\./,
    [{ end_step: 1 }],
  ],
  [
    "first steps",
    FORMS.statistics(steps.slice(2)),
    baseline,
    /lacks .* at TRAIN step 0 /,
    [{ start_step: 2 }],
  ],
  [
    "tensors",
    FORMS.statistics(keeping((name) => name === "loss")),
    baseline,
    /lacks 9 tensors/,
    [{ tensor_regex: "^loss" }, { exclude_regex: "_|weight|batch" }, { collection_names: "losses" }],
  ],
  [
    "one record",
    FORMS.values(keeping((name, step) => name !== "batch" || step !== 3)),
    baseline,
    /lacks a record of batch at TRAIN step 3/,
    [{ exclude_regex: "batch" }, { end_step: 3 }],
  ],
  ["a mode", baseline, evaluated, /has no EVAL steps/, [{ mode: "TRAIN" }, { tensor_regex: "weight" }]],
  ["a worker", baseline, withWorkers(6, 6), /has 1 worker, and the baseline has 2/, [{ worker: "worker_0" }]],
  [
    "a worker's steps",
    withWorkers(6, 2),
    withWorkers(6, 6),
    /worker_1 has 2 steps/,
    [{ worker: "worker_0" }],
  ],
  ["points at one step", logAt([0, 0]), logAt([0, 0, 0]), /lacks a record of loss at step 0/, []],
  ["steps below zero", logAt([-9]), logAt([-9, -8, -7]), /stops at step -9, .* to step -7\./, []],
  [
    "a log's points",
    logAt(range(0, 3)),
    logAt(range(0, 50)),
    /stops at step 2, .* to step 49\./,
    [{ end_step: 3 }],
  ],
]) {
  test(`a run differs from a baseline if it lacks ${about}, unless that is left out`, async (t) => {
    const { status, stdout } = run("diff", own, other);
    assert.equal(status, 1);
    assert.match(stdout, message);
    const statusOf = async (folder, baseline, parameters) =>
      (await reportOf(t, folder, { rules: [{ rule: "RunDrift", ...parameters }], baseline })).status;
    assert.equal(await statusOf(own, other), 1);
    for (const parameters of narrowings)
      assert.equal(await statusOf(own, other, parameters), 0, JSON.stringify(parameters));
    assert.equal(await statusOf(other, own), 0, "a run may have more than its baseline");
  });
}

test("a choice of tensors takes in those that only the baseline has", async (t) => {
  const lacking = FORMS.statistics(keeping((name) => name !== "batch"));
  for (const choice of [{ tensor_regex: "loss|batch" }, { collection_names: "losses,inputs" }]) {
    const { results } = await reportOf(t, lacking, { rules: [{ rule: "RunDrift", ...choice }], baseline });
    assert.equal(results[0].findings[0]?.message, "This run lacks 1 tensor that the baseline has: batch.");
  }
});

test("a short run is excused only while it is followed and has not ended", async (t) => {
  const statusOf = async (dies, running) =>
    (
      await reportOf(t, FORMS.statistics(steps.slice(0, 4), { dies }), {
        rules: ["RunDrift"],
        baseline,
        running,
      })
    ).status;
  assert.deepEqual(
    [await statusOf(true, true), await statusOf(true, false), await statusOf(false, true)],
    [0, 1, 1],
  );
  await assert.rejects(assertMatches(FORMS.statistics(steps.slice(0, 4)), baseline), /stops at TRAIN step 3/);
});
