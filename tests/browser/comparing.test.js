// Runs that differ in length and in when they evaluate.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  card,
  charted,
  choose,
  figuresOn,
  legendOf,
  press,
  rangeOf,
  served,
  tableOf,
  visit,
} from "../support/browser.js";
import { range } from "../support/digest.js";
import { record, scalar, vector } from "../support/writer.js";

function train(folder, count, { evalEvery = Infinity, lossAt = (step) => step, ...options } = {}) {
  const steps = range(0, count).flatMap((modeStep) => {
    const tensors = [scalar("loss", lossAt(modeStep)), vector("w", [3, 4 + lossAt(modeStep)])];
    const evaluation = { mode: "EVAL", modeStep: (modeStep + 1) / evalEvery - 1, tensors };
    return [{ mode: "TRAIN", modeStep, tensors }, ...((modeStep + 1) % evalEvery === 0 ? [evaluation] : [])];
  });
  record({ folder: join(served, folder), steps: steps.map((each, step) => ({ ...each, step })), ...options });
}

test("the axis has room for the longest run, and a zoom beyond a shorter one is dropped", async (t) => {
  train("lengths/a", 10);
  train("lengths/b", 40, { lossAt: (step) => (step < 35 ? step : NaN) });
  const page = await visit(t, "site/?trial=../lengths#view=compare");
  assert.match(await legendOf(page, "loss, TRAIN"), /NaN at 5 steps, first at TRAIN step 35/);
  assert.ok((await rangeOf(page, "loss, TRAIN"))[1] >= 39);
  await page.goto(page.url().replace(/#.*/, "#run=b&zoom=20,30"));
  await choose(page, "Run", "a");
  assert.equal((await charted(page, "loss")).TRAIN.length, 10);
});

test("seeds are averaged at the same TRAIN step, however often they evaluate, and a pin keeps its statistic", async (t) => {
  train("seeds/seed-0", 12, { evalEvery: 2 });
  train("seeds/seed-1", 14, { evalEvery: 5, lossAt: (step) => step + 2 });
  const page = await visit(t, "site/?trial=../seeds#view=compare&seeds=true");
  const rows = await tableOf(page, "loss, TRAIN");
  assert.deepEqual(
    rows.map(({ least, value, greatest }) => [least, value, greatest].map(Number)),
    range(0, 14).map((step) => (step < 12 ? [step, step + 1, step + 2] : [step + 2, step + 2, step + 2])),
  );
  await page.goto(`${page.url()}&tensor=w`);
  await charted(page, "w: L2 norm, TRAIN");
  await press(page, "Pin");
  await press(page, "Tensors");
  assert.deepEqual((await charted(page, "w: L2 norm")).TRAIN[0], [0, 5]);
});

test("the difference between attempts can be inspected", async (t) => {
  train("attempts", 4, { dies: true });
  train("attempts", 4, { resume: true, lossAt: (step) => step + 10 });
  const page = await visit(t, "site/?trial=../attempts#view=compare");
  await press(page, "Inspect the difference");
  await page.getByRole("columnheader", { name: "attempt 0" }).waitFor();
  assert.match((await figuresOn(page)).max, / 10$/);
});

test("a clean worker's step says that another's is not", async (t) => {
  for (const worker of [0, 1])
    train("workers", 3, {
      worker: `worker_${worker}`,
      workerCount: 2,
      lossAt: (step) => (worker && step === 2 ? NaN : 1),
    });
  const page = await visit(t, "site/?trial=../workers#view=trace&step=2");
  await page.getByText("No NaN or infinity in this step on worker_0").waitFor();
  await page.getByText("Another worker has some here.").waitFor();
  await press(page, "Go to the run's first fault");
  await card(page, "The run's first fault").getByRole("button", { name: "w" }).waitFor();
  await page.goto(page.url().replace(/#.*/, "#view=compare&seeds=true"));
  assert.match(
    await legendOf(page, "loss, TRAIN"),
    /all workers \(mean of 2\), step 2: 1 \(only 1 of 2; with NaN\)/,
  );
});

test("the first screen and the trace lead to the fatal event, and tell an earlier one from it", async (t) => {
  train("events", 9, { lossAt: (step) => (step === 2 || step >= 6 ? NaN : 1) });
  const page = await visit(t, "site/?trial=../events");
  await page.getByRole("button", { name: /to hold NaN.*at TRAIN step 6/ }).waitFor();
  await page.getByText("1 separate event").click();
  await page
    .getByRole("button", { name: /from which the run recovered, w held NaN at TRAIN step 2/ })
    .waitFor();
  await page.goto(`${page.url().replace(/#.*/, "")}#view=trace&step=2`);
  await card(page, "A fault from which the run recovered").waitFor();
  await press(page, "Go to the run's gravest fault");
  await card(page, "The run's gravest fault").waitFor();
  assert.match(page.url(), /step=6/);
});

test("a run that ended early parts from a longer one, and one that is still running does not", async (t) => {
  train("early/ended", 2);
  train("early/long", 12);
  train("early/running", 4, { dies: true });
  const page = await visit(t, "site/?trial=../early#run=ended&view=compare&baseline=long");
  await page.getByText("This run stops at TRAIN step 1, and the baseline goes on to step 11.").waitFor();
  await choose(page, "Run", "running");
  await page.getByText("The runs agree in all").waitFor();
  await page.goto(page.url().replace(/#.*/, "#run=ended"));
  await page.getByText("The loss’s trend is not fully judged").waitFor();
  await page.getByText("which is too few to show a trend.").first().waitFor();
});
