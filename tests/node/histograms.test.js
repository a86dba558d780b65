// The binning itself is held to its properties in tests/kernels/.
import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { RowFlag } from "trialscope";
import { eventsPath, unpack } from "../support/files.js";
import { Random } from "../support/random-trial.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { record, vector } from "../support/writer.js";

const binsOf = ({ binStart, lower, upper, count }, row) =>
  Array.from({ length: binStart[row + 1] - binStart[row] }, (_, i) =>
    [lower, upper, count].map((column) => column[binStart[row] + i]),
  );
const stepsOf = (steps) => steps.map((numbers, step) => ({ step, tensors: [vector("x", numbers)] }));
const recordSteps = (...steps) => record({ steps: stepsOf(steps) });

const random = new Random(1);
const normal = () => Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next());
const sample = (draw) => Array.from({ length: 20_000 }, () => Math.fround(draw()));

test("the manual's example", async (t) => {
  const histograms = await (await open(t, recordSteps([-3, 0, -0, 1, 1.1, 1.3, 100, NaN]))).histograms("x");
  assert.deepEqual(binsOf(histograms, 0), [
    [-3, -3, 1],
    [0, 0, 2],
    [1, 1.25, 2],
    [1.25, 1.5, 1],
    [96, 100, 1],
  ]);
  assert.deepEqual([...histograms.flags], [RowFlag.nan]);
});

test("quantiles are close for a bell around zero, a narrow one around one, and twenty powers of ten", async (t) => {
  const steps = [
    sample(() => 0.02 * normal()),
    sample(() => 1 + 0.001 * normal()),
    sample(() => 10 ** (-20 * random.next())),
  ];
  const shares = [0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99];
  const tensorsOf = (numbers) => [
    vector("sampled", numbers),
    { name: "exact", dtype: "float64", shape: [numbers.length], data: Float64Array.from(numbers) },
  ];
  const trial = await open(
    t,
    record({ steps: steps.map((numbers, step) => ({ step, tensors: tensorsOf(numbers) })) }),
  );
  for (const name of ["exact", "sampled"]) {
    const { quantiles } = await trial.histograms(name, { quantiles: shares });
    for (const [row, numbers] of steps.entries()) {
      for (const [at, share] of shares.entries()) {
        const below = numbers.filter((number) => number < quantiles[at][row]).length / numbers.length;
        const standardError = name === "sampled" ? Math.sqrt((share * (1 - share)) / 1024) : 0;
        const where = `${name}, row ${row}: ${below} lies below the quantile of ${share}`;
        assert.ok(Math.abs(below - share) < 0.005 + 3 * standardError, where);
      }
    }
  }
});

test("merged steps give the histogram of their values together", async (t) => {
  const steps = [
    [1, 1.001],
    [1.002, Infinity],
    [5, 0],
    [-1e-20, 7],
    [2, 2],
  ];
  const merged = await (
    await open(t, recordSteps(...steps))
  ).histograms("x", { maxRows: 2, quantiles: [0, 1] });
  const together = await (
    await open(t, recordSteps(steps.slice(0, 2).flat(), steps.slice(2).flat()))
  ).histograms("x", { quantiles: [0, 1] });
  const [step, lastStep] = [Float64Array.of(0, 2), Float64Array.of(1, 4)];
  assert.deepEqual(merged, { ...together, step, lastStep, globalStep: step, lastGlobalStep: lastStep });
  assert.deepEqual([...merged.quantiles[1]], [Math.fround(1.002), 7]);
});

test("every finite element of every dtype is counted, alike in both builds", async (t) => {
  const folder = unpack("dtypes");
  const [wasm, native] = [await READERS.wasm(t, folder), await READERS.native(t, folder)];
  for (const name of await wasm.tensorNames()) {
    const histograms = await wasm.histograms(name, { quantiles: [0.5] });
    assert.deepEqual(await native.histograms(name, { quantiles: [0.5] }), histograms, name);
    const { count, nan, inf } = await wasm.series(name);
    const counted = binsOf(histograms, 0).reduce((total, bin) => total + bin[2], 0);
    assert.equal(counted, name === "strings" ? 0 : count[0] - nan[0] - inf[0], name);
  }
});

test("a step with no readable value has a flag and no bins", async (t) => {
  const folder = record({ steps: stepsOf([[1], [2]]), noDigest: true });
  truncateSync(join(folder, eventsPath(0)), 20);
  const { flags, binStart, quantiles } = await (await open(t, folder)).histograms("x", { quantiles: [0.5] });
  assert.deepEqual(
    [[...flags], [...binStart], [...quantiles[0]]],
    [
      [RowFlag.unreadable, 0],
      [0, 0, 1],
      [NaN, 2],
    ],
  );

  const reduced = await open(t, unpack("pytorch-reductions"));
  assert.equal((await reduced.histograms("gradient/Net_fc1.weight")).count.length, 0);
  assert.equal((await reduced.histograms("gradient/Net_fc1.weight", { mode: "EVAL" })).step.length, 0);
});

test("bad options are refused", async (t) => {
  const trial = await open(t, recordSteps([1]));
  for (const options of [{ maxRows: 0 }, { quantiles: [50] }, { quantiles: [NaN] }, { quantiles: 0.5 }]) {
    await assert.rejects(trial.histograms("x", options), { code: "bad_argument" });
  }
});
