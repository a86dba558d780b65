// FirstNonFinite: separate events, the fatal one first; and steps that were not recorded in full.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openTrial } from "trialscope";
import {
  activation,
  firedIn,
  FORMS,
  gradient,
  input,
  logged,
  loss,
  nanFrom,
  networkAt,
  noise,
  reportOf,
  spread,
  trainingSteps,
  weight,
} from "../support/checks.js";
import { assertOrigin, diagnose } from "../support/diagnosis.js";
import { range } from "../support/digest.js";
import { newFolder } from "../support/files.js";
import { memorySource } from "../support/memory-source.js";
import { vector } from "../support/writer.js";

const MASK = { attention_output_0: -Infinity };
const RUINED = nanFrom("fc1.weight");
const BACKWARD = nanFrom("gradient/fc2.weight");

/** A pass that went wrong there, in a step whose update came from a sound batch. */
const droppedFrom = (name) =>
  Object.fromEntries(Object.entries(nanFrom(name)).filter(([each]) => !each.startsWith("gradient/")));

/** Steps with these faults, by step, whose weights are NaN after the step `fatal`. */
const stepsWith = (count, faults, fatal = Infinity, always = {}) =>
  trainingSteps(0, count, (step) =>
    networkAt(step, { ...always, ...(step > fatal ? RUINED : faults[step]) }),
  );

const changed = (steps, change) =>
  steps.map((each) => ({ ...each, tensors: change(each.tensors, each.step) }));
const keeping = (steps, isKept) =>
  changed(steps, (all, step) => all.filter(({ name }) => isKept(name, step)));

/** Makes these global steps EVAL steps, which have only a forward pass. */
function evaluating(steps, isEvaluation) {
  const counts = { TRAIN: 0, EVAL: 0 };
  return keeping(steps, (name, step) => !isEvaluation(step) || !name.endsWith(".weight")).map((each) => {
    const mode = isEvaluation(each.step) ? "EVAL" : "TRAIN";
    return { ...each, mode, modeStep: counts[mode]++ };
  });
}

const eventsIn = ({ findings }) => findings.map(({ tensor, step, recovered }) => [tensor, step, recovered]);

for (const [form, recorded] of Object.entries(FORMS)) {
  test(`a dropped batch does not hide a fatal NaN, however near: ${form}`, async (t) => {
    for (const [at, tensor] of [
      [3, "gradient/fc2.weight"],
      [17, "gradient/fc2.weight"],
      [19, "gradient/fc2.weight"],
      [19, "norm_output_0"],
      [19, "batch"],
      [19, "loss"],
    ]) {
      const steps = stepsWith(23, { [at]: droppedFrom("batch"), 20: nanFrom(tensor) }, 20);
      const found = await diagnose(t, recorded(steps));
      assert.deepEqual(eventsIn(found), [
        [tensor, 20, false],
        ["batch", at, true],
      ]);
      assert.match(found.findings[1].details.at(-1), /^The run recovered: /);
      assert.doesNotMatch(
        found.story,
        /by design|may have begun earlier|last clean step is TRAIN step (?!19)/,
      );
      assert.equal(/data pipeline/.test(found.advice), tensor === "batch");
    }
  });

  test(`nor does one whose step has no gradients: ${form}`, async (t) => {
    const steps = stepsWith(7, { 3: nanFrom("batch"), 4: nanFrom("norm_output_0") }, 4);
    const found = await diagnose(
      t,
      recorded(keeping(steps, (name, step) => step !== 3 || !/^grad/.test(name))),
    );
    assert.deepEqual(eventsIn(found), [
      ["norm_output_0", 4, false],
      ["batch", 3, true],
    ]);
    assert.match(found.story, /recovered: the weights were finite at TRAIN step 4/);
  });

  test(`what a faulty step held is not taken for usual, though a mask still is: ${form}`, async (t) => {
    const faults = Object.fromEntries([2, 9, 18, 31].map((step) => [step, droppedFrom("norm_output_0")]));
    const found = await diagnose(
      t,
      recorded(stepsWith(34, { ...faults, 32: nanFrom("norm_output_0") }, 32, MASK)),
    );
    assertOrigin(found, "norm_output_0", 32, /by design: attention_output_0\./, /9 more tensors/);
    assert.deepEqual(
      eventsIn(found).slice(1),
      [2, 9, 18, 31].map((step) => ["norm_output_0", step, true]),
    );
  });

  test(`a NaN in evaluation alone is an event of its own: ${form}`, async (t) => {
    const faults = { 3: nanFrom("norm_output_0"), 7: nanFrom("norm_output_0"), 9: BACKWARD };
    const found = await diagnose(t, recorded(evaluating(stepsWith(12, faults, 9), (step) => step % 4 === 3)));
    assert.deepEqual(eventsIn(found), [
      ["gradient/fc2.weight", 9, false],
      ["norm_output_0", 3, false],
    ]);
    assert.match(
      found.story,
      /2 recorded steps, up to EVAL step 1\.\nIt was not seen finite again, but training went on/,
    );
    const once = await diagnose(
      t,
      recorded(evaluating(stepsWith(12, faults, 9), (step) => step === 3 || step === 7)),
      {
        start_step: 4,
      },
    );
    assert.deepEqual(eventsIn(once)[1], ["norm_output_0", 7, true]);
  });

  test(`a validation loss that is always NaN hides no bad batch: ${form}`, async (t) => {
    const steps = stepsWith(12, { 1: nanFrom("batch"), 5: nanFrom("batch") });
    const withMean = changed(steps, (all, step) => (step % 4 === 2 ? [...all, loss(NaN, "val_loss")] : all));
    assert.deepEqual(eventsIn(await diagnose(t, recorded(evaluating(withMean, (step) => step % 4 < 3)))), [
      ["batch", 1, true],
      ["val_loss", 2, false],
      ["batch", 5, true],
    ]);
  });

  test(`an evaluation of spoiled weights is no event: ${form}`, async (t) => {
    const found = await diagnose(t, recorded(evaluating(stepsWith(8, {}, 4), (step) => step === 5)));
    assert.deepEqual(eventsIn(found), [["fc1.weight", 6, false]]);
  });

  test(`weights that were spoiled and restored come before a dropped batch: ${form}`, async (t) => {
    const faults = {
      1: droppedFrom("batch"),
      4: droppedFrom("batch"),
      5: nanFrom("loss"),
      6: RUINED,
      7: RUINED,
    };
    const found = await diagnose(t, recorded(stepsWith(10, faults)));
    assert.deepEqual(eventsIn(found), [
      ["loss", 5, true],
      ["batch", 1, true],
      ["batch", 4, true],
    ]);
    assert.match(
      found.story,
      /had reached the weights\.\nThe run recovered: loss was finite again at TRAIN step 8/,
    );
  });

  test(`a figure that is always NaN is not blamed for the weights: ${form}`, async (t) => {
    const steps = changed(stepsWith(8, { 5: BACKWARD }, 5), (all) =>
      all.toSpliced(8, 0, loss(NaN, "aux_loss")),
    );
    assert.deepEqual(eventsIn(await diagnose(t, recorded(steps))), [
      ["gradient/fc2.weight", 5, false],
      ["aux_loss", 0, false],
    ]);
  });

  test(`under a loss scaler, the fatal event is the one that lasts: ${form}`, async (t) => {
    const overflow = Object.fromEntries(range(6, 12).map((step) => [step, nanFrom("norm_output_0")]));
    const steps = stepsWith(12, { 0: BACKWARD, 2: nanFrom("batch"), 5: BACKWARD, ...overflow });
    const found = await diagnose(t, recorded(changed(steps, (all) => [...all, logged("loss_scale", 1024)])));
    assert.deepEqual(eventsIn(found), [
      ["norm_output_0", 6, false],
      ["batch", 2, true],
    ]);
  });

  test(`one worker's dropped batch does not hide another's fatal NaN: ${form}`, async (t) => {
    const folder = newFolder();
    const faults = [{ 1: droppedFrom("batch"), 4: BACKWARD }, { 4: nanFrom("norm_output_0") }];
    for (const [at, each] of faults.entries())
      recorded(stepsWith(7, each, 4), { folder, worker: `worker_${at}`, workerCount: 2 });
    const found = await diagnose(t, folder);
    assert.deepEqual(
      found.findings.map(({ tensor, step, worker }) => [tensor, step, worker]),
      [
        ["norm_output_0", 4, "worker_1"],
        ["batch", 1, "worker_0"],
      ],
    );
    assert.match(found.story, /also in 1 other worker/);
  });

  test(`a dropped/ tensor is a harmless event, even in the fatal step: ${form}`, async (t) => {
    const dropped = { ...vector("dropped/batch_input_0", [NaN, 1], "dropped"), role: "dropped" };
    const withDropped = (steps) => changed(steps, (all, step) => (step === 4 ? [dropped, ...all] : all));
    const found = await diagnose(t, recorded(withDropped(stepsWith(7, { 4: nanFrom("loss") }, 4))));
    assert.deepEqual(eventsIn(found), [
      ["loss", 4, false],
      [dropped.name, 4, true],
    ]);
    const alone = await reportOf(t, recorded(withDropped(stepsWith(7, {}))));
    assert.deepEqual(eventsIn(alone.results[0]), [[dropped.name, 4, true]]);
    assert.deepEqual(firedIn(alone), ["FirstNonFinite"]);
  });

  test(`a tensor that first comes at the failing step keeps its place in the order: ${form}`, async (t) => {
    const late = (value) => activation("cell_output_280", [value, 1]);
    const withLate = (steps, value) =>
      changed(steps, (all, step) => (step === 3 ? all.toSpliced(4, 0, late(value)) : all));
    const found = await diagnose(
      t,
      recorded(withLate(stepsWith(5, { 3: nanFrom("attention_output_0") }, 3), NaN)),
    );
    assertOrigin(found, "cell_output_280", 3, /before it, fc1_output_0, was finite/);
    // It is not the model's output, and does not stand in for it.
    assert.equal((await diagnose(t, recorded(withLate(stepsWith(5, {}), Infinity)))).outcome, "passed");
    assertOrigin(
      await diagnose(t, recorded(withLate(stepsWith(5, { 3: { fc2_output_0: NaN } }), 1))),
      "fc2_output_0",
      3,
    );
  });

  test(`a loss that is all that its step recorded is only the first recorded: ${form}`, async (t) => {
    const steps = stepsWith(25, { 6: nanFrom("batch"), 13: nanFrom("batch") }, 13);
    const found = await diagnose(
      t,
      recorded(keeping(steps, (name, step) => name === "loss" || step % 10 === 0)),
    );
    assert.deepEqual(eventsIn(found), [
      ["loss", 13, false],
      ["loss", 6, true],
    ]);
    assert.equal(found.message, "loss is the first recorded tensor to hold NaN, at TRAIN step 13.");
    assert.match(found.story, /not recorded at that step: the weights, the batch and the layers' outputs\./);
    assert.match(found.story, /It was last finite at TRAIN step 12\./);
    assert.match(found.advice, /^Run it again with every tensor recorded/);
  });

  test(`an update is blamed only if its gradient was seen to be finite: ${form}`, async (t) => {
    const steps = stepsWith(25, {}, 13);
    assertOrigin(await diagnose(t, recorded(steps)), "fc1.weight", 14, /an update or a load put it there/);
    for (const isKept of [(_, step) => step % 10 === 0, (name) => !name.startsWith("gradient/")]) {
      const found = await diagnose(
        t,
        recorded(keeping(steps, isKept).filter(({ tensors }) => tensors.length)),
      );
      assert.match(found.message, /^fc1\.weight is the first recorded tensor/);
      assert.doesNotMatch(found.story, /update/);
    }
  });
}

test("with no sound step before an event, later ones show what is a mask", async (t) => {
  const steps = stepsWith(40, { 0: droppedFrom("norm_output_0") }, Infinity, MASK);
  assertOrigin(await diagnose(t, FORMS.statistics(steps)), "norm_output_0", 0);
});

test("the heuristics stop at a fatal event, and not at a harmless one", async (t) => {
  const spiked = (faults, fatal) =>
    FORMS.statistics(stepsWith(200, { 170: { loss: 50 }, 171: { loss: 50 }, ...faults }, fatal));
  assert.ok(firedIn(await reportOf(t, spiked({ 5: droppedFrom("batch") }))).includes("LossSpike"));
  const restored = { 150: nanFrom("loss"), 151: RUINED };
  assert.ok(firedIn(await reportOf(t, spiked(restored))).includes("LossSpike"));
  assert.deepEqual(firedIn(await reportOf(t, spiked({ 150: nanFrom("loss") }, 150))), ["FirstNonFinite"]);
});

test("hundreds of harmless events cost no more than the few that are told, and the fatal one is first", async () => {
  const readsWith = async (count) => {
    const faults = Object.fromEntries(range(1, count).map((at) => [5 * at, droppedFrom("batch")]));
    const source = memorySource(FORMS.statistics(stepsWith(2200, { ...faults, 2101: BACKWARD }, 2101)));
    const [result] = (await (await openTrial(source)).check({ rules: ["FirstNonFinite"] })).results;
    assert.deepEqual(eventsIn(result), [
      ["gradient/fc2.weight", 2101, false],
      ...range(1, 21).map((at) => ["batch", 5 * at, true]),
    ]);
    assert.match(result.notes[0], /more separate events than are listed, none of them fatal/);
    return source.reads.length;
  };
  const [few, many] = [await readsWith(25), await readsWith(421)];
  assert.ok(many < 1.5 * few, `${many} reads, against ${few}`);
});

/** A step as `watch` names it, with NaN from the second layer on at step 2. */
function watchedAt(step) {
  const of = (module, tensor) => ({ ...tensor, module });
  const late = step === 2 ? [NaN, 1] : spread(1, step);
  return [
    ...["fc1", "fc2", "fc3"].map((name) => of(name, weight(`Net_${name}.weight`, spread(1, step)))),
    of("Net", input("Net_input_0", [0, 1])),
    of("fc1", activation("fc1_output_0", spread(1, step))),
    ...["fc2", "fc3", "Net"].map((name) => of(name, activation(`${name}_output_0`, late))),
    loss(late[0]),
    of("fc1", gradient("Net_fc1.weight", late)),
  ];
}

test("with layers left out, it says which, and gives no advice on an operation", async (t) => {
  const without = (pattern) =>
    diagnose(t, FORMS.statistics(keeping(trainingSteps(0, 3, watchedAt), (name) => !pattern.test(name))));
  assertOrigin(await without(/^$/), "fc2_output_0", 2, /is the first to hold/, /Look there/);
  for (const [pattern, tensor, lacking] of [
    [/^fc/, "Net_output_0", "the layers' outputs"],
    [/^fc[23]/, "Net_output_0", "most layers' outputs"],
    [/_output_/, "loss", "the layers' outputs"],
    [/^(fc3|fc2|Net)_output/, "loss", "most layers' outputs"],
    [/^Net_fc/, "fc2_output_0", "the weights"],
    [/_output_|loss/, "gradient/Net_fc1.weight", "the layers' outputs and the loss"],
  ]) {
    const found = await without(pattern);
    assertOrigin(found, tensor, 2, /is the first recorded tensor/, new RegExp(`at that step: ${lacking}\\.`));
    assert.match(found.advice, /^Run it again/);
    assert.doesNotMatch(found.story, /in the (forward|backward) pass|forward pass was finite/);
  }
});

test("a module's input is not taken for the batch", async (t) => {
  const steps = changed(trainingSteps(0, 3, watchedAt), (all, step) => [
    ...all.slice(0, 3),
    ...(step === 2 ? [{ ...input("fc3_input_0", [NaN]), module: "fc3" }] : []),
    all[6],
  ]);
  const found = await diagnose(t, FORMS.statistics(steps));
  assertOrigin(found, "fc3_input_0", 2, /is the first recorded tensor/);
  assert.doesNotMatch(found.story, /batch itself|data pipeline/);
});

test("seeded runs with events at random steps have each one found, and the fatal one first", async () => {
  const forward = ["batch", "fc1_output_0", "norm_output_0", "fc2_output_0", "loss"];
  for (const seed of range(0, Number(process.env.SEEDS ?? 12))) {
    let draws = 100 * seed;
    const below = (end) => Math.floor(((noise(++draws) + 1) * 1e6) % end);
    const count = 20 + below(seed % 4 ? 60 : 1200);
    const isEvaluation = (step) => seed % 2 === 1 && step % 7 === 5;
    const late = count - 2 - below(12);
    const fatal = seed % 3 === 0 ? Infinity : late - isEvaluation(late);
    const origin = [...forward, "gradient/fc2.weight"][below(6)];
    // Two of one mode that followed each other would be one event.
    const harmless = [...new Set([fatal - 1, ...range(0, 6).map(() => 1 + below(count))])]
      .filter((step) => step < Math.min(fatal, count))
      .sort((a, b) => b - a)
      .filter((step, at, all) => at === 0 || all[at - 1] - step > 7)
      .reverse()
      .map((step) => [forward[below(5)], step]);
    const faults = Object.fromEntries(harmless.map(([name, step]) => [step, droppedFrom(name)]));
    const steps = stepsWith(count, { ...faults, [fatal]: nanFrom(origin) }, fatal, below(2) ? MASK : {});
    const trial = await openTrial(memorySource(FORMS.statistics(evaluating(steps, isEvaluation))));
    const [result] = (await trial.check({ rules: ["FirstNonFinite"] })).results;
    assert.deepEqual(
      result.findings.map(({ tensor, step }) => [tensor, step]),
      [...(fatal < count ? [[origin, fatal]] : []), ...harmless],
      `seed ${seed}`,
    );
  }
});

test("a gradient that was written before a NaN loss is not its origin", async (t) => {
  const steps = changed(trainingSteps(0, 3, watchedAt), (all) => [
    ...all.slice(0, 3),
    all.at(-1),
    all.at(-2),
  ]);
  assertOrigin(await diagnose(t, FORMS.statistics(steps)), "loss", 2, /is the first recorded tensor/);
});
