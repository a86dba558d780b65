// What the digest adds to a trial, and how little of it a question reads.
import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { RowFlag } from "trialscope";
import { indexed } from "../support/cli.js";
import { flipByte, JOURNAL, range, segmentsOf, watched, watchedSteps } from "../support/digest.js";
import { assertProblems, assertTrial } from "../support/expectations.js";
import { copyOf, eventsPath, expectedOf, indexPath, newFolder, unpack } from "../support/files.js";
import { memorySource } from "../support/memory-source.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { framed } from "../support/reference.js";
import { expectationOf, record, scalar, vector } from "../support/writer.js";

const stored = (numbers) =>
  numbers.map((number, step) => ({ step, tensors: [vector("w", [number, number])] }));

test("steps, names, series and histograms come from the digest alone", async (t) => {
  const source = memorySource(indexed(unpack("pytorch-blowup")));
  const trial = await open(t, source);
  const outsideDigest = () => source.reads.filter((path) => !/^(digest|collections)\//.test(path));
  assert.deepEqual(outsideDigest(), [eventsPath(0), eventsPath(7)], "only the witnesses' starts");
  source.reads.length = 0;
  for (const name of await trial.tensorNames({ step: (await trial.steps())[0] }))
    await Promise.all([trial.series(name), trial.histograms(name), trial.tensorInfo(name)]);
  assert.deepEqual(outsideDigest(), []);
});

test("opening and one series take four rounds, and one read for each segment", async (t) => {
  const folder = record({
    steps: [...watchedSteps(0, 10_000), ...stored([1]).map((step) => ({ ...step, step: 10_000 }))],
    dies: true,
  });
  const source = memorySource(folder);
  const { value } = await (await open(t, source)).series("loss");
  assert.deepEqual([...value], range(0, 10_000));
  const segments = segmentsOf(folder);
  assert.equal(segments.length, 9);
  assert.deepEqual(
    source.reads.filter((path) => path.endsWith(".segment")),
    [...segments, ...segments],
  );
  assert.equal(source.rounds, 4);
});

test("the steps' folders are listed only if the job's own digest may not be the last word", async (t) => {
  const folder = record({ steps: stored([0, 1]) });
  const source = memorySource(folder);
  await open(t, source);
  assert.ok(!source.listings.includes("events/"));

  // As smdebug would carry on: with more steps, and a collections file of its own.
  const later = record({ steps: [{ step: 5, tensors: [vector("w", [5], "weights")] }], noDigest: true });
  cpSync(later, folder, { recursive: true });
  const trial = await open(t, folder);
  assert.deepEqual(await trial.steps(), [0, 1, 5]);
  await assertProblems(trial, /the digest lacks step 5/);
});

test("steps that were copied in beside a closed digest are found by info, verify and index", async (t) => {
  const worker = { steps: stored([0, 1, 2]) };
  const folder = record({ steps: worker.steps.slice(0, 2) });
  const longer = record(worker);
  for (const path of [eventsPath(2), indexPath(2)]) cpSync(join(longer, path), join(folder, path));
  await assertProblems(await open(t, folder), /the digest lacks step 2/);
  assert.equal((await (await open(t, folder)).verify()).ok, false);
  await assertTrial(await open(t, indexed(folder)), expectationOf([worker]));
});

describe("a tensor with statistics only", () => {
  const big = { name: "big", dtype: "int64", shape: [1, 1], data: BigInt64Array.of(2n ** 63n - 1n) };
  const w = (step) => ({
    ...vector("w", [step, 1, NaN]),
    role: "weight",
    module: "fc <1>",
    statisticsOnly: step !== 3,
  });
  const folder = record({ steps: range(0, 5).map((step) => ({ step, tensors: [w(step), watched(big)] })) });

  test("leaves no event file", () => {
    assert.deepEqual(
      range(0, 5).filter((step) => existsSync(join(folder, eventsPath(step)))),
      [3],
    );
  });

  test("has no value, but the error names the nearest step that has", async (t) => {
    await assert.rejects((await open(t, folder)).value("w", 0), {
      code: "not_found",
      message:
        /only statistics were saved of "w" at global step 0.*nearest global step that has its value is 3/,
    });
  });

  test("keeps a single number exactly", async (t) => {
    const { dtype, shape, data } = big;
    assert.deepEqual(await (await open(t, folder)).value("big", 2), { dtype, shape, data });
  });

  test("is described by tensorInfo", async (t) => {
    const trial = await open(t, folder);
    const common = { worker: "worker_0", stepCount: 5 };
    assert.deepEqual(await trial.tensorInfo("w"), {
      ...common,
      dtype: "float32",
      shape: [3],
      saved: "values",
      role: "weight",
      module: "fc <1>",
    });
    assert.deepEqual(await trial.tensorInfo("big"), {
      ...common,
      dtype: "int64",
      shape: [1, 1],
      saved: "statistics",
      role: null,
      module: null,
    });
  });
});

test("a trace is in order of execution, and the timeline names the first tensor to go bad", async (t) => {
  const [a, b, c] = [vector("a", [1, 3]), vector("b", [Infinity, NaN]), scalar("c", -Infinity)];
  const steps = [[a], [watched(c), b, { ...a, role: "input" }], [a, b, c]].map((tensors, step) => ({
    step,
    mode: "TRAIN",
    modeStep: step + 10,
    tensors,
  }));
  const startedAt = Date.now() / 1000;
  for (const dies of [true, false]) {
    const trial = await open(t, record({ steps, dies }));
    const { worker, tensors } = await trial.trace(11, { mode: "TRAIN" });
    assert.equal(worker, "worker_0");
    assert.deepEqual(
      tensors.map(({ name, saved, role, mean, nan, value }) => [name, saved, role, mean, nan, value]),
      [
        ["c", "statistics", null, NaN, 0, -Infinity],
        ["b", "values", null, NaN, 1, NaN],
        ["a", "values", "input", 2, 0, NaN],
      ],
    );
    const { nanTensors, infTensors, firstNonFinite, wallTime, attempt } = await trial.timeline();
    assert.deepEqual(
      [[...nanTensors], [...infTensors], firstNonFinite, [...attempt]],
      [
        [0, 1, 1],
        [0, 2, 2],
        [null, "c", "b"],
        [0, 0, 0],
      ],
    );
    assert.ok(wallTime.every((time) => time >= startedAt && time <= Date.now() / 1000 + 0.001));
    await assert.rejects(trial.trace(7), {
      code: "not_found",
      message: /nothing was recorded at global step 7.*is 2/,
    });
  }
  const { nanTensors, wallTime } = await (await open(t, unpack("unfinished"))).timeline();
  assert.deepEqual(
    [nanTensors[0], wallTime[0]],
    [NaN, NaN],
    "without a digest, health is unknown and not fine",
  );
});

for (const [build, openIn] of Object.entries(READERS)) {
  describe(`a stale digest, ${build}`, () => {
    /** Another run's files take the place of these steps'. */
    function overwrite(folder, steps) {
      const other = record({
        steps: range(0, 5).map((step) => ({ step, tensors: [scalar("new", 1), vector("w", [-step])] })),
      });
      for (const path of steps.flatMap((step) => [eventsPath(step), indexPath(step)]))
        cpSync(join(other, path), join(folder, path));
      return folder;
    }
    const overwritten = (steps) => overwrite(record({ steps: stored([0, 1, 2, 3, 4]) }), steps);
    const maxima = async (trial) => [...(await trial.series("w")).max];

    test("is noticed on opening if the first or the last step was replaced", async (t) => {
      const trial = await openIn(t, overwritten([2, 4]));
      await assertProblems(trial, /no longer matches the event files at 2 steps, among them step 2/, {
        checkFiles: false,
      });
      assert.deepEqual(await maxima(trial), [0, 1, -2, 3, -4]);
      assert.deepEqual([...(await (await openIn(t, overwritten([0, 1]))).series("new")).step], [0, 1]);
    });

    test("is noticed by reading a value, and by info, if one in between was", async (t) => {
      const reading = await openIn(t, overwritten([1, 2]));
      assert.deepEqual([...(await reading.value("w", 2)).data], [-2]);
      const asking = await openIn(t, overwritten([1, 2]));
      await asking.info();
      for (const trial of [reading, asking]) {
        await trial.refresh();
        await assertProblems(trial, /no longer matches the event files at 2 steps/, { checkFiles: false });
        assert.deepEqual(await maxima(trial), [0, -1, -2, 3, 4]);
      }
    });

    test("is noticed by a refresh", async (t) => {
      const folder = overwritten([]);
      const trial = await openIn(t, folder);
      overwrite(folder, [3, 4]);
      await trial.refresh();
      assert.deepEqual(await maxima(trial), [0, 1, 2, -3, -4]);
    });

    test("of a longer run shows none of that run, and `index` retires it", async (t) => {
      const folder = unpack("checksums");
      cpSync(join(indexed(unpack("pytorch-blowup")), "digest"), join(folder, "digest"), { recursive: true });
      await assertTrial(await openIn(t, folder), expectedOf("checksums"), { problems: /no longer matches/ });
      await assertTrial(await openIn(t, indexed(folder)), expectedOf("checksums"));
    });
  });
}

describe("damage", () => {
  test("to one element is found by reading the value, though its record has no checksum", async (t) => {
    const folder = record({ steps: [{ step: 0, tensors: [vector("w", range(0, 100))] }] });
    flipByte(join(folder, eventsPath(0)), 200);
    const trial = await open(t, folder);
    await assert.rejects(trial.value("w", 0), { code: "damaged", message: /does not match its checksum/ });
    assert.deepEqual([...(await trial.series("w")).max], [99]);
  });

  test("to one watched tensor's rows loses only those, and says so", async (t) => {
    const folder = record({ steps: watchedSteps(0, 1030) });
    flipByte(join(folder, segmentsOf(folder)[0]), 20);
    const trial = await open(t, folder);
    const { flags, value } = await trial.series("loss");
    assert.deepEqual(
      [...flags],
      range(0, 1030).map((step) => (step < 1024 ? RowFlag.unreadable : 0)),
    );
    assert.equal(value.at(-1), 1029);
    assert.deepEqual([...(await trial.series("w")).max], range(0, 1030));
    await assert.rejects(trial.value("loss", 5), {
      code: "damaged",
      message: /segment: the record at byte 0/,
    });
    await assertProblems(trial, /segment: the record at byte 0 is damaged/);
  });

  test("to the manifest loses no watched step", async (t) => {
    const worker = { steps: watchedSteps(0, 1030), dies: true };
    const folder = record(worker);
    flipByte(join(folder, JOURNAL), 3);
    const trial = await open(t, folder);
    assert.deepEqual([...(await trial.series("loss")).value], range(0, 1030));
    await assertProblems(trial, /journal: its start is damaged/);
  });

  test("to one step in the journal loses only that step", async (t) => {
    const folder = record({ steps: watchedSteps(0, 3), dies: true });
    flipByte(join(folder, JOURNAL), Math.floor(readFileSync(join(folder, JOURNAL)).length * 0.55));
    const trial = await open(t, folder);
    assert.deepEqual(await trial.steps(), [0, 2]);
    await assertProblems(trial, /some of its steps are damaged/);
  });

  test("goes away with a refresh, once the file has been copied again", async (t) => {
    const whole = record({ steps: watchedSteps(0, 3) });
    for (const offset of [20, -10]) {
      const folder = copyOf(whole);
      flipByte(join(folder, segmentsOf(folder)[0]), offset);
      const trial = await open(t, folder);
      assert.equal((await trial.verify()).ok, false);
      cpSync(whole, folder, { recursive: true });
      await trial.refresh();
      await assertTrial(trial, expectationOf([{ steps: watchedSteps(0, 3) }]));
    }
  });
});

test("with the event files deleted, the statistics remain", async (t) => {
  const folder = record({
    steps: stored([1, 2]).map((step) => ({ ...step, tensors: [...step.tensors, scalar("loss", 7)] })),
  });
  for (const name of ["events", "index"]) rmSync(join(folder, name), { recursive: true });
  const trial = await open(t, folder);
  await assertProblems(trial, /tfevents: the file is missing/);
  assert.deepEqual([...(await trial.series("w")).mean], [1, 2]);
  assert.deepEqual([...(await trial.value("loss", 1)).data], [7]);
});

test("a copy whose journal is older than its end marker says so", async (t) => {
  const folder = record({ steps: watchedSteps(0, 2), dies: true });
  writeFileSync(join(folder, "training_job_end.ts"), "");
  await assertProblems(await open(t, folder), /the run has ended but its digest has not/);
});

test("a digest of a later version is left alone, and the event files are read", async (t) => {
  const worker = { steps: stored([1, 2]) };
  const folder = record(worker);
  writeFileSync(join(folder, JOURNAL), framed([8, 2])); // a manifest whose version is 2
  await assertTrial(await open(t, folder), expectationOf([worker]), {
    problems: /version 2.*Upgrade trialscope/,
  });
  assert.throws(() => record({ folder, steps: [], resume: true }), /Upgrade trialscope/);
  assert.throws(() => indexed(folder), /not replaced/);
});

test("fields that a later writer adds are skipped", async (t) => {
  const worker = { steps: watchedSteps(0, 1), dies: true };
  const folder = record({ folder: newFolder(), ...worker });
  const journal = readFileSync(join(folder, JOURNAL));
  const records = [];
  for (let at = 0, size; at < journal.length; at += size + 16) {
    size = journal.readUInt32LE(at);
    records.push(framed([...journal.subarray(at + 12, at + 12 + size), 0xfa, 0x01, 2, 7, 7]));
  }
  writeFileSync(join(folder, JOURNAL), Buffer.concat(records));
  await assertTrial(await open(t, folder), expectationOf([worker]));
});
