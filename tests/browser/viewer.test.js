import assert from "node:assert/strict";
import { cpSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { charted, press, served, visit } from "../support/browser.js";
import { eventsPath, unpack } from "../support/files.js";
import { record, scalar } from "../support/writer.js";

const blowup = unpack("pytorch-blowup", served);
const xs = (points) => points.map(([x]) => x);
const listed = (page) =>
  page.getByRole("navigation", { name: "Tensors" }).getByRole("button").allInnerTexts();

test("NaN and infinities are marked, each as its own kind", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup#tensor=log_output_0");
  const datasets = await charted(page, "log_output_0", "mean by global step");
  assert.deepEqual(
    [xs(datasets["−inf"]), xs(datasets.NaN), datasets["+inf"]],
    [[1], [2, 3, 4, 5, 6, 7], undefined],
  );
  assert.deepEqual(
    datasets.TRAIN.map(([, y]) => Number.isNaN(y)),
    [false, false, true, true, true, true],
  );
  await page
    .getByText("−inf at 1 step, first at step 1 (TRAIN 1). NaN at 6 steps, first at step 2 (TRAIN 2).")
    .waitFor();
});

test("a lone point between NaNs is drawn, and a log axis says what it leaves out", async (t) => {
  const losses = Array.from(
    { length: 100 },
    (_, step) => ({ 49: NaN, 51: Infinity, 70: 0 })[step] ?? 1 + step,
  );
  record({
    folder: join(served, "lone"),
    steps: losses.map((loss, step) => ({ step, tensors: [scalar("loss", loss)] })),
  });
  const page = await visit(t, "site/?trial=../lone");
  assert.deepEqual(xs((await charted(page, "loss", "value by global step"))["+inf"]), [51]);
  const radii = await page
    .locator("trs-series-chart")
    .evaluate(({ chart }) => chart.getDatasetMeta(0).data.map(({ options }) => options.radius));
  assert.deepEqual(
    [...radii.keys()].filter((step) => radii[step] > 0 && Number.isFinite(losses[step])),
    [50],
  );
  await press(page, "Log scale");
  await page.getByText("leaves out 1 point at or below 0").waitFor();
});

test("a mode whose count starts again is charted by global step", async (t) => {
  const steps = [0, 1, 0, 1].map((modeStep, step) => ({
    step,
    mode: "EVAL",
    modeStep,
    tensors: [scalar("loss", step)],
  }));
  record({ folder: join(served, "again"), steps });
  const page = await visit(t, "site/?trial=../again#mode=EVAL");
  assert.deepEqual(xs((await charted(page, "loss", "value by global step")).EVAL), [0, 1, 2, 3]);
});

test("the timeline colours steps by mode", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup");
  await charted(page, "NaiveLoss_output_0", "value by global step");
  const timeline = page.getByRole("img", { name: /Timeline of 8 saved steps/ });
  const colours = await timeline.evaluate((canvas) =>
    Array.from({ length: 8 }, (_, step) =>
      canvas
        .getContext("2d")
        .getImageData(((step + 0.5) * canvas.width) / 8, 5, 1, 1)
        .data.join(),
    ),
  );
  assert.notEqual(colours[0], colours[7]);
  assert.deepEqual(colours, [...Array(6).fill(colours[0]), colours[7], colours[7]]);
  await timeline.hover({ position: { x: (await timeline.boundingBox()).width - 5, y: 10 } });
  await page.getByText("step 7 (EVAL 1)").waitFor();
});

test("both canvases are redrawn when the theme changes", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup");
  await charted(page, "NaiveLoss_output_0", "value by global step");
  const canvases = await page.locator("canvas").elementHandles();
  const light = await Promise.all(canvases.map((canvas) => canvas.evaluate((each) => each.toDataURL())));
  assert.equal(light.length, 2);
  await page.emulateMedia({ colorScheme: "dark" });
  for (const [at, canvas] of canvases.entries()) {
    await page.waitForFunction(([each, before]) => each.toDataURL() !== before, [canvas, light[at]]);
  }
});

test("the list follows the search and the mode", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup#tensor=gradient/Net_fc1.bias");
  await page.getByRole("searchbox").fill("BIAS fc1");
  assert.deepEqual(await listed(page), ["Net_fc1.bias", "gradient/Net_fc1.bias"]);
  await press(page, "EVAL");
  await page.getByText("This tensor was not recorded in EVAL.").waitFor();
  assert.deepEqual(await listed(page), ["Net_fc1.bias"]);
});

test("the address restores the view, and Back undoes a step", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup");
  for (const name of ["TRAIN", "relu_output_0", "zeros"]) await press(page, name);
  await page.reload();
  await charted(page, "relu_output_0", "zeros by TRAIN step");
  await page.goBack();
  await charted(page, "relu_output_0", "mean by TRAIN step");
});

test("dragging zooms, until it is reset", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup");
  await charted(page, "NaiveLoss_output_0", "value by global step");
  const chart = page.locator("trs-series-chart");
  const span = () => chart.evaluate(({ chart }) => chart.scales.x.max - chart.scales.x.min);
  const { x, y, width, height } = await chart.boundingBox();
  await page.mouse.move(x + width * 0.3, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.7, y + height / 2, { steps: 3 });
  await page.mouse.up();
  assert.ok((await span()) < 4);
  await press(page, "Reset zoom");
  assert.equal(await span(), 7);
});

test("saved reductions offer only the statistics that they have", async (t) => {
  unpack("pytorch-reductions", served);
  const page = await visit(t, "site/?trial=../pytorch-reductions#tensor=gradient/Net_fc1.weight&stat=max");
  assert.deepEqual(
    (await charted(page, "gradient/Net_fc1.weight", "max by global step")).TRAIN[0],
    [0, 0.038713935762643814],
  );
  const offered = await page.getByRole("group", { name: "Statistic" }).getByRole("button").allInnerTexts();
  assert.deepEqual(offered, ["mean", "std", "min", "max", "l1", "l2"]);
});

test("damage is listed beside what can be read, and Refresh takes in the mended files", async (t) => {
  const folder = join(served, "damaged");
  cpSync(blowup, folder, { recursive: true });
  truncateSync(join(folder, eventsPath(3)), 100);
  const page = await visit(t, "site/?trial=../damaged#tensor=Net_input_0");
  assert.deepEqual(xs((await charted(page, "Net_input_0", "mean by global step")).unreadable), [3]);
  await page.getByText("1 problem in this trial").click();
  assert.match(
    await page.getByRole("listitem").textContent(),
    /000000000003_worker_0.tfevents: the file is cut short/,
  );

  cpSync(blowup, folder, { recursive: true });
  await press(page, "Refresh");
  await page.getByText("1 problem in this trial").waitFor({ state: "detached" });
  assert.equal((await charted(page, "Net_input_0", "mean by global step")).unreadable, undefined);
});

test("names from a trial stay text", async (t) => {
  const name = '<img src=x onerror="throw 1">&amp;#%';
  record({
    folder: join(served, "markup"),
    steps: [{ step: 0, tensors: [scalar("a", 1, "a"), scalar(name, 2, "b<i>")] }],
  });
  const page = await visit(t, "site/?trial=../markup");
  await press(page, name);
  await page.reload();
  assert.deepEqual((await charted(page, name, "value by global step")).GLOBAL, [[0, 2]]);
  assert.equal(await page.locator("main img, main i").count(), 0);
});

test("nothing spills sideways on a phone", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup#tensor=gradient/Net_fc1.weight", {
    viewport: { width: 400, height: 800 },
  });
  await charted(page, "gradient/Net_fc1.weight", "mean by global step");
  assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth), 400);
});
