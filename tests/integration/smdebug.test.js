// Real smdebug reads what libtrialscope wrote.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { watched } from "../support/digest.js";
import { assertTrial, sha256 } from "../support/expectations.js";
import { built, eventsPath, newFolder, ROOT } from "../support/files.js";
import { Random, randomTensor } from "../support/random-trial.js";
import { openInWasm } from "../support/readers.js";
import { ORACLE, ORACLE_ENV } from "../support/smdebug.js";
import { expectationOf, record, scalar } from "../support/writer.js";

const READS = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex128"];
const ONLY_WRITES = ["int8", "int16", "uint16", "uint32", "uint64", "complex64"];

function smdebug(script, path) {
  // On a trial that it dislikes, smdebug waits forever.
  const options = { env: ORACLE_ENV, timeout: 120_000, maxBuffer: 1 << 26, encoding: "utf8" };
  const output = execFileSync(ORACLE, [join(ROOT, "tests/integration", script), path], options);
  return JSON.parse(output.trim().split("\n").at(-1));
}

/** Order is of no account, and smdebug gives no statistics. */
function normalised({ workers, modes, collections, tensors, ...rest }) {
  const mapValues = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
  const byPlace = (samples) =>
    Object.fromEntries(
      samples.map((sample) => [`${sample.step} ${sample.worker}`, { ...sample, stats: null }]),
    );
  return {
    ...rest,
    workers: workers.toSorted(),
    modes: modes.toSorted(),
    collections: mapValues(collections, (names) => names.toSorted()),
    tensors: mapValues(tensors, ({ steps, samples }) => ({ steps, samples: byPlace(samples) })),
  };
}

function assertSmdebugReads(workers) {
  const folder = newFolder();
  for (const worker of workers) record({ folder, ...worker });
  assert.deepEqual(normalised(smdebug("read_with_smdebug.py", folder)), normalised(expectationOf(workers)));
}

const SCHEDULE = [
  { step: 0, mode: "TRAIN", modeStep: 0 },
  { step: 1, mode: "EVAL", modeStep: 0 },
  { step: 999, mode: "TRAIN", modeStep: 500 },
  { step: 1000, mode: "PREDICT", modeStep: 3 },
  { step: 5_000_000_000, mode: "TRAIN", modeStep: 4_000_000_000 },
];

function workerWriting(seed, schedule, options) {
  const random = new Random(seed);
  const tensors = () => [
    ...READS.flatMap((dtype) =>
      [[], [7], [2, 1, 3]].map((shape) => ({
        ...randomTensor(random, `${dtype} größe/${shape.length}:0`, dtype, shape),
        collection: dtype,
      })),
    ),
    { ...randomTensor(random, "words", "string", [4]), collection: undefined },
    { ...randomTensor(random, "layer/weight", "float32", [300, 400]), collection: "weights" },
  ];
  return {
    patterns: { floats: "^(?!int).*float" },
    steps: schedule.map((step) => ({ ...step, tensors: tensors() })),
    ...options,
  };
}

test("every dtype that smdebug can read, across modes", () =>
  assertSmdebugReads([workerWriting(1, SCHEDULE)]));

test("a run with no modes", () => assertSmdebugReads([workerWriting(2, [{ step: 0 }, { step: 5 }])]));

test("two devices as workers", () => {
  assertSmdebugReads(
    [0, 1].map((gpu) =>
      workerWriting(gpu, SCHEDULE, { worker: `/replica:0/task:0/device:GPU:${gpu}`, workerCount: 2 }),
    ),
  );
});

test("two workers, of which one died early", () => {
  const train = [0, 1, 2, 3].map((step) => ({ step, mode: "TRAIN" }));
  assertSmdebugReads([
    workerWriting(3, train, { worker: "worker_0", workerCount: 2 }),
    workerWriting(4, train.slice(0, 2), { worker: "worker_1", workerCount: 2, dies: true }),
  ]);
});

test("what smdebug writes but cannot read back is encoded as it would encode it, with true checksums", () => {
  const random = new Random(5);
  const tensors = [
    ...[...READS, ...ONLY_WRITES].map((dtype) => randomTensor(random, dtype, dtype, [3, 5])),
    randomTensor(random, "float32 empty", "float32", [0, 4]),
  ];
  const folder = record({ checksums: true, steps: [{ step: 0, tensors }] });
  const expected = Object.fromEntries(
    tensors.map(({ name, data }) => [name, { alike: true, sha256: sha256(data) }]),
  );
  assert.deepEqual(smdebug("compare_records.py", join(folder, eventsPath(0))), expected);
});

test("both readers agree on the example's run", async (t) => {
  const folder = newFolder();
  execFileSync(built("examples/train"), [folder, "--steps", "30"]);
  const found = smdebug("read_with_smdebug.py", folder);
  assert.equal(found.all_steps.length, 33);
  await assertTrial(await openInWasm(t, folder), found);
});

test("a run that was resumed shows its last attempt, and only what was stored", () => {
  const [first, second] = [workerWriting(5, SCHEDULE.slice(0, 4)), workerWriting(6, SCHEDULE.slice(2, 3))];
  const watching = ({ steps, ...worker }) => ({
    ...worker,
    steps: steps.map((step) => ({ ...step, tensors: [...step.tensors, watched(scalar("seen", 1))] })),
  });
  const folder = record({
    folder: record({ ...watching(first), dies: true }),
    ...watching(second),
    resume: true,
  });
  const expected = expectationOf([{ ...first, steps: [...first.steps.slice(0, 2), ...second.steps] }]);
  const found = smdebug("read_with_smdebug.py", folder);
  assert.deepEqual(normalised({ ...found, collections: {} }), normalised({ ...expected, collections: {} }));
});
