import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { indexed, json, output, run } from "../support/cli.js";
import { flipByte, JOURNAL, range, segmentsOf, watched, watchedSteps } from "../support/digest.js";
import { assertProblems, assertTrial } from "../support/expectations.js";
import { copyOf, eventsPath, indexPath, newFolder, unpack } from "../support/files.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { expectationOf, record, scalar, vector } from "../support/writer.js";

const stepsOf = (attempt, start, end) =>
  range(start, end).map((step) => ({
    step,
    mode: "TRAIN",
    tensors: [vector("w", [attempt, step], "weights"), watched(scalar("loss", attempt + step / 16))],
  }));

/** The second attempt goes back to step 3, and the third to step 2. */
const ATTEMPTS = [stepsOf(0, 0, 6), stepsOf(1, 3, 5), stepsOf(2, 2, 4)];
const AS_OF = [ATTEMPTS[0], [...stepsOf(0, 0, 3), ...ATTEMPTS[1]], [...stepsOf(0, 0, 2), ...ATTEMPTS[2]]];

function recordAttempts(folder = newFolder(), options = {}) {
  for (const [attempt, steps] of ATTEMPTS.entries())
    record({ folder, steps, resume: attempt > 0, dies: attempt === 0, ...options });
  return folder;
}

for (const [build, openIn] of Object.entries(READERS)) {
  test(`the run is its last attempt, and each earlier one can be opened whole, ${build}`, async (t) => {
    const folder = recordAttempts();
    const trial = await openIn(t, folder);
    await assertTrial(trial, expectationOf([{ steps: AS_OF[2] }]));
    assert.deepEqual(
      [[...(await trial.timeline()).attempt], (await trial.info()).attempts],
      [[0, 0, 2, 2], 3],
    );
    for (const [attempt, steps] of AS_OF.entries())
      await assertTrial(await openIn(t, folder, { attempt }), expectationOf([{ steps }]));
    await assert.rejects(openIn(t, folder, { attempt: 3 }), {
      code: "not_found",
      message: /no attempt 3.*last is 2/,
    });
  });
}

test("export says that it leaves out the steps that a restart replaced", () => {
  const folder = recordAttempts();
  assert.match(
    run("export", folder, "-o", "-").stderr,
    /leaves out 6 steps that a restart replaced.*from 0 to 1/,
  );
  assert.equal(run("export", folder, "-o", "-", "--attempt", "0").stderr, "");
});

test("the commands take --attempt", () => {
  const folder = recordAttempts();
  assert.match(output("info", folder), /Attempts +3/);
  assert.deepEqual(json("value", folder, "w", "--step", "5", "--attempt", "0").data, [0, 5]);
});

test("files are moved aside as they were", () => {
  const folder = record({ steps: ATTEMPTS[0] });
  const before = [eventsPath(5), indexPath(3)].map((path) => [path, readFileSync(join(folder, path))]);
  record({ folder, steps: ATTEMPTS[1], resume: true });
  for (const [path, bytes] of before) assert.deepEqual(readFileSync(join(folder, "attempts/0", path)), bytes);
  assert.ok(!existsSync(join(folder, eventsPath(5), "..")));
});

test("an open trial follows a restart, by a refresh or when a value has moved", async (t) => {
  const folder = record({ steps: ATTEMPTS[0], dies: true });
  const [refreshed, reading] = [await open(t, folder), await open(t, folder)];
  record({ folder, steps: ATTEMPTS[1], resume: true });
  await refreshed.refresh();
  assert.deepEqual([...(await reading.value("w", 4)).data], [1, 4]);
  await reading.refresh();
  for (const trial of [refreshed, reading]) await assertTrial(trial, expectationOf([{ steps: AS_OF[1] }]));
});

test("each worker sets aside its own steps", async (t) => {
  const folder = newFolder();
  const workers = ["worker_0", "worker_1"];
  for (const [attempt, steps] of ATTEMPTS.entries())
    for (const worker of workers)
      record({ folder, worker, workerCount: 2, steps, resume: true, dies: attempt < 2 });
  await assertTrial(
    await open(t, folder),
    expectationOf(workers.map((worker) => ({ worker, steps: AS_OF[2] }))),
  );
});

test("a step that the job was killed within is set aside, not kept in part", async (t) => {
  const folder = record({ steps: stepsOf(0, 0, 3), dies: true });
  truncateSync(join(folder, JOURNAL), readFileSync(join(folder, JOURNAL)).length - 5);
  record({ folder, steps: stepsOf(1, 3, 4), resume: true });
  await assertTrial(
    await open(t, folder),
    expectationOf([{ steps: [...stepsOf(0, 0, 2), ...stepsOf(1, 3, 4)] }]),
  );
  assert.ok(existsSync(join(folder, "attempts/0", eventsPath(2))));
});

test("a trial that smdebug wrote can be resumed, and indexed afterwards", async (t) => {
  const folder = record({ folder: unpack("pytorch-blowup"), steps: stepsOf(1, 4, 6), resume: true });
  for (const problems of [/the digest lacks 4 steps, among them step 0/, null]) {
    const trial = await open(t, folder);
    assert.deepEqual([...(await trial.series("Net_fc1.weight")).step], [0, 1, 2, 3]);
    assert.deepEqual(await trial.tensorNames({ collection: "weights" }), [
      "Net_fc1.weight",
      "Net_fc2.weight",
      "w",
    ]);
    assert.deepEqual(await trial.steps(), range(0, 6));
    await assertProblems(trial, problems);
    indexed(folder);
  }
});

test("attempts are worked out again when the manifest is lost", async (t) => {
  const folder = record({ steps: watchedSteps(0, 6) });
  record({ folder, steps: [{ step: 3, tensors: [] }, ...watchedSteps(5, 6)], resume: true });
  truncateSync(join(folder, JOURNAL), 0);
  await assertTrial(
    await open(t, folder),
    expectationOf([{ steps: [...watchedSteps(0, 3), ...watchedSteps(5, 6)] }]),
    {
      problems: /its start is damaged/,
    },
  );
});

test("a damaged segment does not stop a resumed job, and is not merged away", async (t) => {
  const folder = record({ steps: watchedSteps(0, 3) });
  const [damaged] = segmentsOf(folder);
  flipByte(join(folder, damaged), 20);
  record({ folder, steps: watchedSteps(3, 5), resume: true });
  assert.equal(segmentsOf(folder)[0], damaged);
  assert.deepEqual([...(await (await open(t, folder)).series("w")).max], range(0, 5));
});

test("a copy that deletes nothing does not bring retired steps back", async (t) => {
  const folder = record({ steps: ATTEMPTS[0], dies: true });
  const copy = copyOf(folder);
  cpSync(record({ folder, steps: ATTEMPTS[1], resume: true }), copy, { recursive: true });
  await assertTrial(await open(t, indexed(copy)), expectationOf([{ steps: AS_OF[1] }]));
});

test("files that a restart failed to move are moved by the next", async (t) => {
  const folder = record({ steps: ATTEMPTS[0], dies: true });
  writeFileSync(join(folder, "attempts"), "");
  assert.throws(() => record({ folder, steps: ATTEMPTS[1], resume: true }), /attempts.*cannot be written/);
  assert.deepEqual(await (await open(t, folder)).steps({ incomplete: true }), [0, 1, 2]);
  rmSync(join(folder, "attempts"));
  record({ folder, steps: ATTEMPTS[1], resume: true });
  for (const [attempt, steps] of [
    [0, AS_OF[0]],
    [2, AS_OF[1]],
  ])
    await assertTrial(await open(t, folder, { attempt }), expectationOf([{ steps }]));
});

test("steps in a segment that cannot be read are not taken for the end of the run", async (t) => {
  const folder = record({ steps: watchedSteps(0, 3) });
  const segment = join(folder, segmentsOf(folder)[0]);
  renameSync(segment, `${segment}.away`);
  record({ folder, steps: [{ ...watchedSteps(3, 4)[0], step: -1 }], resume: true });
  renameSync(`${segment}.away`, segment);
  assert.deepEqual([...(await (await open(t, folder)).series("loss")).value], [0, 1, 2, 3]);
});

test("earlier attempts are verified too, and `index` does not give them up", async (t) => {
  const folder = recordAttempts();
  flipByte(join(folder, "attempts/0", eventsPath(5)), 50);
  const { records, problems } = await (await open(t, folder)).verify();
  assert.deepEqual([records.sound, problems.map(({ file }) => file)], [9, [`attempts/0/${eventsPath(5)}`]]);

  const stored = (attempt, ...span) =>
    stepsOf(attempt, ...span).map((step) => ({ ...step, tensors: step.tensors.slice(0, 1) }));
  const other = record({ folder: record({ steps: stored(0, 0, 6) }), steps: stored(1, 3, 5), resume: true });
  flipByte(join(other, segmentsOf(other)[0]), 20);
  run("index", other);
  assert.deepEqual(await (await open(t, other, { attempt: 0 })).steps(), range(0, 6));
});

test("a name that only an earlier attempt had says so", async (t) => {
  const folder = record({ steps: watchedSteps(0, 1) });
  record({ folder, steps: [{ step: 0, tensors: [scalar("new", 1)] }], resume: true });
  await assert.rejects((await open(t, folder)).series("loss"), {
    code: "not_found",
    message: /only in another attempt/,
  });
});

test("workers resume together, at a step that they are given", async (t) => {
  const folder = newFolder();
  const worker = (name, steps, more) =>
    record({ folder, worker: name, workerCount: 2, steps, resume: true, dies: true, ...more });
  worker("a", stepsOf(0, 0, 2));
  worker("b", []);
  assert.throws(() => worker("a", [], { workerCount: 1 }), /worker_count of 2, and cannot be resumed with 1/);
  assert.throws(() => worker("a", [{ step: -1, tensors: [] }]), /Pass the checkpoint's step/);
  for (const name of ["a", "b"]) worker(name, stepsOf(1, 0, 1));
  assert.deepEqual([...(await (await open(t, folder)).timeline({ worker: "b" })).attempt], [1]);
});
