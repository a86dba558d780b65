// A reader beside a job that is writing its digest.
import assert from "node:assert/strict";
import { cpSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { JOURNAL, range, segmentsOf, watched, watchedSteps } from "../support/digest.js";
import { assertProblems, assertTrial } from "../support/expectations.js";
import { COLLECTIONS_PATH, copyOf, newFolder } from "../support/files.js";
import { liveSource } from "../support/memory-source.js";
import { Random } from "../support/random-trial.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { startUnlistedServer } from "../support/servers.js";
import { expectationOf, record, scalar, startJob } from "../support/writer.js";

/** The journal is sealed at every fourth step. They go one by one, since a backlog would be sealed together. */
async function writeBulky(job, start, end) {
  for (const step of watchedSteps(start, end, { padding: 600_000 }))
    if (!(await job.write([step]))) return false;
  return true;
}
const losses = async (trial) => [...(await trial.series("loss")).value];

test("a refresh reads only what the journal has gained, and the heads of new segments", async (t) => {
  const job = startJob(t);
  await writeBulky(job, 0, 5);
  const source = liveSource(job.folder);
  const trial = await open(t, source);
  const refresh = async () => {
    Object.assign(source, { reads: [], listings: [], bytesRead: 0 });
    await trial.refresh();
    assert.deepEqual(source.listings, [""]);
    return source.reads.filter((path) => path !== COLLECTIONS_PATH && path !== "digest/roster");
  };
  await job.write(watchedSteps(5, 7, { padding: 1 })); // with none, the long module name would stand
  assert.deepEqual(await refresh(), [JOURNAL]);
  assert.ok(source.bytesRead < 2000, `${source.bytesRead} bytes`);
  assert.deepEqual(await losses(trial), range(0, 7));

  await writeBulky(job, 7, 10);
  assert.deepEqual(await refresh(), [JOURNAL, JOURNAL, segmentsOf(job.folder)[1]]);
  assert.deepEqual(await losses(trial), range(0, 10));
});

for (const [build, openIn] of Object.entries(READERS)) {
  test(`a question about segments that have been merged away is answered, ${build}`, async (t) => {
    const job = startJob(t);
    await writeBulky(job, 0, 9);
    const trial = await openIn(t, job.folder);
    const [first] = segmentsOf(job.folder);
    await writeBulky(job, 9, 65);
    assert.equal(segmentsOf(job.folder).length, 1);
    assert.notEqual(segmentsOf(job.folder)[0], first);
    assert.deepEqual(await losses(trial), range(0, 65));
    await assertProblems(trial, null);
  });
}

test("a segment that is merged away in the middle of opening is no damage", async (t) => {
  const job = startJob(t);
  await writeBulky(job, 0, 5);
  const source = liveSource(job.folder);
  const read = source.read.bind(source);
  let closing;
  source.read = async (path, part) => {
    if (path.endsWith(".segment")) await (closing ??= job.close());
    return read(path, part);
  };
  const trial = await open(t, source);
  assert.deepEqual(await losses(trial), range(0, 5));
  await assertProblems(trial, null);
});

test("a step whose files are there before its digest is not complete", async (t) => {
  const steps = range(0, 2).map((step) => ({
    step,
    tensors: [scalar("stored", 1), watched(scalar("loss", 1))],
  }));
  const folder = record({ steps, dies: true });
  truncateSync(join(folder, JOURNAL), readFileSync(join(folder, JOURNAL)).length - 1);
  const trial = await open(t, folder);
  assert.deepEqual([await trial.steps(), await trial.steps({ incomplete: true })], [[0], [0, 1]]);
  await assertProblems(trial, null);
});

test("a host that lists no folders is enough to open and follow several workers", async (t) => {
  const folder = newFolder();
  const names = ["trainer #2", "/replica:0/task:1"];
  const steps = range(0, 4).map((step) => ({
    step,
    tensors: [scalar("stored", step), watched(scalar("loss", step))],
  }));
  const jobs = names.map((worker) => startJob(t, { folder, worker, workerCount: 2 }));
  const workers = (end, dies) => names.map((worker) => ({ worker, steps: steps.slice(0, end), dies }));
  await Promise.all(jobs.map((job) => job.write(steps.slice(0, 2))));
  const trial = await open(t, await startUnlistedServer(t, folder));
  await assertTrial(trial, expectationOf(workers(2, true)));
  await Promise.all(jobs.map((job) => job.write(steps.slice(2)).then(job.close)));
  await trial.refresh();
  await assertTrial(trial, expectationOf(workers(4, false)));
});

test("a job stops, and damages nothing, if another process takes over its digest", async (t) => {
  const job = startJob(t, { isToFail: true });
  await writeBulky(job, 0, 2);
  const rival = record({ folder: copyOf(job.folder), steps: watchedSteps(2, 3), resume: true, dies: true });
  cpSync(rival, job.folder, { recursive: true });
  assert.equal(await writeBulky(job, 3, 9), false);
  assert.deepEqual(await losses(await open(t, job.folder)), range(0, 3));
});

test("a home page in place of a listing is seen through", async (t) => {
  const worker = { steps: watchedSteps(0, 2) };
  const source = { ...liveSource(record(worker)), list: async () => ["about.html"] };
  await assertTrial(await open(t, source), expectationOf([worker]));
});

test("workers that start together are all on the roster", async (t) => {
  const folder = newFolder();
  const names = range(0, 8).map((rank) => `rank${rank}`);
  await Promise.all(
    names.map((worker) => startJob(t, { folder, worker, workerCount: 8 }).write(watchedSteps(0, 1))),
  );
  assert.deepEqual((await (await open(t, await startUnlistedServer(t, folder))).info()).workers, names);
});

test("a reader follows a job through kills and restarts, and sees only whole steps", async (t) => {
  const random = new Random(7);
  const folder = newFolder();
  const stepAt = (step) => ({
    step,
    tensors: [...watchedSteps(step, step + 1, { padding: 200_000 })[0].tensors, scalar("stored", step)],
  });
  let trial;
  let finished = 0;
  for (let life = 0; life < 6; life++) {
    const job = startJob(t, { folder, resume: true });
    await job.write([stepAt(finished)]);
    finished++;
    trial ??= await open(t, folder);
    let alive = true;
    const writing = (async () => {
      while (await job.write(range(finished, finished + 3).map(stepAt))) finished += 3;
      alive = false;
    })();
    const killing = sleep(50 + random.below(400)).then(job.kill);
    for (let isLast = false; !isLast;) {
      isLast = !alive;
      const atLeast = finished;
      await trial.refresh();
      const steps = await trial.steps();
      assert.deepEqual(steps, range(0, Math.max(steps.length, atLeast)));
      for (const name of ["loss", "stored"])
        assert.deepEqual([...(await trial.series(name)).value].slice(0, steps.length), steps);
    }
    await Promise.all([writing, killing]);
  }
  await trial.refresh();
  assert.deepEqual((await trial.verify()).problems, []);
});
