// What the golden trial of digest version 1 holds. Its numbers come from formulas that any machine gets alike.
import { range, watched } from "./digest.js";
import { DTYPES } from "./reference.js";
import { scalar, vector } from "./writer.js";

function everyDtype() {
  return Object.entries(DTYPES).flatMap(([dtype, { array, complex }]) =>
    [[], [2, 3], [0]].map((shape) => {
      const count = shape.reduce((a, b) => a * b, 1) * (complex ? 2 : 1);
      const item = (at) =>
        dtype === "string"
          ? `größe ${at}`
          : dtype.endsWith("int64")
            ? BigInt(at + 1)
            : (at + 1) % (dtype === "bool" ? 2 : 9);
      const data = (array ?? Array).from({ length: count }, (_, at) => item(at));
      return { name: `${dtype} [${shape}]`, dtype, shape, data, statisticsOnly: shape.length !== 2 };
    }),
  );
}

function stepOf(step, attempt) {
  const isEval = step % 10 === 9;
  const bell = range(0, 600).map((at) => ((at * 37) % 101) + ((at * 59) % 103) - 101 + step / 64);
  const wide = range(0, 80).map((at) => (at % 3 ? 1 : -1) * 2 ** -at);
  const tensors = [
    ...(step % 256 === 0 || step > 1034
      ? [
          {
            ...vector("fc.weight", bell, "weights"),
            role: "weight",
            module: "fc",
            statisticsOnly: step % 512 !== 0 && step !== 1038,
          },
        ]
      : []),
    watched(scalar("loss", attempt + 1 / (step + 1), "losses")),
    ...(step > 1030 && !isEval
      ? [
          watched({
            ...vector("gradient", step === 1036 ? [...wide, NaN, -Infinity, 0] : wide),
            role: "gradient",
          }),
        ]
      : []),
    ...(step === 3 ? everyDtype() : []),
  ];
  return {
    step,
    mode: isEval ? "EVAL" : "TRAIN",
    modeStep: isEval ? (step - 9) / 10 : step - Math.floor(step / 10),
    tensors,
  };
}

const stepsOf = (start, end, attempt) => range(start, end).map((step) => stepOf(step, attempt));
const first = { worker: "worker_0", workerCount: 2, dies: true };
const second = { worker: "/replica:0/task:1", workerCount: 2, steps: stepsOf(1037, 1040, 0) };

/**
 * The arguments of each `record`, in order. They leave a full segment and a short one, a restart, a journal with steps
 * in it, and one closed worker.
 */
export const GOLDEN_RECORDINGS = [
  { ...first, steps: stepsOf(0, 1040, 0) },
  { ...first, resume: true, steps: stepsOf(1035, 1042, 1) },
  second,
];

/** By attempt: the workers as a reader should find them. */
export const GOLDEN_ATTEMPTS = [
  [GOLDEN_RECORDINGS[0], second],
  [{ ...first, steps: [...stepsOf(0, 1035, 0), ...stepsOf(1035, 1042, 1)] }, second],
];
