// For each rule, a run with the fault that it is for, and the same run without it.
//
// A case has `tensors(isFaulty, step, worker)` for `count` TRAIN steps, or else `steps(isFaulty)`; the `tensor` and
// `step` of the first finding; and perhaps `parameters`, `workers`, a `baseline` and the `forms` in which it shows.
import {
  activation,
  falling,
  gradient,
  input,
  logged,
  loss,
  nanFrom,
  networkAt,
  noise,
  spread,
  trainingSteps,
  weight,
} from "./checks.js";
import { range } from "./digest.js";
import { scalar, vector } from "./writer.js";

const STORED = ["values", "no digest"];
const WATCHED = ["statistics"];

const shaped = (tensor, ...shape) => ({ ...tensor, shape });
const filled = (count, numberAt) => range(0, count).map(numberAt);

const integers = (tensor) => ({ ...tensor, dtype: "int32", data: Int32Array.from(tensor.data) });

/** Cuts off the low bits. */
const inBfloat16 = (tensor) => ({
  ...tensor,
  dtype: "bfloat16",
  data: Uint16Array.from(new Uint32Array(tensor.data.buffer), (bits) => bits >>> 16),
});

const rectified = (deadUnits, step) =>
  shaped(
    activation(
      "relu_output_0",
      filled(64 * 8, (at) => (at % 8 < deadUnits ? 0 : Math.max(0, noise(step + at)))),
    ),
    64,
    8,
  );

/** Ten TRAIN steps and then one of EVAL, twenty times. */
const withEvaluations = (trainingLoss, validationLoss) =>
  range(0, 220).map((step) => {
    const round = Math.floor(step / 11);
    return step % 11 === 10
      ? { step, mode: "EVAL", modeStep: round, tensors: [loss(validationLoss(round))] }
      : { step, mode: "TRAIN", modeStep: step - round, tensors: [loss(trainingLoss(step - round))] };
  });

const classes = (labelAt, predictionAt) => [
  integers(input("labels", filled(200, labelAt))),
  vector("predictions", filled(200, predictionAt), "predictions"),
];

const healthySteps = () => trainingSteps(0, 6, networkAt);

export const RULE_CASES = {
  FirstNonFinite: [
    {
      count: 6,
      tensors: (isFaulty, step) => networkAt(step, isFaulty && step >= 4 ? nanFrom("norm_output_0") : {}),
      tensor: "norm_output_0",
      step: 4,
    },
  ],
  ExplodingTensor: [
    {
      count: 6,
      tensors: (isFaulty, step) => [gradient("w", [1, step === 3 ? (isFaulty ? Infinity : 1e30) : 2])],
      tensor: "gradient/w",
      step: 3,
    },
    {
      about: "only_nan",
      parameters: { only_nan: true },
      count: 6,
      tensors: (isFaulty, step) => [gradient("w", [Infinity, isFaulty && step === 3 ? NaN : 2])],
      tensor: "gradient/w",
      step: 3,
    },
    {
      about: "a loss scaler",
      forms: WATCHED,
      count: 6,
      tensors: (isFaulty, step) => [
        gradient("w", [1, step === 3 ? Infinity : 2]),
        logged("skipped", Number(!isFaulty && step === 3)),
      ],
      tensor: "gradient/w",
      step: 3,
    },
  ],
  WorkerDivergence: [
    {
      workers: 3,
      count: 6,
      tensors: (isFaulty, step, worker) => [
        weight("w", spread(isFaulty && worker === 1 && step >= 3 ? 1.01 : 1, step)),
        gradient("w", spread(1 + worker, step)),
      ],
      tensor: "w",
      step: 3,
      worker: "worker_1",
    },
    {
      about: "a slight drift, late in a long run",
      forms: WATCHED,
      workers: 2,
      count: 1100,
      tensors: (isFaulty, step, worker) => [
        weight("w", spread(isFaulty && worker === 1 && step >= 700 ? 1.0001 : 1, step)),
      ],
      tensor: "w",
      step: 700,
      worker: "worker_1",
    },
  ],
  RecordingHealth: [
    {
      about: "steps that go backwards",
      steps: (isFaulty) =>
        healthySteps().map((each) => ({ ...each, modeStep: isFaulty ? each.step % 4 : each.step })),
      tensor: null,
      step: 4,
    },
    {
      about: "an absent worker",
      steps: healthySteps,
      options: (isFaulty) => ({ workerCount: isFaulty ? 2 : 1 }),
      tensor: null,
      step: null,
    },
    {
      about: "a pattern that matches nothing",
      steps: healthySteps,
      options: (isFaulty) => ({ patterns: { mine: isFaulty ? "^conv" : "^fc" } }),
      tensor: null,
      step: null,
    },
    { about: "no steps", steps: (isFaulty) => (isFaulty ? [] : healthySteps()), tensor: null, step: null },
  ],
  StalledTrainingRule: [
    {
      forms: WATCHED,
      parameters: { threshold: -10 },
      steps: healthySteps,
      options: (isFaulty) => ({ dies: isFaulty }),
      tensor: null,
      step: 5,
    },
  ],
  RunDrift: [
    {
      baseline: healthySteps,
      count: 6,
      tensors: (isFaulty, step) =>
        networkAt(step, isFaulty && step >= 2 ? { norm_output_0: 9, loss: 9 } : {}),
      tensor: "norm_output_0",
      step: 2,
    },
  ],
  SimilarAcrossRuns: [
    {
      baseline: healthySteps,
      count: 6,
      tensors: (isFaulty, step) => networkAt(step, isFaulty ? {} : { loss: 9 }),
      tensor: null,
      step: 5,
    },
  ],
  VanishingGradient: [
    {
      tensors: (isFaulty, step) => [gradient("w", spread(isFaulty ? 1e-14 : 1e-2, step))],
      tensor: "gradient/w",
      step: 0,
    },
  ],
  AllZero: [
    {
      tensors: (isFaulty, step) => [gradient("w", [0, 0, 0, isFaulty ? 0 : 1 + step])],
      tensor: "gradient/w",
      step: 0,
    },
  ],
  UnchangedTensor: [
    {
      tensors: (isFaulty, step) => [
        weight("w", spread(1, isFaulty ? 0 : step)),
        gradient("w", spread(1, step)),
      ],
      tensor: "w",
      step: 63,
    },
    {
      about: "chosen elements that only change places",
      forms: STORED,
      parameters: { tensor_regex: "^w$" },
      count: 6,
      tensors: (isFaulty, step) => [weight("w", isFaulty || step % 2 ? [1, 2] : [2, 1])],
      tensor: "w",
      step: 5,
    },
  ],
  TensorVariance: [
    {
      parameters: { min_threshold: 1e-5, max_threshold: 10 },
      count: 6,
      tensors: (isFaulty, step) => [weight("w", spread(isFaulty && step >= 4 ? 100 : 1, step))],
      tensor: "w",
      step: 4,
    },
  ],
  WeightUpdateRatio: [
    {
      about: "recorded ratios",
      forms: WATCHED,
      tensors: (isFaulty, step) => [
        weight("w", spread(1, step)),
        logged("update_ratio/w", isFaulty && step >= 30 ? 1000 : 0.001, "update_ratio"),
      ],
      tensor: "w",
      step: 30,
    },
    {
      about: "stored weights",
      forms: STORED,
      count: 12,
      tensors: (isFaulty, step) => [weight("w", spread(isFaulty && step >= 6 ? 1000 : 1, step))],
      tensor: "w",
      step: 6,
    },
  ],
  DeadRelu: [
    {
      about: "recorded shares",
      forms: WATCHED,
      tensors: (isFaulty, step) => [
        rectified(isFaulty ? 8 : 1, step),
        logged("dead_units/relu_output_0", isFaulty ? 1 : 1 / 8, "dead_units"),
      ],
      tensor: "relu_output_0",
      step: 0,
    },
    {
      about: "stored outputs",
      forms: STORED,
      tensors: (isFaulty, step) => [rectified(isFaulty ? 8 : 1, step)],
      tensor: "relu_output_0",
      step: 0,
    },
    {
      about: "images with their channels last",
      forms: STORED,
      tensors: (isFaulty, step) => [
        { ...shaped(rectified(isFaulty ? 6 : 1, step), 4, 4, 4, 8), name: "conv/Relu:0" },
      ],
      tensor: "conv/Relu:0",
      step: 0,
    },
  ],
  SaturatedActivation: [
    {
      tensors: (isFaulty, step) => [
        shaped(input("tanh_input_0", spread(isFaulty ? 100 : 1, step, 64 * 4)), 64, 4),
      ],
      tensor: "tanh_input_0",
      step: 0,
    },
  ],
  PoorWeightInitialization: [
    {
      about: "growing activations",
      count: 4,
      tensors: (isFaulty, step) =>
        range(0, 5).map((layer) =>
          activation(`relu${layer}_output_0`, spread(isFaulty ? 30 ** layer : 1, step + layer)),
        ),
      tensor: "relu4_output_0",
      step: 0,
    },
    {
      about: "a stuck start",
      count: 120,
      tensors: (isFaulty, step) => [loss(isFaulty ? 2.3 : falling(step)), gradient("w", spread(1e-7, step))],
      tensor: null,
      step: 0,
    },
  ],
  CheckInputImages: [
    {
      count: 4,
      tensors: (isFaulty, step) => [
        shaped(
          input(
            "images",
            spread(1, step, 192).map((number) => (isFaulty ? 128 + 60 * number : number)),
          ),
          4,
          3,
          4,
          4,
        ),
      ],
      tensor: "images",
      step: 0,
    },
  ],
  NLPSequenceRatio: [
    {
      about: "padding",
      count: 4,
      tensors: (isFaulty) => [
        integers(
          input(
            "input_ids",
            filled(20, (at) => (at < (isFaulty ? 18 : 2) ? 0 : at)),
          ),
        ),
      ],
      tensor: "input_ids",
      step: 0,
    },
    {
      about: "another token",
      forms: STORED,
      parameters: { token_values: [0, 100] },
      count: 4,
      tensors: (isFaulty) => [
        integers(
          input(
            "input_ids",
            filled(20, (at) => (at < (isFaulty ? 18 : 2) ? 100 : at)),
          ),
        ),
      ],
      tensor: "input_ids",
      step: 0,
    },
  ],
  ClassImbalance: [
    {
      about: "a rare class",
      count: 10,
      tensors: (isFaulty) => classes((at) => (isFaulty ? Number(at < 2) : at % 2), Number).slice(0, 1),
      tensor: "labels",
      step: 9,
    },
    {
      about: "a mispredicted class",
      forms: STORED,
      count: 10,
      tensors: (isFaulty) =>
        classes(
          (at) => at % 2,
          (at) => (isFaulty ? 0 : at % 2),
        ),
      tensor: "labels",
      step: 9,
    },
  ],
  Confusion: [
    {
      forms: STORED,
      count: 3,
      tensors: (isFaulty) =>
        classes(
          (at) => at % 3,
          (at) => (isFaulty ? at % 2 : at % 3),
        ),
      tensor: "predictions",
      step: 2,
    },
  ],
  LossNotDecreasing: [
    {
      count: 200,
      tensors: (isFaulty, step) => [loss(isFaulty ? 2.3 + noise(step) / 100 : falling(step))],
      tensor: "loss",
      step: 199,
    },
  ],
  LossSpike: [
    {
      count: 200,
      tensors: (isFaulty, step) => [loss(isFaulty && step >= 150 && step < 155 ? 100 : falling(step))],
      tensor: "loss",
      step: 150,
    },
  ],
  GradNormSpike: [
    {
      about: "a recorded norm",
      forms: WATCHED,
      count: 200,
      tensors: (isFaulty, step) => [
        logged("gradient_norm", isFaulty && step >= 150 && step < 155 ? 1e4 : 1 + noise(step) / 10),
      ],
      tensor: "gradient_norm",
      step: 150,
    },
    {
      about: "gradients alone",
      count: 200,
      tensors: (isFaulty, step) => [
        gradient("v", spread(1, step)),
        gradient("w", spread(isFaulty && step >= 150 && step < 155 ? 1e4 : 1, step)),
      ],
      tensor: null,
      step: 150,
    },
  ],
  Divergence: [
    {
      count: 200,
      tensors: (isFaulty, step) => [loss(isFaulty && step >= 80 ? 50 + noise(step) : falling(step))],
      tensor: "loss",
      step: 80,
    },
  ],
  Overfit: [
    {
      steps: (isFaulty) =>
        withEvaluations(falling, (round) => (isFaulty && round >= 10 ? round : falling(10 * round + 9))),
      tensor: "loss",
      step: 120,
    },
  ],
  Overtraining: [
    {
      steps: (isFaulty) =>
        withEvaluations(
          (step) => 5 - step / 50,
          (round) => 5 - (isFaulty ? Math.min(round, 3) : round) / 5,
        ),
      tensor: "loss",
      step: 43,
    },
  ],
  OverflowRisk: [
    {
      parameters: { format: "float16" },
      count: 6,
      tensors: (isFaulty, step) => [activation("fc_output_0", [1, isFaulty && step >= 4 ? 60000 : 600])],
      tensor: "fc_output_0",
      step: 4,
    },
    {
      about: "clipped fp8",
      count: 6,
      tensors: (isFaulty, step) => [
        {
          ...activation("fc_output_0", [0, 0]),
          dtype: "float8_e4m3fn",
          data: Uint8Array.of(0x38, isFaulty && step >= 4 ? 0x7e : 0x60), // 1, and 448 or 32
        },
      ],
      tensor: "fc_output_0",
      step: 4,
    },
  ],
  Underflow: [
    {
      tensors: (isFaulty, step) => [gradient("w", spread(isFaulty ? 1e-10 : 1e-3, step))],
      tensor: "gradient/w",
      step: 0,
    },
    {
      about: "a loss scale",
      forms: WATCHED,
      tensors: (isFaulty, step) => [
        gradient("w", spread(1e-10, step)),
        logged("loss_scale", isFaulty ? 1 : 65536),
      ],
      tensor: "gradient/w",
      step: 0,
    },
  ],
  LostUpdate: [
    {
      about: "stored weights",
      forms: STORED,
      tensors: (isFaulty, step) => [
        inBfloat16(weight("w", spread(1, isFaulty ? 0 : step))),
        gradient("w", spread(1e-3, step)),
      ],
      tensor: "w",
      step: 1,
    },
    {
      about: "recorded ratios",
      forms: WATCHED,
      tensors: (isFaulty, step) => [
        inBfloat16(weight("w", spread(1, isFaulty ? 0 : step))),
        gradient("w", spread(1e-3, step)),
        logged("update_ratio/w", isFaulty ? 0 : 0.05, "update_ratio"),
      ],
      tensor: "w",
      step: 0,
    },
  ],
  LossScaleCollapse: [
    {
      count: 120,
      tensors: (isFaulty, step) => [logged("loss_scale", isFaulty && step >= 100 ? 2 ** -10 : 65536)],
      tensor: "loss_scale",
      step: 100,
    },
  ],
  TreeDepth: [
    {
      count: 4,
      tensors: (isFaulty) => [vector("trees/Node", range(0, isFaulty ? 3 : 127), "trees")],
      tensor: "trees/Node",
      step: 0,
    },
  ],
  FeatureImportanceOverweight: [
    {
      count: 4,
      tensors: (isFaulty) =>
        range(0, 20).map((feature) =>
          scalar(`feature_importance/weight/f${feature}`, isFaulty && feature === 7 ? 5000 : 10),
        ),
      tensor: "feature_importance/weight/f7",
      step: 3,
    },
  ],
};
