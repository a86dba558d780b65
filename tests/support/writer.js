// Records trials through libtrialscope, and says what a reader should then find.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { bytesOf, sha256 } from "./expectations.js";
import { built, newFolder } from "./files.js";
import { DTYPES, numbersOf, statsOf } from "./reference.js";

const MODE_CODES = { TRAIN: 1, EVAL: 2, PREDICT: 3, GLOBAL: 4 };

/** A float32 vector. */
export const vector = (name, numbers, collection) => ({
  name,
  dtype: "float32",
  shape: [numbers.length],
  data: Float32Array.from(numbers),
  collection,
});

export const scalar = (name, number, collection) => ({ ...vector(name, [number], collection), shape: [] });

function writeCall({ dtype, data, ...rest }) {
  const elements = dtype === "string" ? { strings: data } : { hex: bytesOf(data).toString("hex") };
  return { call: "write", dtype: DTYPES[dtype].code, ...rest, ...elements };
}

const stepCalls = ({ step, mode = "GLOBAL", modeStep = step, tensors, trace, replay, seen, cost }) => [
  ...(replay ? [{ call: "attach", kind: "replay", step, content: replay }] : []),
  ...(trace ? [{ call: "attach", kind: "trace", step, content: JSON.stringify(trace) }] : []),
  ...(seen ? [{ call: "attach", kind: "seen", step, content: JSON.stringify(seen) }] : []),
  { call: "begin", step, mode: MODE_CODES[mode], modeStep },
  ...tensors.map(writeCall),
  { call: "end", ...cost },
];

const script = (calls) => calls.map((call) => `${JSON.stringify(call)}\n`).join("");

/**
 * Runs one worker. `steps` are { step, mode, modeStep, tensors }, and `patterns` are by collection.
 * A step may have an op `trace`, observations that were `seen`, and a text as its `replay` file.
 * Its `cost` is the nanoseconds `spent` and `elapsed` so far. A worker that `dies` never closes. Gives the folder.
 */
export function record({ folder = newFolder(), steps, patterns = {}, dies = false, ...options }) {
  const calls = [
    { call: "open", ...options },
    ...Object.entries(patterns).map(([collection, pattern]) => ({ call: "pattern", collection, pattern })),
    ...steps.flatMap(stepCalls),
    { call: dies ? "die" : "close" },
  ];
  execFileSync(built("tests/tools/write_trial"), [folder], { input: script(calls), stdio: "pipe" });
  return folder;
}

/** A worker that runs beside the test, and is killed when that ends. */
export function startJob(t, { folder = newFolder(), ...options } = {}) {
  const child = spawn(built("tests/tools/write_trial"), [folder], {
    stdio: ["pipe", "pipe", options.isToFail ? "ignore" : "inherit"],
  });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (calls) => child.stdin.write(script(calls));
  child.stdin.on("error", () => undefined); // it may be killed with input to go
  t.after(() => child.kill());
  send([{ call: "open", ...options }]);
  return {
    folder,
    /** True once readers can see the steps, and false if the job is killed first. */
    async write(steps) {
      send([...steps.flatMap(stepCalls), { call: "flush" }]);
      return !(await lines.next()).done;
    },
    async close() {
      send([{ call: "close" }]);
      child.stdin.end();
      assert.deepEqual(await exited, [0, null]);
    },
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

function sampleOf({ dtype, shape, data, statisticsOnly }, step, worker) {
  const elements =
    dtype === "string" ? { strings: data } : { sha256: sha256(data), stats: statsOf(numbersOf(dtype, data)) };
  const lacksValue = statisticsOnly && (dtype === "string" || shape.some((size) => size !== 1));
  return { step, worker, dtype, shape, ...(lacksValue && { lacksValue }), ...elements };
}

/** The expectation, in the corpus's form, for the arguments that each worker's `record` was given. */
export function expectationOf(workers) {
  const written = workers
    .flatMap(({ worker = "worker_0", steps }) =>
      steps.map((step) => ({ worker, mode: "GLOBAL", modeStep: step.step, ...step })),
    )
    .filter(({ tensors }) => tensors.length > 0)
    .sort((a, b) => a.step - b.step);
  const ended = !workers.some(({ dies }) => dies);
  const unique = (items) => [...new Set(items)];
  const byAll = written.filter(
    ({ step }) => written.filter((other) => other.step === step).length === workers.length,
  );
  const complete = written.filter(({ step }) => ended || step <= (byAll.at(-1)?.step ?? -1));
  const modes = unique(written.map(({ mode }) => mode)).filter((mode) => mode !== "GLOBAL");

  const tensors = {};
  const collections = { default: [] };
  for (const { step, worker, tensors: inStep } of written) {
    for (const tensor of inStep) {
      const entry = (tensors[tensor.name] ??= { steps: [], samples: [] });
      entry.steps = unique([...entry.steps, step]);
      entry.samples.push(sampleOf(tensor, step, worker));
      const collection = tensor.collection ?? "default";
      collections[collection] = unique([...(collections[collection] ?? []), tensor.name]);
    }
  }
  for (const [collection, pattern] of Object.entries(workers[0].patterns ?? {})) {
    collections[collection] = Object.keys(tensors).filter((name) => new RegExp(pattern).test(name));
  }
  return {
    ended,
    workers: workers.map(({ worker = "worker_0" }) => worker),
    modes,
    steps: {
      GLOBAL: unique(complete.map(({ step }) => step)),
      ...Object.fromEntries(
        modes.map((mode) => [
          mode,
          unique(complete.filter((each) => each.mode === mode).map(({ modeStep }) => modeStep)),
        ]),
      ),
    },
    all_steps: unique(written.map(({ step }) => step)),
    step_modes: Object.fromEntries(written.map(({ step, mode, modeStep }) => [step, [mode, modeStep]])),
    collections,
    tensors,
  };
}
