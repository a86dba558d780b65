// Small training runs for the checks to judge, and the verdict of both builds on them.
import assert from "node:assert/strict";
import { range, watched } from "./digest.js";
import { READERS } from "./readers.js";
import { record, scalar, vector } from "./writer.js";

// Each has both a role and a collection, since a trial with no digest keeps only the collection.
const withRole = (role, collection) => (name, numbers) => ({
  ...(typeof numbers === "number" ? scalar : vector)(name, numbers, collection),
  role,
});

export const weight = withRole("weight", "weights");
export const input = withRole("input", "inputs");
export const activation = withRole("activation", "activations");
export const gradient = (name, numbers) => withRole("gradient", "gradients")(`gradient/${name}`, numbers);
export const loss = (number, name = "loss") => withRole("loss", "losses")(name, number);
export const logged = (name, number, role = name) => withRole(role, "metrics")(name, number);

/** From -1 to 1, and the same on every run. */
export const noise = (index) => Math.sin(index * index * 12.9898 + index + 1);

/** Numbers of about this size, with a mean near zero, that differ with the step. */
export const spread = (size, step = 0, count = 8) =>
  range(0, count).map((at) => size * (at % 2 ? -1 : 1) * (1 + noise(step * count + at) / 10));

/** A loss that falls from 2 towards 0.5. */
export const falling = (step) => 0.5 + 1.5 * Math.exp(-step / 40) + noise(step) / 100;

export const trainingSteps = (start, end, tensorsAt) =>
  range(start, end).map((step) => ({ step, mode: "TRAIN", tensors: tensorsAt(step) }));

export const asStatistics = (steps) => steps.map((step) => ({ ...step, tensors: step.tensors.map(watched) }));

/** The ways to record steps, each of which has the rules read other files. */
export const FORMS = {
  statistics: (steps, options) => record({ steps: asStatistics(steps), ...options }),
  values: (steps, options) => record({ steps, ...options }),
  "no digest": (steps, options) => record({ steps, noDigest: true, ...options }),
};

/** The report, on which the two builds must agree after `settle` has taken out what may differ. */
export async function reportOf(t, folder, options, settle = (report) => report) {
  const reports = [];
  for (const open of Object.values(READERS)) reports.push(await (await open(t, folder)).check(options));
  assert.deepEqual(settle(reports[1]), settle(reports[0]));
  return reports[0];
}

export const resultIn = (report, name) => report.results.find(({ rule }) => rule === name);

export const firedIn = (report) =>
  report.results.filter(({ outcome }) => outcome === "fired").map(({ rule }) => rule);

/** One step of a small network, with the first element of some tensors, by name, replaced. */
export function networkAt(step, replaced = {}) {
  return [
    weight("fc1.weight", spread(0.5, step)),
    weight("fc2.weight", spread(0.25, step)),
    input("batch", spread(1, step)),
    activation("fc1_output_0", spread(2, step)),
    activation("attention_output_0", spread(3, step)),
    activation("norm_output_0", spread(1.5, step)),
    activation("fc2_output_0", spread(4, step)),
    loss(falling(step)),
    gradient("fc2.weight", spread(0.1, step)),
    gradient("fc1.weight", spread(0.05, step)),
  ].map((tensor) =>
    tensor.name in replaced ? { ...tensor, data: tensor.data.with(0, replaced[tensor.name]) } : tensor,
  );
}

/** For `networkAt`: NaN in this tensor and in all that come after it. */
export function nanFrom(name) {
  const names = networkAt(0).map((tensor) => tensor.name);
  return Object.fromEntries(names.slice(names.indexOf(name)).map((each) => [each, NaN]));
}

/** Steps of that network, whose step `at` has these elements, and whose later ones are NaN throughout. */
export const ruinedSteps = (count, at, replaced, always = {}) =>
  trainingSteps(0, count, (step) =>
    networkAt(step, { ...always, ...(step === at ? replaced : step > at && nanFrom("fc1.weight")) }),
  );
