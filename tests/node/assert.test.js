// `trialscope/assert`, and rules of one's own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertFinite, assertFires, assertHealthy, assertMatches, assertPasses } from "trialscope/assert";
import { FORMS, nanFrom, networkAt, ruinedSteps, trainingSteps } from "../support/checks.js";
import { range } from "../support/digest.js";
import { openInWasm } from "../support/readers.js";

const healthy = FORMS.statistics(trainingSteps(0, 6, networkAt));
const ruined = FORMS.statistics(ruinedSteps(6, 3, nanFrom("norm_output_0")));

const assertFails = (promise, message) => assert.rejects(promise, { name: "AssertionError", message });

test("a failure's message is the diagnosis", async () => {
  for (const assertion of [assertHealthy, assertFinite]) {
    assert.equal((await assertion(healthy)).ok, true);
    await assertFails(assertion(ruined), /norm_output_0 is the first to hold NaN.*TRAIN step 3/);
  }
});

test("assertPasses fails on a warning, and on a rule that was not evaluated", async () => {
  await assertPasses(healthy, "TensorVariance:max_threshold=100", "FirstNonFinite");
  await assertFails(assertPasses(healthy, "TensorVariance:max_threshold=0"), /has a variance of/);
  await assertFails(assertPasses(healthy, "TreeDepth"), /Not evaluated: TreeDepth/);
});

test("assertFires gives the result, or says that it did not fire", async () => {
  assert.equal((await assertFires(ruined, "FirstNonFinite")).results[0].findings[0].step, 3);
  await assertFails(assertFires(healthy, "FirstNonFinite"), /expected to fire/);
});

test("assertMatches takes open trials, and leaves them open", async (t) => {
  const [trial, baseline] = [await openInWasm(t, ruined), await openInWasm(t, healthy)];
  await assertMatches(trial, baseline, { end_step: 3 });
  await assertFails(assertMatches(trial, baseline), /norm_output_0 parts from the baseline at TRAIN step 3/);
  assert.deepEqual(await trial.steps(), await baseline.steps());
});

test("a rule of one's own passes, fires or has a reason", async (t) => {
  const trial = await openInWasm(t, healthy);
  const resultOf = async (check) => (await trial.check({ rules: [{ name: "Mine", check }] })).results[0];
  assert.equal((await resultOf(() => [])).outcome, "passed");
  assert.equal((await resultOf(() => ({ reason: "Too short." }))).reason, "Too short.");
  assert.match((await resultOf((own) => own.series("absent"))).reason, /absent/);
  const { findings, omitted } = await resultOf(() =>
    range(0, 120).map((at) => ({ message: "Odd.", step: 5 - (at % 6) })),
  );
  assert.deepEqual([findings.length, omitted], [100, 20]);
  assert.deepEqual(findings[0], {
    tensor: null,
    step: 0,
    mode: "TRAIN",
    modeStep: 0,
    worker: null,
    message: "Odd.",
  });
  await assert.rejects(
    resultOf(() => true),
    /must give a list of findings/,
  );
  await assert.rejects(
    resultOf(() => [{}]),
    /finding with no message/,
  );
  await assert.rejects(
    resultOf(() => Promise.reject(new RangeError("mine"))),
    RangeError,
  );
});
