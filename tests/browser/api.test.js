// The npm package in a browser, with no page of ours around it.
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { tarOf, zipOf } from "../support/archives.js";
import { served, visit } from "../support/browser.js";
import { firedIn, FORMS, nanFrom, ruinedSteps } from "../support/checks.js";
import { unpack } from "../support/files.js";
import { filesUnder } from "../support/memory-source.js";
import { openInWasm } from "../support/readers.js";

const folder = unpack("dtypes", served);
unpack("pytorch-blowup", served);

test("a directory handle gives what Node gives", async (t) => {
  const page = await visit(t, "js/");
  const found = await page.evaluate(
    async (files) => {
      const root = await navigator.storage.getDirectory();
      for (const [path, bytes] of files) {
        const names = path.split("/");
        let parent = root;
        for (const name of names.slice(0, -1))
          parent = await parent.getDirectoryHandle(name, { create: true });
        const stream = await (await parent.getFileHandle(names.at(-1), { create: true })).createWritable();
        await stream.write(Uint8Array.from(bytes));
        await stream.close();
      }
      const trial = await (await import("/js/browser.js")).openTrial(root);
      return [
        await trial.info(),
        await trial.steps(),
        [...(await trial.value("int64", 999)).data],
        [...(await trial.series("offset")).std],
      ];
    },
    [...filesUnder(folder)].map(([path, bytes]) => [path, [...bytes]]),
  );
  const trial = await openInWasm(t, folder);
  assert.deepEqual(found, [
    await trial.info(),
    await trial.steps(),
    [...(await trial.value("int64", 999)).data],
    [...(await trial.series("offset")).std],
  ]);
});

test("errors, signals and close work across the worker", async (t) => {
  const page = await visit(t, "js/");
  const workerClosed = page
    .waitForEvent("worker")
    .then((worker) => new Promise((resolve) => worker.on("close", resolve)));
  const outcomes = await page.evaluate(async () => {
    const { openTrial, TrialError } = await import("/js/browser.js");
    const outcome = (promise) =>
      promise.then(
        () => "resolved",
        (error) => (error instanceof TrialError ? error.code : error.name),
      );
    // Eight reads take two rounds, so progress is reported before the answer.
    const trial = await openTrial("../pytorch-blowup");
    const interrupted = (onProgress, signal) => outcome(trial.series("log_output_0", { onProgress, signal }));
    const controller = new AbortController();
    return [
      await interrupted(() => controller.abort(), controller.signal),
      await outcome(trial.series("absent")),
      await interrupted(() => undefined),
      await interrupted(() => trial.close()),
      await outcome(trial.steps()),
    ];
  });
  assert.deepEqual(outcomes, ["AbortError", "not_found", "resolved", "closed", "closed"]);
  await workerClosed;
});

test("a check with a baseline gives what Node gives", async (t) => {
  const ruined = FORMS.statistics(ruinedSteps(6, 3, nanFrom("loss")), { folder: join(served, "ruined") });
  const healthy = FORMS.statistics(ruinedSteps(6, 6, {}), { folder: join(served, "healthy") });
  const page = await visit(t, "js/");
  const found = await page.evaluate(async () => {
    const { openTrial } = await import("/js/browser.js");
    const trial = await openTrial("../ruined");
    const baselines = ["../healthy", await openTrial("../healthy")];
    return Promise.all(baselines.map(async (baseline) => (await trial.check({ baseline })).results));
  });
  const report = await (await openInWasm(t, ruined)).check({ baseline: healthy });
  assert.deepEqual(found, [report.results, report.results]);
  assert.deepEqual(firedIn(report), ["FirstNonFinite", "RunDrift"]);
});

test("the runs under a folder share one worker, which ends after the last is closed", async (t) => {
  mkdirSync(join(served, "runs"));
  for (const name of ["dtypes", "unfinished"]) unpack(name, join(served, "runs"));
  const page = await visit(t, "js/");
  const closings = [];
  page.on("worker", (worker) => closings.push(new Promise((resolve) => worker.on("close", resolve))));
  const found = await page.evaluate(async () => {
    const { findRuns } = await import("/js/browser.js");
    const runs = await findRuns("../runs");
    const [first, second] = await Promise.all(runs.map((run) => run.open()));
    await first.close();
    await findRuns("../runs");
    const steps = await second.steps();
    await second.close();
    return { names: runs.map(({ name }) => name), steps };
  });
  assert.deepEqual(found, {
    names: ["dtypes", "unfinished"],
    steps: await (await openInWasm(t, join(served, "runs/unfinished"))).steps(),
  });
  assert.equal(closings.length, 1);
  await closings[0];
});

test("archives open from a File and from a host without ranges", async (t) => {
  const archives = [zipOf(folder, "finder"), tarOf(folder)];
  for (const path of archives) copyFileSync(path, join(served, basename(path)));
  const page = await visit(t, "js/");
  const found = await page.evaluate(async () => {
    const { openTrial } = await import("/js/browser.js");
    const fileOf = async (url, size) => new File([(await (await fetch(url)).blob()).slice(0, size)], "given");
    const sources = ["/run.zip", "/run.tar.gz", await fileOf("/run.zip"), await fileOf("/run.tar.gz")];
    return Promise.all(
      [...sources, await fileOf("/run.tar.gz", 900)].map((source) =>
        openTrial(source).then(
          async (trial) => [...(await trial.value("int64", 999)).data],
          ({ code }) => code,
        ),
      ),
    );
  });
  const expected = [...(await (await openInWasm(t, folder)).value("int64", 999)).data];
  assert.deepEqual(found, [expected, expected, expected, expected, "damaged"]);
});
