import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { RowFlag } from "trialscope";
import { flipByte, range, segmentsOf, watched } from "../support/digest.js";
import { assertProblems } from "../support/expectations.js";
import { copyOf } from "../support/files.js";
import { filesUnder, instantSource, memorySource } from "../support/memory-source.js";
import { Random } from "../support/random-trial.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { record, scalar, vector } from "../support/writer.js";

function stepsOf(start, end) {
  const random = new Random(start);
  const noise = () => Array.from({ length: 4 }, () => random.next() - 0.5);
  return range(start, end).map((step) => {
    const mode = step % 50 > 44 || step % 7 === 0 ? "EVAL" : "TRAIN";
    const tensors = [
      vector("z weight", noise()),
      ...(mode === "TRAIN" ? [vector("gradient", step === 1500 ? [NaN, 9] : noise())] : []),
      ...(step % 400 === 0 ? [scalar("rare", step)] : []),
      scalar("smdebug/reductions/max/reduced", random.next()),
    ];
    return { step: 3 * step, mode, modeStep: step, tensors: tensors.map(watched) };
  });
}

const ended = record({ steps: stepsOf(0, 3200) });
const resumed = record({ folder: copyOf(ended), steps: stepsOf(2100, 2300), resume: true, dies: true });

/** Each point must be just what the series has over the steps that it claims. */
async function assertAgreesWithSeries(trial, statistic, options) {
  const overview = await trial.overview(statistic, options);
  const steps = await trial.steps(options);
  assert.deepEqual([overview.step[0], overview.lastStep.at(-1)], [steps[0], steps.at(-1)]);
  for (const [point, first] of overview.step.entries())
    if (point > 0) assert.equal(first, steps[steps.indexOf(overview.lastStep[point - 1]) + 1]);
  assert.deepEqual(overview.names.toSorted(), (await trial.tensorNames(options)).toSorted());
  for (const [at, name] of overview.names.entries()) {
    const series = await trial.series(name, options);
    for (const [point, first] of overview.step.entries()) {
      const within = (_, row) => series.step[row] >= first && series.step[row] <= overview.lastStep[point];
      const known = series[statistic].filter(within).filter((number) => !Number.isNaN(number));
      const flags = series.flags.filter(within);
      assert.deepEqual(
        [overview.low[at][point], overview.high[at][point], overview.flags[at][point]],
        [
          ...(known.length > 0 ? [Math.min(...known), Math.max(...known)] : [NaN, NaN]),
          flags.length > 0 ? flags.reduce((a, b) => a | b) : NaN,
        ],
        `${name} from ${first}`,
      );
    }
  }
  return overview;
}

for (const [build, openIn] of Object.entries(READERS)) {
  test(`an overview agrees with the series, coarse or fine, in any mode, and across a restart, ${build}`, async (t) => {
    for (const folder of [ended, resumed]) {
      const trial = await openIn(t, folder);
      await assertAgreesWithSeries(trial, "l2", { maxPoints: 37 });
      await assertAgreesWithSeries(trial, "max", { maxPoints: 100, mode: "TRAIN" });
      await assertAgreesWithSeries(trial, "mean", { maxPoints: 20, mode: "EVAL" });
      await assertAgreesWithSeries(trial, "nan", { maxPoints: 300, mode: "EVAL" });
      for (const mode of [undefined, "TRAIN", "EVAL"])
        await assertAgreesWithSeries(trial, "mean", { maxPoints: 1, mode });
    }
  });
}

test("it has the points asked for, names tensors as they came, and shows one step's NaN", async (t) => {
  const { names, step, lastStep, flags } = await (await open(t, ended)).overview("max", { maxPoints: 100 });
  assert.deepEqual([names, step.length], [["z weight", "rare", "reduced", "gradient"], 100]);
  const point = flags[3].findIndex((each) => each & RowFlag.nan);
  assert.ok(step[point] <= 4500 && lastStep[point] >= 4500);
});

for (const [build, openIn] of Object.entries(READERS)) {
  test(`overviews and histograms keep to some steps, and the former to some tensors, ${build}`, async (t) => {
    const trial = await openIn(t, ended);
    const globalSteps = [300, 420];
    const options = { mode: "TRAIN", globalSteps, names: ["gradient", "absent"] };
    const [max, l2] = await trial.overviews(["max", "l2"], options);
    const series = await trial.series("gradient", { mode: "TRAIN" });
    const within = (column) =>
      column.filter((_, row) => series.globalStep[row] >= 300 && series.globalStep[row] <= 420);
    assert.deepEqual(
      [max.names, max.step, max.lastGlobalStep, max.high[0], l2.low[0]],
      [["gradient"], ...[series.step, series.globalStep, series.max, series.l2].map(within)],
    );
    assert.deepEqual((await trial.histograms("gradient", { globalSteps })).step, max.globalStep);
    await assert.rejects(trial.overview("max", { globalSteps: [3] }), /a first and a last step/);
    await assert.rejects(trial.overviews(["max", "max"]), /twice/);
    await assert.rejects(trial.overview("max", { names: "gradient" }), /a list of strings/);
  });
}

test("tensors are listed as they came, with what each is for", async (t) => {
  const tensors = [
    { ...vector("w", [1]), role: "bias", module: "fc" },
    vector("gradient/w", [1]),
    scalar("val_loss", 1),
  ];
  const trial = await open(
    t,
    record({
      steps: [
        { step: 0, tensors },
        { step: 1, mode: "EVAL", tensors: tensors.slice(2) },
      ],
    }),
  );
  assert.deepEqual(await trial.tensors(), [
    { name: "w", kind: "bias", module: "fc" },
    { name: "gradient/w", kind: "gradient", module: null, of: "w", stem: "w" },
    { name: "val_loss", kind: "loss", module: null, traits: ["curve"], stem: "loss" },
  ]);
  assert.equal((await trial.tensors({ mode: "EVAL" })).length, 1);
});

test("it reads a small part of what the series do", async (t) => {
  const steps = stepsOf(0, 2048).map((step) => ({ ...step, tensors: step.tensors.slice(0, 1) }));
  const source = memorySource(record({ steps }));
  const trial = await open(t, source);
  const bytesFor = async (ask) => {
    source.bytesRead = 0;
    await ask();
    return source.bytesRead;
  };
  const coarse = await bytesFor(() => trial.overview("std", { maxPoints: 100 }));
  assert.ok(coarse * 10 < (await bytesFor(() => trial.series("z weight"))));
  assert.ok((await bytesFor(() => trial.overview("std", { maxPoints: 1 }))) * 4 < coarse);
});

test("one point over part of a run takes in no more than a group of steps beyond it", async (t) => {
  const trial = await open(t, ended);
  const highest = async (globalSteps) =>
    (await trial.overview("max", { globalSteps, maxPoints: 1, names: ["rare"] })).high[0][0];
  const lowest = async (globalSteps) =>
    (await trial.overview("max", { globalSteps, maxPoints: 1, names: ["rare"] })).low[0][0];
  for (let step = 400; step < 2800; step += 400)
    assert.deepEqual(
      [await highest([0, 3 * (step + 380)]), await lowest([3 * (step - 380), 9600])],
      [step, step],
    );
});

test("a damaged summary or total is reported, and the rows are read in its place", async (t) => {
  for (const maxPoints of [30, 1]) {
    const folder = copyOf(ended);
    const [segment] = segmentsOf(folder);
    const source = instantSource(filesUnder(folder));
    const reads = t.mock.method(source, "read");
    const sound = await open(t, source);
    reads.mock.resetCalls();
    await sound.overview("min", { maxPoints, names: ["gradient"] });
    const [, { offset, size }] = reads.mock.calls.find((call) => call.arguments[0] === segment).arguments;
    flipByte(join(folder, segment), offset + size - 6);
    const trial = await open(t, folder);
    await assertAgreesWithSeries(trial, "min", { maxPoints });
    await assertProblems(trial, /segment: the record at byte \d+ is damaged/);
  }
});

test("a mode with no steps gives no points, and bad arguments are refused", async (t) => {
  const trial = await open(t, ended);
  const { names, step } = await trial.overview("max", { mode: "PREDICT" });
  assert.deepEqual([names, step.length], [[], 0]);
  await assert.rejects(trial.overview("median"), { code: "bad_argument", message: /must be count, min/ });
  await assert.rejects(trial.overview("max", { maxPoints: 0 }), { code: "bad_argument" });
});
