// What a recorder says of a tensor reaches every reader, and counts for more than the tensor's name.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  activation,
  asStatistics,
  falling,
  loss,
  networkAt,
  nanFrom,
  reportOf,
  resultIn,
  spread,
  trainingSteps,
  weight,
} from "../support/checks.js";
import { output } from "../support/cli.js";
import { range } from "../support/digest.js";
import { newFolder } from "../support/files.js";
import { openInWasm } from "../support/readers.js";
import { record, vector } from "../support/writer.js";

const said = (name, numbers, role, more) => ({ ...vector(name, numbers), role, ...more });

async function resultOf(t, rule, count, tensorsAt) {
  const folder = record({ steps: trainingSteps(0, count, tensorsAt) });
  return resultIn(await reportOf(t, folder, { rules: [rule] }), rule);
}

const blamed = ({ findings }) => findings.map(({ tensor }) => tensor);

test("a description outlasts sealing, merging, index and pack, and loses a path outside the project", async (t) => {
  const description = { module: "fc", of: "w", op: "Linear", source: "src/model.py:12" };
  const outside = ["/home/ada/net.py:3", "~/net.py:3", "../ada/net.py:3", "C:\\Users\\ada\\net.py:3"];
  const tensorsAt = (step) => [
    said("early", [step], "gradient", description),
    said("late", [step], "activation", step === 5 && description),
    ...outside.map((source, at) => said(`outside${at}`, [step], "activation", { source })),
  ];
  const recorded = (count, dies) => record({ steps: asStatistics(trainingSteps(0, count, tensorsAt)), dies });
  const [unsealed, stopped, copy] = [recorded(7, true), recorded(1100, true), join(newFolder(), "run.zip")];
  output("index", stopped, "--stopped");
  output("pack", recorded(7, false), "-o", copy); // which rewrites the rows of such small activations
  for (const location of [unsealed, stopped, copy]) {
    const trial = await openInWasm(t, location);
    const { tensors: traced } = await trial.trace((await trial.steps()).at(-1));
    for (const [early, late, ...rest] of [traced, await trial.tensors()]) {
      for (const { module, of, op, source } of [early, late, await trial.tensorInfo("late")])
        assert.deepEqual({ module, of, op, source }, description);
      assert.deepEqual(new Set(rest.map(({ source }) => source)), new Set(["net.py:3"]));
    }
  }
});

test("a gradient is known by its role and its owner, whatever either is called", async (t) => {
  const tiny = spread(1e-12);
  const tensorsAt = (step) => [
    weight("gradient/x", spread(1e-12)),
    said("b", spread(1, step), "bias"),
    loss(falling(step)),
    said("w2", tiny, "gradient", { of: "gradient/x" }),
    said("db", tiny, "gradient", { of: "b" }),
    said("unbiased", tiny, "gradient", { of: "gradient/x" }),
  ];
  assert.deepEqual(blamed(await resultOf(t, "VanishingGradient", 30, tensorsAt)).sort(), ["unbiased", "w2"]);
  assert.deepEqual(blamed(await resultOf(t, "UnchangedTensor", 30, tensorsAt)), ["gradient/x"]);
});

test("an activation is known by its op, and by its name only where there is none", async (t) => {
  const layer = (name, number, more) => ({
    ...activation(
      name,
      range(0, 64).map(() => number),
    ),
    shape: [16, 4],
    ...more,
  });
  const tensorsAt = () => [
    layer("relu_output_0", 0, { op: "Dropout" }),
    layer("gate", 0, { op: "ReLU" }),
    layer("old_relu_output_0", 0),
    layer("logits", 40, { op: "Linear" }),
    layer("sigmoid_input_0", 40, { role: "input", op: "Linear" }),
    layer("chances", 1, { op: "Sigmoid", of: "logits" }),
  ];
  assert.deepEqual(blamed(await resultOf(t, "DeadRelu", 30, tensorsAt)).sort(), [
    "gate",
    "old_relu_output_0",
  ]);
  assert.deepEqual(blamed(await resultOf(t, "SaturatedActivation", 30, tensorsAt)), ["logits"]);
});

test("a fault is traced through the model's own input and a layer's operand, under any names", async (t) => {
  const traced = async (bad) => {
    const tensorsAt = (step) => {
      const numbers = (name) => (step === 2 && bad.includes(name) ? [NaN, 1] : [0, 1]);
      return [
        weight("w", [1, 2]),
        said("fc_input_0", numbers("batch"), "input", { op: "model", module: "net" }),
        said("a", [0, 1], "activation", { op: "Linear", module: "one" }),
        said("b", [5, 6], "activation", { op: "Linear", module: "two" }),
        said("c", numbers("c"), "activation", { op: "Log", module: "three", of: "a" }),
        loss(step === 2 ? NaN : 1),
      ];
    };
    return (await resultOf(t, "FirstNonFinite", 3, tensorsAt)).findings[0];
  };
  assert.match((await traced(["batch", "c"])).message, /^fc_input_0 is the first .* in the batch itself/);
  assert.match(JSON.stringify(await traced(["c"])), /Its input, a, was finite/);
});

test("a NaN in a buffer or in optimizer state is a fault of its own, and is not blamed for another", async (t) => {
  const findingsOf = async (role, number, from, ruin = Infinity) => {
    const tensorsAt = (step) => [
      said("kept", [step >= from ? number : 1, 1], role, { of: "fc1.weight" }),
      ...networkAt(step, step === ruin ? nanFrom("fc2_output_0") : step > ruin ? nanFrom("fc1.weight") : {}),
    ];
    const { findings } = await resultOf(t, "FirstNonFinite", 12, tensorsAt);
    return findings.map(({ tensor, step }) => [tensor, step]);
  };
  assert.deepEqual(await findingsOf("buffer", NaN, 3), [["kept", 3]]);
  assert.deepEqual(await findingsOf("optimizer_state", Infinity, 3), [["kept", 3]]);
  assert.deepEqual(await findingsOf("buffer", -Infinity, 0), []);
  assert.deepEqual(await findingsOf("metric", NaN, 3), []);
  assert.deepEqual(await findingsOf("buffer", NaN, 3, 8), [
    ["fc2_output_0", 8],
    ["kept", 3],
  ]);
  assert.deepEqual(await findingsOf("optimizer_state", NaN, 8, 8), [["fc2_output_0", 8]]);
});

test("names tell the viewer which numbers are one curve, unless their role is another", async (t) => {
  const names = [
    "val_loss",
    "Loss/train",
    "train_acc_step",
    "validation_0-rmse",
    "train/epoch",
    "average_shap/f0",
  ];
  const tensors = [...names.map((name) => said(name, [1], "metric")), weight("val_loss_scale", [1])];
  const trial = await openInWasm(t, record({ steps: [{ step: 0, tensors }] }));
  assert.deepEqual(
    (await trial.tensors()).map(({ stem, traits }) => `${stem}: ${traits}`),
    [
      "loss: curve",
      "Loss: curve",
      "acc: curve",
      "rmse: curve",
      "epoch: curve,bookkeeping",
      "f0: importance",
      "undefined: undefined",
    ],
  );
});
