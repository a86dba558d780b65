// openSweep, against what each run gives when it is opened alone.
import assert from "node:assert/strict";
import { appendFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { findRuns, openSweep, openTrial, TrialError } from "trialscope";
import { newFolder, unpack } from "../support/files.js";
import { eventFile, range, scalar, scalars, unpackLog, writeLog } from "../support/logs.js";
import * as writer from "../support/writer.js";

const falling = (step) => 1 / (1 + step);
const logOf = (folder, records) => writeLog({ [eventFile()]: records }, folder);
const namesOf = (runs) => runs.map(({ name }) => name);

/** `spy` sees each path that is read, and may throw. */
function sourceOf(root, spy) {
  const orNull = (work) => work.catch(() => null);
  return {
    name: "sweep",
    list: async (folder) =>
      (await orNull(readdir(join(root, folder), { withFileTypes: true })))?.map(
        (entry) => entry.name + (entry.isDirectory() ? "/" : ""),
      ) ?? null,
    async read(path, wanted) {
      spy(path, wanted);
      const bytes = await orNull(readFile(join(root, path)));
      return bytes && wanted ? bytes.subarray(wanted.offset, wanted.offset + wanted.size) : bytes;
    },
    size: async (path) => (await orNull(stat(join(root, path))))?.size ?? null,
  };
}

test("a summary has what the run's series and its check have, in every format", async () => {
  const root = newFolder();
  for (const name of ["keras", "resumed"]) unpackLog(name, root);
  for (const name of ["pytorch-blowup", "xgboost"]) unpack(name, root);
  logOf(join(root, "odd"), [
    ...scalars('a "quoted"\ttag', range(0, 30), (step) => [NaN, -Infinity, step][step % 3]),
    ...scalars("val_accuracy", [0, 1], () => Infinity),
  ]);
  writer.record({
    folder: join(root, "long"),
    steps: range(0, 300).map((step) => ({
      step,
      tensors: [writer.scalar("loss", Math.sin(step)), writer.vector("other", [1, 2])],
    })),
  });
  const sweep = await openSweep(root);
  const [runs, verdicts, found] = [await sweep.runs(), await sweep.verdicts(), await findRuns(root)];
  assert.deepEqual(namesOf(runs), namesOf(found));
  for (const [at, run] of runs.entries()) {
    const trial = await found[at].open();
    assert.ok(run.metrics.length > 0, run.name);
    for (const { name, mode, count, last, min, max } of run.metrics) {
      const { value } = await trial.series(name, { mode });
      const finite = value.filter(Number.isFinite);
      const extremes = finite.length > 0 ? [Math.min(...finite), Math.max(...finite)] : [NaN, NaN];
      assert.deepEqual(
        [count, last, min, max],
        [value.length, value.at(-1), ...extremes],
        `${run.name} ${name}`,
      );
    }
    assert.deepEqual(run.hyperparameters, await trial.hyperparameters());
    assert.equal(run.lastStep, (await trial.steps({ incomplete: true })).at(-1));
    assert.equal(verdicts[at].verdict.standing === "failed", (await trial.check()).status === 1);
    await trial.close();
  }
  const goals = (name) => runs.find((run) => run.name === name).metrics.map((each) => [each.name, each.goal]);
  assert.deepEqual(goals("long"), [["loss", "min"]]);
  assert.deepEqual(goals("odd"), [
    ['a "quoted"\ttag', undefined],
    ["val_accuracy", "max"],
  ]);
  await sweep.close();
});

test("asking again finds new runs, and reads only those that have changed", async () => {
  const root = newFolder();
  const settings = (lr) => `lr: ${lr}\nnote: ${"x".repeat(200)}\n`;
  for (const name of range(0, 40)) logOf(join(root, `run${name}`), scalars("loss", range(0, 50), falling));
  writeFileSync(join(root, "run3/hparams.yaml"), settings(0.1));
  let bytesAsked = 0;
  const sweep = await openSweep(sourceOf(root, (_, wanted) => (bytesAsked += wanted?.size ?? 0)));
  async function news(method) {
    const batches = [];
    await sweep[method]({ onBatch: (batch) => batches.push(...batch) });
    return batches;
  }
  assert.equal((await news("runs")).length, 40);
  assert.equal((await news("verdicts")).length, 40);
  bytesAsked = 0;
  assert.deepEqual([await news("runs"), await news("verdicts")], [[], []]);
  assert.ok(bytesAsked < 40 * 100, `${bytesAsked} bytes`);

  appendFileSync(join(root, "run1", eventFile()), scalar("loss", 50, NaN));
  writeLog({ [eventFile(1)]: scalars("extra", [0]) }, join(root, "run2"));
  writeFileSync(join(root, "run3/hparams.yaml"), settings(0.2));
  logOf(
    join(root, "run4"),
    scalars("loss", range(0, 50), () => 7),
  );
  rmSync(join(root, "run5"), { recursive: true });
  logOf(join(root, "run40"), scalars("loss", [0]));
  const changed = await news("runs");
  assert.deepEqual(namesOf(changed), ["run1", "run2", "run3", "run4", "run40"]);
  assert.deepEqual(
    [
      changed[0].metrics[0].last,
      changed[1].metrics.length,
      changed[2].hyperparameters.lr,
      changed[3].metrics[0].last,
    ],
    [NaN, 2, 0.2, 7],
  );
  const judged = await news("verdicts");
  assert.deepEqual([namesOf(judged), judged[0].verdict.standing], [namesOf(changed), "failed"]);
  assert.ok(!namesOf(await sweep.runs()).includes("run5"));
  await sweep.close();
  await assert.rejects(sweep.runs(), { code: "closed" });
});

test("asking again reads only the end of each line of add_scalars, and sees a line become a run", async () => {
  const root = newFolder();
  const line = `a/loss_val/${eventFile()}`;
  writeLog(
    { [`a/${eventFile()}`]: scalars("lr", [0]), [line]: scalars("loss", range(0, 50), falling) },
    root,
  );
  const asked = [];
  const sweep = await openSweep(sourceOf(root, (path, { size }) => path === line && asked.push(size)));
  assert.deepEqual(namesOf(await sweep.runs()), ["a"]);
  asked.length = 0;
  await sweep.runs();
  assert.deepEqual(asked, [65]);
  writeLog({ [line]: scalars("accuracy", [0]) }, root);
  await sweep.runs();
  assert.deepEqual(namesOf(await sweep.runs()), ["a", "a/loss_val"]);
  await sweep.close();
});

test("a run that cannot be read costs only itself, and is read once it can be", async () => {
  const root = newFolder();
  for (const name of ["a", "b", "c"]) logOf(join(root, name), scalars("loss", range(0, 9), falling));
  mkdirSync(join(root, "empty"));
  let isLocked = true;
  const sweep = await openSweep(
    sourceOf(root, (path) => {
      if (isLocked && path.startsWith("b/")) throw new TrialError("unreadable", "it is locked");
    }),
  );
  const [a, b, c] = await sweep.runs();
  assert.deepEqual([a.error, a.metrics.length, c.error, b.metrics], [undefined, 1, undefined, []]);
  assert.match(b.error, /^sweep\/b\/events.*it is locked/);
  assert.equal((await sweep.verdicts())[1].verdict.standing, "no_verdict");
  isLocked = false;
  assert.equal((await sweep.runs())[1].metrics[0].count, 9);
  isLocked = true;
  assert.notEqual((await sweep.verdicts())[1].verdict.standing, "passed");
  await sweep.verdicts({ onBatch: () => assert.fail("The same verdict came again.") });
  isLocked = false;
  assert.equal((await sweep.verdicts())[1].verdict.standing, "passed");
  await sweep.close();
});

test("a changed bit in any byte of a plain scalar is noticed, and costs that point", async () => {
  const records = scalars("loss", range(1, 21));
  const folder = logOf(newFolder(), records);
  const path = join(folder, eventFile());
  const sound = readFileSync(path);
  const { length } = records[0];
  for (const at of range(sound.length - 5 * length, sound.length - 4 * length)) {
    writeFileSync(
      path,
      sound.map((byte, place) => (place === at ? byte ^ 4 : byte)),
    );
    const trial = await openTrial(folder);
    assert.deepEqual(
      await trial.steps(),
      range(1, 21).filter((step) => step !== 16),
    );
    assert.equal((await trial.info()).problems.length, 1);
    await trial.close();
  }
});

test("tags with steps of their own give every step once, in order", async () => {
  const stepsOf = (tag) => range(0, 5).map((turn) => ((tag * 37) % 211) + 100 * turn);
  const records = range(0, 300).flatMap((tag) => scalars(`t${tag}`, stepsOf(tag)));
  const trial = await openTrial(logOf(newFolder(), records));
  const expected = [...new Set(range(0, 300).flatMap(stepsOf))].sort((a, b) => a - b);
  assert.deepEqual([...(await trial.timeline()).step], expected);
  assert.deepEqual([...(await trial.series("t299")).step], stepsOf(299));
  await trial.close();
});
