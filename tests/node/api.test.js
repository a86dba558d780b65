import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { openTrial, RowFlag, TrialError } from "trialscope";
import { assertTrial } from "../support/expectations.js";
import { eventsPath, expectedOf, indexPath, newFolder, unpack } from "../support/files.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { memorySource } from "../support/memory-source.js";
import { expectationOf, record, scalar, vector } from "../support/writer.js";

const stepsOf = (name, numbers) => numbers.map((number, step) => ({ step, tensors: [scalar(name, number)] }));

describe("series", () => {
  test("a tensor of one element has a value column, which keeps NaN and infinities", async (t) => {
    const trial = await open(t, record({ steps: stepsOf("loss", [0.5, Infinity, -Infinity, NaN]) }));
    const { value, mean, inf, nan, flags } = await trial.series("loss");
    assert.deepEqual([...value], [0.5, Infinity, -Infinity, NaN]);
    assert.deepEqual([...mean], [0.5, NaN, NaN, NaN]);
    assert.deepEqual(
      [[...inf], [...nan]],
      [
        [0, 1, 1, 0],
        [0, 0, 0, 1],
      ],
    );
    assert.deepEqual([...flags], [0, RowFlag.positiveInf, RowFlag.negativeInf, RowFlag.nan]);
  });

  test("other tensors have none", async (t) => {
    const trial = await open(t, unpack("dtypes"));
    for (const name of ["float32", "empty", "strings"])
      assert.equal((await trial.series(name)).value, undefined);
    assert.deepEqual([...(await trial.series("strings")).count], [4, 4, 4, 4]);
  });

  test("with a mode, steps are that mode's, and a mode without the tensor gives no rows", async (t) => {
    const trial = await open(t, unpack("pytorch-blowup"));
    const { step, globalStep } = await trial.series("log_output_0", { mode: "EVAL" });
    assert.deepEqual(
      [[...step], [...globalStep]],
      [
        [0, 1],
        [6, 7],
      ],
    );
    assert.equal((await trial.series("gradient/Net_fc1.bias", { mode: "EVAL" })).step.length, 0);
  });

  test("saved reductions show a blow-up, though they cannot count it", async (t) => {
    const reduced = (max, variance) => [
      scalar("smdebug/reductions/max/g", max, "gradients"),
      scalar("smdebug/reductions/variance/g", variance, "gradients"),
    ];
    const steps = [reduced(2, 9), reduced(Infinity, NaN), reduced(NaN, NaN)].map((tensors, step) => ({
      step,
      tensors,
    }));
    const trial = await open(t, record({ steps }));
    assert.deepEqual(await trial.collections(), { default: [], gradients: ["g"] });
    const { max, std, min, nan, flags } = await trial.series("g");
    assert.deepEqual([[...max], std[0], min[0], nan[2]], [[2, Infinity, NaN], 3, NaN, NaN]);
    assert.deepEqual(
      [...flags],
      [0, RowFlag.positiveInf, RowFlag.nan].map((flag) => flag + RowFlag.fromReductions),
    );
  });

  test("a value wins over reductions beside it", async (t) => {
    const trial = await open(
      t,
      record({
        steps: [{ step: 0, tensors: [scalar("smdebug/reductions/std/w", 99), vector("w", [1, 3])] }],
      }),
    );
    assert.deepEqual([...(await trial.series("w")).std], [1]);
    assert.deepEqual((await trial.reductions("w", 0)).values, { std: 99 });
  });
});

test("a mode's step is found where only one worker is in that mode", async (t) => {
  const stepOf = (mode, modeStep, name) => [{ step: 0, mode, modeStep, tensors: [vector(name, [7])] }];
  const folder = record({ worker: "worker_0", workerCount: 2, steps: stepOf("EVAL", 5, "score") });
  record({ folder, worker: "worker_1", workerCount: 2, steps: stepOf("TRAIN", 0, "loss") });
  const trial = await open(t, folder);
  assert.deepEqual(await trial.tensorNames({ mode: "EVAL", step: 5 }), ["score"]);
  assert.equal((await trial.tensorInfo("score", { mode: "EVAL", step: 5 })).worker, "worker_0");
  await assert.rejects(trial.tensorInfo("score", { mode: "TRAIN", step: 0 }), { code: "not_found" });
});

test("with no worker named, the first in natural order that has the tensor answers", async (t) => {
  const folder = newFolder();
  record({
    folder,
    worker: "worker_10",
    workerCount: 2,
    steps: [{ step: 0, tensors: [scalar("both", 10), scalar("only", 10)] }],
  });
  record({ folder, worker: "worker_2", workerCount: 2, steps: stepsOf("both", [2]) });
  const trial = await open(t, folder);
  assert.deepEqual((await trial.info()).workers, ["worker_2", "worker_10"]);
  assert.deepEqual([...(await trial.series("both")).value], [2]);
  assert.deepEqual([...(await trial.value("both", 0)).data], [2]);
  assert.deepEqual([...(await trial.value("only", 0)).data], [10]);
  assert.deepEqual(await trial.tensorNames({ worker: "worker_2" }), ["both"]);
});

test("a mode's step number that repeats means the last such step with the tensor", async (t) => {
  const steps = [[scalar("loss", 1), scalar("early", 1)], [scalar("loss", 2)]].map((tensors, step) => ({
    step,
    mode: "EVAL",
    modeStep: 0,
    tensors,
  }));
  const trial = await open(t, record({ steps }));
  assert.deepEqual(await trial.tensorNames({ mode: "EVAL", step: 0 }), ["early", "loss"]);
  assert.deepEqual([...(await trial.value("loss", 0, { mode: "EVAL" })).data], [2]);
  assert.deepEqual([...(await trial.value("early", 0, { mode: "EVAL" })).data], [1]);
  assert.deepEqual([...(await trial.series("loss", { mode: "EVAL" })).globalStep], [0, 1]);
});

test("tensorNames combines its filters", async (t) => {
  const trial = await open(t, unpack("pytorch-blowup"));
  assert.deepEqual(await trial.tensorNames({ collection: "gradients", regex: "fc2" }), [
    "gradient/Net_fc2.bias",
    "gradient/Net_fc2.weight",
  ]);
  assert.deepEqual(await trial.tensorNames({ regex: /^net_fc\d\.BIAS/gi }), ["Net_fc1.bias", "Net_fc2.bias"]);
  assert.deepEqual(await trial.tensorNames({ collection: "gradients", mode: "EVAL" }), []);
  assert.deepEqual(await trial.tensorNames({ step: 99 }), []);
});

test("tensorInfo tells what was saved", async (t) => {
  const trial = await open(t, unpack("pytorch-reductions"));
  const common = { shape: [12, 64], worker: "worker_0", role: null, module: null };
  assert.deepEqual(await trial.tensorInfo("Net_fc1.weight"), {
    ...common,
    dtype: "float32",
    saved: "values",
    stepCount: 4,
  });
  assert.deepEqual(await trial.tensorInfo("gradient/Net_fc1.weight"), {
    ...common,
    dtype: null,
    saved: "reductions",
    stepCount: 3,
  });
});

test("a wrong question is answered with what there is", async (t) => {
  const trial = await open(t, unpack("pytorch-ddp"));
  const cases = [
    [trial.series("fc1.wieght"), "not_found", /nearest names: Net_fc1\.weight, gradient\/Net_fc1\.weight\./],
    [trial.series("zzzzzz"), "not_found", /no tensor named "zzzzzz"\. List/],
    [
      trial.value("Net_fc1.weight", 3),
      "not_found",
      /global step 3\. The nearest steps that have it are 2 and 4/,
    ],
    [trial.value("Net_fc1.weight", 0, { mode: "PREDICT" }), "not_found", /any PREDICT step/],
    [trial.series("Net_fc1.weight", { worker: "w" }), "not_found", /Its workers: worker_0, worker_1/],
    [trial.tensorNames({ collection: "weight" }), "not_found", /Its collections: .*weights/],
    [trial.stepMode(1), "not_found", /no global step 1/],
    [trial.steps({ mode: "train" }), "bad_argument", /TRAIN, EVAL/],
    [trial.value("Net_fc1.weight", 0.5), "bad_argument", /whole number/],
    [trial.value("Net_fc1.weight"), "bad_argument", /step is needed/],
    [trial.series(), "bad_argument", /name is needed/],
    [trial.tensorNames({ regex: "(" }), "bad_argument", /not a valid pattern/],
    [openTrial(["a"]), "bad_argument", /path, a URL/],
    [openTrial("http://me:secret@127.0.0.1/"), "bad_argument", /^(?!.*secret).*password/],
    [openTrial(42), "bad_argument", /path, a URL/],
    [openTrial("gs://bucket/run"), "bad_argument", /only http and https/],
  ];
  await Promise.all(
    cases.map(([answer, code, message]) => assert.rejects(answer, { name: "TrialError", code, message })),
  );
});

describe("refresh", () => {
  test("follows a running job, reading only what is new", async (t) => {
    const finished = unpack("pytorch-blowup");
    const folder = newFolder();
    cpSync(finished, folder, { recursive: true, filter: (path) => !/0{11}[5-7]|\.ts$/.test(path) });
    const source = memorySource(folder);
    const trial = await open(t, source);
    assert.deepEqual(await trial.steps(), [0, 1, 2, 3, 4]);
    assert.deepEqual([(await trial.info()).ended, (await trial.info()).modes], [false, ["TRAIN"]]);

    source.load(finished);
    source.reads.length = 0;
    void trial.refresh();
    assert.equal((await trial.steps()).length, 8, "a call waits for a refresh under way");
    assert.deepEqual(
      source.reads.filter((path) => !path.startsWith("collections/")),
      // The starts of the first and the latest file tell whether this is still the same run.
      [eventsPath(0), eventsPath(4), ...[5, 6, 7].map((step) => indexPath(step)), eventsPath(7)],
    );
    await assertTrial(trial, expectedOf("pytorch-blowup"));
  });

  for (const [build, openIn] of Object.entries(READERS)) {
    test(`starts over when the folder holds another run, ${build}`, async (t) => {
      const folder = record({ steps: stepsOf("loss", [1, 2, 3]) });
      const trial = await openIn(t, folder);
      for (const worker of [
        { steps: stepsOf("longer", [4, 5, 6, 7]) },
        { steps: stepsOf("shorter", [8]), dies: true },
      ]) {
        rmSync(folder, { recursive: true });
        await assert.rejects(trial.refresh(), { message: /no such folder/ });
        assert.ok((await trial.steps()).length > 0, "a failed refresh keeps what was known");
        record({ folder, ...worker });
        await trial.refresh();
        await assertTrial(trial, expectationOf([worker]));
      }
    });
  }

  test("notices that a resumed run has overwritten the last steps", async (t) => {
    const folder = record({ steps: stepsOf("loss", [0, 1, 2]), dies: true, noDigest: true });
    const trial = await open(t, folder);
    cpSync(record({ steps: stepsOf("new", [0, 1, 2, 3]).slice(2), noDigest: true }), folder, {
      recursive: true,
    });
    await trial.refresh();
    assert.deepEqual([...(await trial.series("new")).step], [2, 3]);
    assert.deepEqual([...(await trial.series("loss")).step], [0, 1]);
  });

  test("fails in an outage, and keeps what was known", async (t) => {
    const source = memorySource(unpack("unfinished"));
    const trial = await open(t, source);
    const { list, read } = source;
    source.read = () => Promise.reject(new Error("busy"));
    source.list = (folder) => (/^(index|events)/.test(folder) ? source.read() : list.call(source, folder));
    await assert.rejects(trial.refresh(), { code: "unreadable", message: /busy/ });
    assert.deepEqual(await trial.steps(), [0, 1, 2]);
    Object.assign(source, { list, read });
    await trial.refresh();
    await assertTrial(trial, expectedOf("unfinished"));
  });

  test("that is interrupted in a scan says so, until the next one", async (t) => {
    const folder = record({ steps: stepsOf("loss", [0]), dies: true, noDigest: true });
    const source = memorySource(folder);
    const trial = await open(t, source);
    cpSync(join(record({ steps: stepsOf("loss", [0, 1]).slice(1) }), "events"), join(folder, "events"), {
      recursive: true,
    });
    source.load(folder);
    const controller = new AbortController();
    source.reads.push = (path) => path === eventsPath(1) && controller.abort();
    await assert.rejects(trial.refresh({ signal: controller.signal }), { name: "AbortError" });
    assert.match((await trial.info()).problems[0].message, /interrupted/);
    await trial.refresh();
    assert.deepEqual([await trial.steps(), (await trial.info()).problems], [[0, 1], []]);
  });

  test("waits for the calls under way", async (t) => {
    const folder = unpack("pytorch-blowup");
    rmSync(join(folder, "collections"), { recursive: true });
    const trial = await open(t, folder);
    const order = [];
    await Promise.all([
      trial.series("log_output_0").then(() => order.push("series")),
      trial.refresh().then(() => order.push("refresh")),
    ]);
    assert.deepEqual(order, ["series", "refresh"]);
  });

  test("takes in an index that arrives after its events", async (t) => {
    const folder = unpack("pytorch-reductions");
    rmSync(join(folder, indexPath(4)));
    const trial = await open(t, folder);
    assert.equal((await trial.reductions("gradient/Net_fc1.bias", 4)).shape, null);
    cpSync(unpack("pytorch-reductions"), folder, { recursive: true });
    await trial.refresh();
    await assertTrial(trial, expectedOf("pytorch-reductions"));
  });
});

describe("long calls", () => {
  test("report progress up to their total", async (t) => {
    const reports = [];
    const trial = await open(t, unpack("pytorch-blowup"));
    await trial.series("log_output_0", { onProgress: (progress) => reports.push(progress) });
    assert.deepEqual(
      [reports[0], reports.at(-1)],
      [
        { done: 1, total: 8 },
        { done: 8, total: 8 },
      ],
    );
  });

  test("stop at a signal, and leave the trial usable", async (t) => {
    const trial = await open(t, unpack("pytorch-blowup"));
    const controller = new AbortController();
    await assert.rejects(
      trial.series("log_output_0", { signal: controller.signal, onProgress: () => controller.abort() }),
      { name: "AbortError" },
    );
    assert.deepEqual((await trial.info()).problems, []);
    assert.equal((await trial.series("log_output_0")).step.length, 8);
  });

  test("are rejected by close, as are later ones", async () => {
    const trial = await openTrial(unpack("pytorch-blowup"));
    await assert.rejects(trial.series("log_output_0", { onProgress: () => trial.close() }), {
      code: "closed",
    });
    await assert.rejects(trial.steps(), (error) => error instanceof TrialError && error.code === "closed");
  });

  test("stop even if the source never answers", async (t) => {
    const source = memorySource(unpack("unfinished"));
    const trial = await open(t, source);
    const controller = new AbortController();
    source.read = () => new Promise(() => controller.abort());
    await assert.rejects(trial.series("w", { signal: controller.signal }), { name: "AbortError" });
  });

  test("stop while they wait their turn", async (t) => {
    const source = memorySource(unpack("unfinished"));
    const trial = await open(t, source);
    source.read = () => new Promise(() => undefined);
    trial.series("w").catch(() => undefined);
    const controller = new AbortController();
    const refreshing = assert.rejects(trial.refresh({ signal: controller.signal }), { name: "AbortError" });
    await assert.rejects(trial.series("w", { signal: AbortSignal.abort() }), { name: "AbortError" });
    controller.abort();
    await refreshing;
    assert.deepEqual(await trial.steps(), [0, 1, 2]);
  });

  test("may run side by side", async (t) => {
    const trial = await open(t, unpack("pytorch-blowup"));
    const names = await trial.tensorNames();
    const together = await Promise.all(names.map((name) => trial.series(name)));
    for (const [index, name] of names.entries()) assert.deepEqual(together[index], await trial.series(name));
  });
});
