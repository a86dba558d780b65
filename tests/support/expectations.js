// Holds a trial to an expectation in the corpus's form: see tests/fixtures/README.md.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";

const sorted = (names) => [...names].sort();
const sortedMembers = (collections) =>
  Object.fromEntries(Object.entries(collections).map(([name, members]) => [name, sorted(members)]));

export const bytesOf = (data) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);
export const sha256 = (data) => createHash("sha256").update(bytesOf(data)).digest("hex");
export const numberOf = (json) => ({ nan: NaN, inf: Infinity, "-inf": -Infinity })[json] ?? json;

// A digest keeps 29 bits of a mean, a deviation and a norm.
const ROUNDING = 3e-9;

export function assertClose(actual, expected, message, tolerance = ROUNDING * Math.abs(expected)) {
  const close = Number.isFinite(expected)
    ? Math.abs(actual - expected) <= tolerance
    : Object.is(actual, expected);
  assert.ok(close, `${message}: ${actual} is not ${expected}`);
}

// A magnitude is itself rounded; numpy takes complex64's in float32.
const ELEMENT_ROUNDING = { complex64: 2e-7, complex128: 5e-16 };

// Large tensors of these types are summed in float32, and keep seven digits.
const SUMMED_IN_FLOAT32 = ["float32", "bfloat16", "float16"];

function assertStats(series, row, { dtype, stats }, where) {
  const greatest = Math.max(-numberOf(stats.min), numberOf(stats.max));
  const summing = SUMMED_IN_FLOAT32.includes(dtype) && stats.count >= 4096 ? 2e-7 : 0;
  for (const [name, json] of Object.entries(stats)) {
    const expected = numberOf(json);
    const isCount = ["count", "nan", "inf", "zeros"].includes(name);
    let tolerance = isCount ? 0 : (ELEMENT_ROUNDING[dtype] ?? 0) * Math.max(greatest, Math.abs(expected));
    if (["mean", "std", "l1", "l2"].includes(name))
      tolerance += ROUNDING * Math.abs(expected) + Number.MIN_VALUE;
    if (summing > 0 && ["mean", "std", "l1", "l2"].includes(name))
      tolerance += summing * numberOf(name === "mean" ? stats.std : json);
    // Terms that cancel leave a mean only as exact as the greatest of them.
    if (name === "mean") tolerance += 1e-13 * greatest;
    assertClose(series[name][row], expected, `${where} ${name}`, tolerance);
  }
}

async function assertReductions(trial, name, sample, series, row, hasShapes) {
  const { step, worker, saved_reductions: saved } = sample;
  const shape = hasShapes ? sample.shape : null;
  assert.deepEqual(await trial.reductions(name, step, { worker }), { shape, values: saved });
  for (const column of ["min", "max", "mean", "std", "l1", "l2"])
    assert.equal(series[column][row], saved[column]);
  assert.equal(series.count[row], shape?.reduce((a, b) => a * b, 1) ?? NaN);
  assert.equal(series.nan[row], NaN);
  await assert.rejects(trial.value(name, step, { worker }), {
    code: "not_found",
    message: /only reductions/,
  });
}

async function assertSample(trial, expected, name, sample, hasShapes) {
  const { step, worker } = sample;
  const where = `${name} at ${step} by ${worker}`;
  const series = await trial.series(name, { worker });
  const row = series.step.indexOf(step);
  assert.ok(row >= 0, `${where} has no row`);
  if (sample.saved_reductions) return assertReductions(trial, name, sample, series, row, hasShapes);

  if (sample.stats) assertStats(series, row, sample, where);
  if (sample.lacksValue)
    return assert.rejects(trial.value(name, step, { worker }), {
      code: "not_found",
      message: /only statistics/,
    });

  const value = await trial.value(name, step, { worker });
  assert.deepEqual([value.dtype, value.shape], [sample.dtype, sample.shape], where);
  if (sample.strings) assert.deepEqual(value.data, sample.strings, where);
  else assert.equal(sha256(value.data), sample.sha256, where);

  const [mode, modeStep] = expected.step_modes[step];
  const byMode = await trial.value(name, modeStep, { mode, worker });
  assert.deepEqual(byMode.data, value.data, `${where}, by mode`);
  const modeSeries = await trial.series(name, { mode, worker });
  assert.equal(modeSeries.mean[modeSeries.step.indexOf(modeStep)], series.mean[row], `${where}, by mode`);
}

/** There must be some, all of which match the pattern; or for null, none. */
export async function assertProblems(trial, pattern, options) {
  const messages = (await trial.info(options)).problems.map(({ message }) => message);
  assert.equal(messages.length > 0, pattern !== null, messages.join("\n") || `no problem matches ${pattern}`);
  for (const message of messages) assert.match(message, pattern);
}

/** A digest keeps every edge, and each count to a sixteenth. */
export function assertRoundedHistograms(kept, exact) {
  assert.deepEqual({ ...kept, count: null }, { ...exact, count: null });
  assert.ok(kept.count.every((count, bin) => Math.abs(count - exact.count[bin]) <= exact.count[bin] / 16));
}

async function assertSteps(trial, expected) {
  for (const [mode, steps] of Object.entries(expected.steps))
    assert.deepEqual(await trial.steps({ mode }), steps, mode);
  assert.deepEqual(await trial.steps(), expected.steps.GLOBAL);
  assert.deepEqual(await trial.steps({ incomplete: true }), expected.all_steps);
  const timeline = await trial.timeline();
  assert.deepEqual([...timeline.step], expected.all_steps);
  for (const [row, step] of expected.all_steps.entries()) {
    const [mode, modeStep] = expected.step_modes[step];
    assert.deepEqual(await trial.stepMode(step), { mode, modeStep });
    assert.deepEqual(
      [timeline.mode[row], timeline.modeStep[row], timeline.complete[row]],
      [mode, modeStep, expected.steps.GLOBAL.includes(step)],
    );
    const names = Object.keys(expected.tensors).filter((name) => expected.tensors[name].steps.includes(step));
    assert.deepEqual(sorted(await trial.tensorNames({ step })), sorted(names));
    assert.deepEqual(sorted(await trial.tensorNames({ step: modeStep, mode })), sorted(names));
  }
}

/** Shapes that were saved in place of values are not in the event files. `problems` is as above. */
export async function assertTrial(trial, expected, { hasShapes = true, problems = null } = {}) {
  await assertSteps(trial, expected);
  assert.deepEqual(sortedMembers(await trial.collections()), sortedMembers(expected.collections));
  assert.deepEqual(sorted(await trial.tensorNames()), sorted(Object.keys(expected.tensors)));
  for (const [name, { steps, samples }] of Object.entries(expected.tensors)) {
    const recorded = new Set();
    for (const worker of expected.workers)
      for (const step of (await trial.series(name, { worker })).step) recorded.add(step);
    assert.deepEqual(
      [...recorded].sort((a, b) => a - b),
      steps,
      name,
    );
    for (const sample of samples) await assertSample(trial, expected, name, sample, hasShapes);
  }
  await assertProblems(trial, problems);
  const { format, ended, workers, modes } = await trial.info();
  assert.deepEqual([format, ended], ["smdebug", expected.ended]);
  assert.deepEqual([sorted(workers), sorted(modes)], [sorted(expected.workers), sorted(expected.modes)]);
}
