// The npm package in a browser, with no page of ours around it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { served, visit } from "../support/browser.js";
import { unpack } from "../support/files.js";
import { filesUnder } from "../support/memory-source.js";
import { openInWasm } from "../support/readers.js";

const folder = unpack("dtypes", served);
const blowup = unpack("pytorch-blowup", served);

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
  const page = await visit(t, "js/");
  const found = await page.evaluate(async () => {
    const { openTrial } = await import("/js/browser.js");
    const trial = await openTrial("../pytorch-blowup");
    const baselines = ["../pytorch-blowup", await openTrial("../pytorch-blowup")];
    return Promise.all(baselines.map(async (baseline) => (await trial.check({ baseline })).results));
  });
  const { results } = await (await openInWasm(t, blowup)).check({ baseline: blowup });
  assert.deepEqual(found, [results, results]);
  assert.equal(results[0].findings[0].tensor, "log_output_0");
  assert.equal(results.find(({ rule }) => rule === "RunDrift").outcome, "passed");
});
