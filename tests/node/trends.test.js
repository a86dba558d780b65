// The rules on the loss's trend and on spikes: short runs, the names of losses, annealing and unfreezing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openTrial } from "trialscope";
import {
  activation,
  falling,
  firedIn,
  FORMS,
  gradient,
  logged,
  loss,
  noise,
  reportOf,
  resultIn,
  spread,
  trainingSteps,
} from "../support/checks.js";
import { run } from "../support/cli.js";
import { range } from "../support/digest.js";
import { FAULTY, HEALTHY, logOf, seededCurve } from "../support/loss-curves.js";

const TREND_RULES = ["Divergence", "LossNotDecreasing"];
const FALLS = [2.3, 1.2, 0.7, 0.45, 0.3, 0.22, 0.18, 0.15, 0.14, 0.13];
const LEAPS = [...FALLS.slice(0, 7), 1e4, 1e4, 1e4];

const line = (from, to, count) => range(0, count).map((at) => from + ((to - from) * at) / (count - 1));
const outcomesOf = (report) => TREND_RULES.map((rule) => resultIn(report, rule).outcome);
const messageOf = (report, rule) => resultIn(report, rule).findings[0]?.message;

async function checkLog(curves, options) {
  const trial = await openTrial(logOf(curves));
  return trial.check(options).finally(() => trial.close());
}

for (const [shapes, isFaulty] of [
  [FAULTY, true],
  [HEALTHY, false],
]) {
  for (const [name, shape] of Object.entries(shapes)) {
    test(`a loss of any length ${isFaulty ? "warns" : "is let be"}: ${name}`, async (t) => {
      const wrong = [];
      for (const length of [5, 10, 30, 100])
        for (const seed of [1, 2]) {
          const curves = seededCurve(shape, length, length + seed);
          const report = await (length === 10 && seed === 1 ? reportOf(t, logOf(curves)) : checkLog(curves));
          if (firedIn(report).length > 0 !== isFaulty) wrong.push({ length, seed, fired: firedIn(report) });
        }
      // The noisiest shapes go wrong a few times in a hundred: see tests/zoo/curves.js.
      assert.ok(wrong.length <= (/never moves|stalls|noisy fine/.test(name) ? 1 : 0), JSON.stringify(wrong));
    });
  }
}

test("a leap is placed at its step, however late it comes", async () => {
  for (const [length, step] of [
    [2, 1],
    [5, 1],
    [5, 4],
    [30, 15],
    [30, 29],
    [1000, 995],
  ]) {
    const report = await checkLog({ loss: range(0, length).map((at) => (at < step ? 0.13 : 1e4)) });
    assert.equal(resultIn(report, "Divergence").findings[0]?.step, step, `${step} of ${length}`);
  }
});

test("a vast start excuses no leap, and a bounce near zero is none", async () => {
  for (const start of [1e5, 1e9]) {
    const descent = range(0, 20).map((at) => Math.max(start / 10 ** at, 0.13));
    const report = await checkLog({ loss: [start, ...descent, ...line(1e4, 1e4, 10)] });
    assert.equal(resultIn(report, "Divergence").findings[0]?.step, 21);
  }
  assert.deepEqual(firedIn(await checkLog({ loss: [...FALLS, ...line(1e-8, 1e-8, 10), 1e-4, 1e-4] })), []);
});

test("a validation loss that ends vast has diverged, though training has not", async () => {
  const tensorOf = async (numbers) =>
    resultIn(await checkLog({ loss: FALLS, val_loss: numbers }), "Divergence").findings[0]?.tensor;
  assert.equal(await tensorOf(FALLS.with(9, 1e4)), "val_loss");
  assert.equal(await tensorOf(FALLS.with(2, 1e4)), undefined);
  assert.equal(await tensorOf(line(0.5, 20, 10)), undefined);
});

test("a run that was killed is judged as it stands, and one that is followed is given time", async (t) => {
  const steps = trainingSteps(0, LEAPS.length, (step) => [loss(LEAPS[step])]);
  const killed = FORMS.statistics([...steps, { step: 10, mode: "TRAIN", tensors: [] }], { dies: true });
  assert.ok(firedIn(await reportOf(t, killed)).includes("Divergence"));
  const rules = TREND_RULES;
  assert.deepEqual(firedIn(await reportOf(t, killed, { rules, running: true })), []);
  const later = [...LEAPS, ...Array(20).fill(1e4)];
  assert.ok(firedIn(await checkLog({ loss: later }, { rules, running: true })).includes("Divergence"));
});

test("losses are known by the names that libraries and scripts give them", async () => {
  const once = [...Array(9).fill(null), 1];
  for (const [names, others] of [
    [["train_loss_epoch"], { train_loss_step: once }],
    [["train/loss"], { "train/train_loss": once }],
    [["eval/loss"], { "train/train_loss": once }],
    [["train/box_loss", "train/cls_loss", "train/dfl_loss"], {}],
    [["total_loss"], { loss_cls: line(1, 1, 10) }],
    [["Losses/Total"], { "Losses/KL": line(1, 30, 10) }],
    [["Training loss (epoch)"], { "Test loss": FALLS }],
    [["TrainLoss"], { ValLoss: FALLS }],
    [["val_loss"], {}],
    [["train/rmse"], {}],
    [["kl_loss"], {}],
    [["aux_loss"], { loss_weight: line(1, 1, 10) }],
  ]) {
    const judge = (numbers) =>
      checkLog({ ...others, ...Object.fromEntries(names.map((name) => [name, numbers])) });
    assert.deepEqual(outcomesOf(await judge(FALLS)), ["passed", "passed"], names[0]);
    assert.equal(resultIn(await judge(LEAPS), "Divergence").findings[0]?.tensor, names[0]);
    assert.deepEqual(outcomesOf(await judge(line(0.9, 0.9, 10))), ["passed", "fired"], names[0]);
  }
});

test("one term need not fall if another does", async () => {
  const report = await checkLog({ obj_loss: line(0.09, 0.1, 10), box_loss: FALLS, cls_loss: line(0, 0, 10) });
  assert.deepEqual(outcomesOf(report), ["passed", "passed"]);
});

test("a game's loss may rise, but not run away", async (t) => {
  const rises = line(0.5, 40, 10);
  for (const curves of [
    { errD: FALLS, errG: rises },
    { loss: rises, episode_reward: rises },
  ])
    assert.deepEqual(outcomesOf(await checkLog(curves)), ["passed", "not_evaluated"]);
  const watched = trainingSteps(0, 10, (step) => [loss(rises[step]), logged("reward", step, "metric")]);
  assert.deepEqual(firedIn(await reportOf(t, FORMS.statistics(watched))), []);
  assert.deepEqual(firedIn(await checkLog({ d_loss: FALLS, g_loss: LEAPS })), ["Divergence"]);
});

test("a loss at chance has not fallen", async (t) => {
  for (const [curves, classes] of [
    [{ loss: line(2.36, 2.32, 30) }, 10],
    [{ loss: line(0.71, 0.694, 5) }, 2],
    [{ loss: line(4.7, 4.61, 10) }, 100],
    [{ loss: line(1.99, 1.955, 10) }, 7],
    [{ loss: [3, ...line(2.31, 2.303, 9)] }, 10],
    [{ loss: [3.6, ...line(2.31, 2.303, 29)] }, 10],
    [{ loss: line(2.36, 2.32, 30), top3_acc: line(0.3, 0.3, 30) }, 10],
    [{ loss: line(4.7, 4.61, 30), accuracy: line(0.9, 1, 30) }, 100],
    [{ loss: line(7.1, 6.91, 30), acc1: line(0.1, 0.12, 30) }, 1000],
    [{ loss: [9, ...line(3.62, 3.612, 9)], accuracy: line(2.6, 2.8, 10) }, 37],
  ]) {
    const [finding] = resultIn(await checkLog(curves), "LossNotDecreasing").findings;
    assert.match(finding?.details[0], new RegExp(`among ${classes} classes`));
  }
  const outputs = (step) => ({ ...activation("head_output_0", spread(1, step, 2 * 37)), shape: [2, 37] });
  const steps = trainingSteps(0, 30, (step) => [outputs(step), loss(step ? 3.612 : 9)]);
  assert.match(messageOf(await reportOf(t, FORMS.statistics(steps)), "LossNotDecreasing"), /below chance/);
});

test("a loss that is only passing chance, or is near it by accident, has fallen", async (t) => {
  for (const curves of [
    { loss: line(3.5, 2.2, 10) },
    { loss: line(2.9, 2.82, 30) },
    { loss: line(2.3, 2.2, 30) },
    { loss: range(0, 200).map((at) => 2.3 + 0.6 * Math.exp(-at / 40)) },
    { loss: [9, ...line(5.5, 5.5, 29)], accuracy: line(0.3, 0.4, 30) },
    { loss: [10, 4, 2.6, ...line(2.31, 2.3, 7)] },
    { loss: line(2.36, 2.32, 30), accuracy: line(0.44, 0.46, 30) },
  ])
    assert.deepEqual(outcomesOf(await checkLog(curves)), ["passed", "passed"], String(curves.loss[0]));
  for (const width of [10, 64]) {
    const outputs = (step) => ({
      ...activation("head_output_0", spread(1, step, 2 * width)),
      shape: [2, width],
    });
    const steps = trainingSteps(0, 60, (step) => [outputs(step), loss(2.3 - step / 600)]);
    assert.deepEqual(outcomesOf(await reportOf(t, FORMS.statistics(steps))), ["passed", "passed"]);
  }
});

test("a slight fall that has stopped is a stall, unless diff_percent allows it", async () => {
  const curves = { loss: [1.02, 1.005, ...line(1, 1, 8)] };
  assert.match(messageOf(await checkLog(curves), "LossNotDecreasing"), /barely fallen/);
  assert.deepEqual(firedIn(await checkLog(curves, { rules: ["LossNotDecreasing:diff_percent=1"] })), []);
});

test("a summary does not say Passed of a trend that was not judged", async (t) => {
  for (const [curves, reason] of [
    [{ loss: [2, 1] }, /has 2 points/],
    [{ train_loss: [1, 5], val_loss: FALLS }, /train_loss goes from 1 to 5/],
    [{ accuracy: FALLS }, /Record the loss/],
    [{ loss: [1, 1.4, 0.7, 1.3, 0.6, 1.1] }, /trend from noise/],
    [{ loss: line(3, 3, 10), lr: line(0, 1e-3, 10) }, /warming up/],
    [{ d_loss: FALLS, g_loss: FALLS }, /need not fall/],
  ]) {
    const report = await reportOf(t, logOf(curves));
    assert.match(
      report.summary,
      /^Incomplete: \d rules? on the loss's trend not evaluated, \d rules passed\.$/,
    );
    assert.deepEqual([report.status, resultIn(report, "LossNotDecreasing").essential], [0, true]);
    assert.match(resultIn(report, "LossNotDecreasing").reason, reason);
  }
  const short = logOf({ loss: [2, 1] });
  const printed = (format) => run("check", short, "--format", format).stdout;
  assert.match(printed("text"), /\nIncomplete: .*\n\nNot evaluated: Divergence\n {2}loss has 2 points/);
  assert.match(printed("markdown"), /### Not evaluated: LossNotDecreasing/);
  assert.match(printed("junit"), /name="Divergence">\s*<skipped message="loss has 2 points/);
  assert.match((await checkLog({ loss: [2, 1] }, { rules: ["FirstNonFinite"] })).summary, /^Passed/);
  assert.match((await checkLog({ loss: FALLS })).summary, /^Passed/);
  assert.match((await checkLog({ loss: LEAPS })).summary, /^Worth a look/);
});

test("spikes are found in short runs", async () => {
  const report = await checkLog({ loss: FALLS.with(7, 90), grad_norm: FALLS.with(6, 500) });
  const stepOf = (rule) => resultIn(report, rule).findings[0]?.step;
  assert.deepEqual([stepOf("LossSpike"), stepOf("GradNormSpike")], [7, 6]);
});

test("other rules' patience and warm-up fit a short run", async (t) => {
  const scales = (numberAt) =>
    FORMS.statistics(trainingSteps(0, 30, (step) => [logged("loss_scale", numberAt(step))]));
  assert.deepEqual(
    firedIn(
      await reportOf(
        t,
        scales((step) => 2 ** (16 - step)),
      ),
    ),
    ["LossScaleCollapse"],
  );
  const settled = await reportOf(
    t,
    scales((step) => 2 ** Math.max(16 - step, 4)),
  );
  assert.equal(resultIn(settled, "LossScaleCollapse").outcome, "passed");
  const tiny = trainingSteps(0, 20, (step) => [gradient("w", spread(1e-12, step))]);
  assert.deepEqual(firedIn(await reportOf(t, FORMS.statistics(tiny, { dies: true }))), ["VanishingGradient"]);
  const rules = ["Overtraining"];
  assert.deepEqual(firedIn(await checkLog({ loss: [2, 1, 1, 1, 1, 1] }, { rules })), rules);
});

test("a weight that is switched on explains a step in the loss, and no more", async () => {
  const beta = range(0, 120).map((step) => (step < 60 ? 0 : 1));
  const total = beta.map((weight, step) => falling(step) + 8 * weight);
  assert.deepEqual(firedIn(await checkLog({ loss: total, beta })), []);
  assert.ok(firedIn(await checkLog({ loss: total, beta: line(1, 1, 120) })).includes("Divergence"));
  assert.equal(
    resultIn(await checkLog({ loss: total.with(70, 500), beta }), "LossSpike").findings[0]?.step,
    70,
  );
});

test("a total under an annealed weight is judged by what the weight does not touch", async () => {
  const weight = line(0, 1, 30);
  const stalled = async (curves) => resultIn(await checkLog(curves), "LossNotDecreasing");
  assert.match((await stalled({ loss: line(1, 9, 30), kl_weight: weight })).reason, /while kl_weight rises/);
  const terms = { loss: line(1, 9, 30), aux_loss: line(9, 8, 30), aux_coef: weight };
  assert.equal((await stalled({ ...terms, main_loss: line(1, 0.5, 30) })).outcome, "passed");
  assert.equal((await stalled({ ...terms, main_loss: line(1, 1, 30) })).findings[0]?.tensor, "main_loss");
  const fading = { loss: line(9, 1, 30), main_loss: line(1, 1, 30), aux_coef: weight.toReversed() };
  assert.equal((await stalled(fading)).findings[0]?.tensor, "main_loss");
  const steady = { loss: [1, 5, ...line(9, 9, 28)], beta: [0, 0.5, ...line(1, 1, 28)] };
  assert.match((await stalled(steady)).findings[0]?.details[0], /beta is at its greatest/);
});

test("a weight that falls explains a rise in step with it, and no other", async () => {
  const bonus = { entropy_coef: line(1, 0, 30) };
  const outcomesWith = async (curves) => outcomesOf(await checkLog({ ...bonus, ...curves }));
  const rises = line(1, 2, 30);
  assert.deepEqual(await outcomesWith({ loss: rises }), ["passed", "not_evaluated"]);
  assert.deepEqual(await outcomesWith({ loss: rises, main_loss: line(3, 2, 30) }), ["passed", "passed"]);
  assert.deepEqual(await outcomesWith({ loss: rises, main_loss: line(2, 2, 30) }), ["passed", "fired"]);
  for (const numbers of [line(1, 500, 30), range(0, 30).map((at) => (at < 15 ? 1 : 4))])
    assert.equal((await outcomesWith({ loss: numbers }))[0], "fired");
});

for (const hasNorm of [true, false]) {
  test(`unfreezing is no spike, and hides none: ${hasNorm ? "a recorded norm" : "gradients alone"}`, async (t) => {
    const spikesOf = async (headAt, bodyAt) => {
      const steps = trainingSteps(0, 160, (step) => {
        const parts = [gradient("head", spread(headAt(step), step))];
        if (bodyAt(step) > 0) parts.push(gradient("body", spread(bodyAt(step), step)));
        const norm = Math.hypot(...parts.flatMap(({ data }) => [...data]));
        return hasNorm ? [...parts, logged("gradient_norm", norm)] : parts;
      });
      const result = resultIn(await reportOf(t, FORMS.statistics(steps)), "GradNormSpike");
      assert.notEqual(result.outcome, "not_evaluated");
      return result.findings.map(({ step }) => step);
    };
    const thaws = (step) => (step < 80 ? 0 : 30);
    assert.deepEqual(await spikesOf(() => 1, thaws), []);
    assert.deepEqual(
      await spikesOf(
        () => 1,
        (step) => (step % 80 < 50 ? 0 : 30),
      ),
      [],
    );
    assert.deepEqual(await spikesOf((step) => (step === 86 ? 900 : 1), thaws), [86]);
    assert.deepEqual(await spikesOf((step) => (step === 80 ? 900 : 1), thaws), [80]);
    assert.deepEqual(
      await spikesOf(
        () => 1,
        (step) => (step < 80 ? 1 : 30),
      ),
      [80],
    );
  });
}

test("in a log, a norm that moves to a new level and does no harm is no spike", async () => {
  const steps = range(0, 160);
  const norms = steps.map((step) => (step < 80 ? 1 : 12) * (1 + noise(step) / 10));
  const resultOf = async (curves) => resultIn(await checkLog(curves), "GradNormSpike");
  const losses = steps.map(falling);
  const healthy = await resultOf({ loss: losses, grad_norm: norms });
  assert.equal(healthy.outcome, "passed");
  assert.match(healthy.notes[0], /as when layers are unfrozen/);
  assert.equal((await resultOf({ loss: losses, grad_norm: norms.with(100, 400) })).findings[0]?.step, 100);
  const harmed = losses.map((number, step) => (step < 80 ? number : 3));
  assert.equal((await resultOf({ loss: harmed, grad_norm: norms })).findings[0]?.step, 80);
  const overshoots = norms.with(80, 60).with(81, 36);
  assert.equal((await resultOf({ loss: losses, grad_norm: overshoots })).outcome, "passed");
  assert.equal((await resultOf({ loss: harmed, grad_norm: overshoots })).outcome, "fired");
  assert.equal((await resultOf({ loss: losses, grad_norm: norms.with(80, 900) })).outcome, "fired");
  const counts = steps.map((step) => (step < 80 ? 1e3 : 1e6));
  assert.equal((await resultOf({ grad_norm: overshoots, trainable_params: counts })).outcome, "passed");
  const rates = steps.map((step) => (step < 80 ? null : 1e-4));
  assert.equal((await resultOf({ grad_norm: norms, "lr-Adam/pg2": rates })).outcome, "passed");
});
