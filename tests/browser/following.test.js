// A job that is still running.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { card, charted, dragAcross, rangeOf, served, visit } from "../support/browser.js";
import { range } from "../support/digest.js";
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
  assert.equal((await charted(page, "loss")).GLOBAL.length, 3);
  await job.write(stepsOf(3, 4));
  await page.context().setOffline(false);
  await card(page, "loss").getByText("step 3:").waitFor();
  assert.equal(await page.getByText("cannot be followed").count(), 0);
});
