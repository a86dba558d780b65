// A job that is still running.
import assert from "node:assert/strict";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { card, charted, dragAcross, rangeOf, served, visit } from "../support/browser.js";
import { range } from "../support/digest.js";
import * as log from "../support/logs.js";
import { record, scalar, startJob } from "../support/writer.js";

const stepsOf = (first, end, loss = (step) => step) =>
  range(first, end).map((step) => ({ step, tensors: [scalar("loss", loss(step))] }));

test("a page opened before its job finds it, grows in place, keeps the zoom and revises its verdict", async (t) => {
  mkdirSync(join(served, "runs"));
  const page = await visit(t, "site/?trial=../runs");
  await page.getByRole("alert").waitFor();
  const job = startJob(t, { folder: join(served, "runs/a") });
  await job.write(stepsOf(0, 20));
  await page.getByText("No problems so far").waitFor();
  const canvas = await card(page, "loss").getByRole("img").elementHandle();

  await job.write(stepsOf(20, 30));
  await card(page, "loss").getByText("step 29:").waitFor();
  assert.equal((await charted(page, "loss")).GLOBAL.length, 30);
  await dragAcross(page, "loss", 5, 15);

  record({ folder: join(served, "runs/0 sorts first"), steps: stepsOf(0, 1) });
  assert.equal(await page.getByRole("combobox", { name: "Run" }).inputValue(), "a");

  await job.write(stepsOf(30, 32, () => NaN));
  await job.close();
  await page
    .getByRole("button", { name: /loss is the first recorded tensor to hold NaN, at step 30/ })
    .waitFor();
  assert.deepEqual(await rangeOf(page, "loss"), [5, 15]);
  assert.ok(await canvas.evaluate((element) => element.isConnected));
  assert.equal(await page.getByText("following").count(), 0);
});

test("while the server is away the run stays as it was, with a notice", async (t) => {
  const job = startJob(t, { folder: join(served, "flaky") });
  await job.write(stepsOf(0, 3));
  const page = await visit(t, "site/?trial=../flaky");
  await charted(page, "loss");
  await page.context().setOffline(true);
  await page.getByText("The run cannot be followed just now").waitFor();
  assert.equal(await page.getByText("following").count(), 0);
  assert.equal(await page.getByText("http:").count(), 0);
  assert.equal((await charted(page, "loss")).GLOBAL.length, 3);
  await job.write(stepsOf(3, 4));
  await page.context().setOffline(false);
  await card(page, "loss").getByText("step 3:").waitFor();
  assert.equal(await page.getByText("cannot be followed").count(), 0);
});

test("a run that replaces the one on the page is shown alone, with a notice and its own verdict", async (t) => {
  const folder = record({ folder: join(served, "rerun"), steps: stepsOf(0, 8, () => NaN) });
  const page = await visit(t, "site/?trial=../rerun");
  await page.getByRole("button", { name: /loss is the first .*to hold NaN/ }).waitFor();
  const reruns = [
    [8, (steps) => record({ folder, steps: stepsOf(0, steps, () => 1) })],
    [
      5,
      (steps) => log.writeLog({ [log.eventFile()]: log.scalars("loss", range(0, steps), () => 2) }, folder),
    ],
  ];
  for (const [at, [steps, write]] of reruns.entries()) {
    rmSync(folder, { recursive: true });
    write(steps);
    await page.getByText("Another run has replaced").waitFor();
    await card(page, "loss")
      .getByText(`step ${steps - 1}:`)
      .waitFor();
    const lines = Object.values(await charted(page, "loss"));
    assert.deepEqual(
      new Set(lines.flat().map(String)),
      new Set(range(0, steps).map((step) => `${step},${at + 1}`)),
    );
    assert.equal(await page.getByText(/to hold NaN/).count(), 0);
    await page.getByRole("button", { name: "Dismiss" }).click();
    await page.getByText("Another run has replaced").waitFor({ state: "detached" });
  }
});

test("a run that had ended is followed again when it is resumed, and its verdict changes", async (t) => {
  const folder = record({ folder: join(served, "resumed"), steps: stepsOf(0, 5, (step) => 2 ** -step) });
  const page = await visit(t, "site/?trial=../resumed");
  await page.getByText(/^No problems/).waitFor();
  await startJob(t, { folder, resume: true }).write(stepsOf(5, 7, () => NaN));
  await page.getByRole("button", { name: /loss is the first .*to hold NaN, at step 5/ }).waitFor();
  await page.getByText("following").waitFor();
  assert.equal(await page.getByText("Another run has replaced").count(), 0);
});
