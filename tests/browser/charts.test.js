// Charts tell the truth.
import assert from "node:assert/strict";
import { cpSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  card,
  charted,
  choose,
  dragAcross,
  legendOf,
  pixelAt,
  press,
  rangeOf,
  saved,
  served,
  tableOf,
  textOf,
  visit,
} from "../support/browser.js";
import { range, watched } from "../support/digest.js";
import { eventsPath, unpack } from "../support/files.js";
import { record, scalar, vector } from "../support/writer.js";

const blowup = unpack("pytorch-blowup", served);
const xs = (points) => points.map(([x]) => x);

/** Records a value of "loss" at each step, and gives the page's address. */
function lossRun(name, losses, more = () => []) {
  const steps = losses.map((loss, step) => ({
    step,
    tensors: [scalar("loss", loss), ...more(step)].map(watched),
  }));
  record({ folder: join(served, name), steps });
  return `site/?trial=../${name}`;
}

test("NaN and each infinity have their own marks and counts", async (t) => {
  const page = await visit(t, lossRun("kinds", [1, Infinity, NaN, -Infinity, NaN, 2]));
  const legend = await legendOf(page, "loss");
  assert.match(
    legend,
    /▲ \+inf at 1 step, first at step 1 ✕ NaN at 2 steps, first at step 2 ▼ −inf at 1 step, first at step 3/,
  );
  await page.mouse.move(...(await pixelAt(page, "loss", 3)));
  assert.match(await legendOf(page, "loss"), /step 3: −inf/);
});

test("a zoomed chart's legend tells of what is in sight", async (t) => {
  const losses = range(0, 100).map((step) => (step === 5 || step === 30 ? NaN : step));
  const page = await visit(t, lossRun("zoomed", losses));
  await dragAcross(page, "loss", 20, 40);
  await page.mouse.move(0, 0);
  const inSight = "step 40: 40 ✕ NaN at 1 step in sight, first at step 30";
  assert.equal(await legendOf(page, "loss"), inSight);
  // Neither a chosen step nor the cursor leads it beyond the zoom.
  await page.mouse.click(...(await pixelAt(page, "the timeline", 80, 0.3)));
  assert.match(page.url(), /step=80/);
  assert.equal(await legendOf(page, "loss"), inSight);
  await page.mouse.move(...(await pixelAt(page, "loss", 25)));
  assert.match(await legendOf(page, "loss"), /^step 25: 25 /);

  // As under the browser's zoom, with only the plot's upper half in the window.
  await page.setViewportSize({ width: 640, height: 400 });
  await charted(page, "loss");
  await card(page, "loss")
    .locator("canvas")
    .evaluate((canvas) => canvas.scrollIntoView({ block: "end" }));
  await page.locator(".frame").evaluate((frame) => frame.scrollBy(0, -60));
  const legend = await card(page, "loss").getByRole("list").boundingBox();
  assert.ok(legend.y + legend.height <= 400);
});

test("thinning keeps the ends, the spikes, the gaps and a lone point, and zooming reaches every step", async (t) => {
  const odd = { 0: 1.25, 4321: 9, 5000: 0.25, 7000: NaN, 7002: Infinity, 11999: 1.75 };
  const losses = range(0, 12000).map((step) => odd[step] ?? Math.fround(1.5 + Math.sin(step) / 10));
  const page = await visit(t, lossRun("long", losses));
  const drawn = await charted(page, "loss");
  assert.ok(drawn.GLOBAL.length < 2000);
  for (const [step, loss] of Object.entries(odd))
    assert.deepEqual(
      drawn.GLOBAL.find(([x]) => x === Number(step))?.[1] ?? NaN,
      Number.isFinite(loss) ? loss : NaN,
    );
  const joinsAcross = ([x, y], at) =>
    x < 7000 && drawn.GLOBAL[at + 1][0] > 7000 && !Number.isNaN(y + drawn.GLOBAL[at + 1][1]);
  assert.equal(drawn.GLOBAL.slice(0, -1).some(joinsAcross), false);
  assert.equal((await tableOf(page, "loss")).length, 12000);

  await dragAcross(page, "loss", 6500, 7500);
  await dragAcross(page, "loss", 6950, 7050);
  const zoomed = await charted(page, "loss");
  const [from, to] = await rangeOf(page, "loss");
  assert.deepEqual(xs(zoomed.GLOBAL), range(from - 1, to + 2));
  assert.deepEqual(zoomed["GLOBAL, dots"], [[7001, losses[7001]]]);
  assert.ok((await rangeOf(page, "loss", "y"))[1] < 2, "the axis is of what is in sight");
  await press(page, "Reset zoom");
  assert.ok((await rangeOf(page, "loss"))[1] >= 11999);
});

test("a constant stays flat under smoothing, whatever lies between", async (t) => {
  const losses = range(0, 50).map((step) => (step === 20 ? NaN : 0.1));
  const page = await visit(t, `${lossRun("constant", losses)}#smooth=0.99`);
  const { GLOBAL: points } = await charted(page, "loss");
  assert.deepEqual(
    points.map(([, y]) => y),
    losses.map(Math.fround),
  );
});

test("smoothing is an exponential average with no pull towards zero, over the faint original", async (t) => {
  const page = await visit(t, `${lossRun("smooth", [4, 1, 1])}#smooth=0.5`);
  const drawn = await charted(page, "loss");
  assert.deepEqual(
    drawn.GLOBAL.map(([, y]) => y.toFixed(6)),
    [4, 2, 10 / 7].map((y) => y.toFixed(6)),
  );
  assert.deepEqual(
    drawn["GLOBAL, unsmoothed"].map(([, y]) => y),
    [4, 1, 1],
  );
});

test("a log axis says what it cannot show, and keeps the sign of what is negative", async (t) => {
  const address = lossRun("signs", [100, 0, 1, 0, 10], (step) => [
    scalar("margin_loss", [-100, 1, 1000, 1, 1][step]),
  ]);
  const page = await visit(t, address);
  await choose(page, "Scale", "log");
  assert.match(await legendOf(page, "loss"), /The log scale leaves out 2 points at 0/);
  assert.deepEqual((await charted(page, "loss"))["GLOBAL, dots"], [
    [0, 2],
    [2, 0],
    [4, 1],
  ]);
  assert.match(await legendOf(page, "margin_loss"), /Log scale on both sides of 0, and linear within ±1\./);
  assert.deepEqual(
    (await charted(page, "margin_loss")).GLOBAL.map(([, y]) => Math.sign(y)),
    [-1, 1, 1, 1, 1],
  );
});

test("an explosion does not flatten the steps before it, and float64's extremes can be drawn", async (t) => {
  const huge = (step) => ({
    name: "w",
    dtype: "float64",
    shape: [2],
    data: Float64Array.of(-1, 1).map((x) => x * (step < 3 ? 5e-324 : 1.7e308)),
  });
  const page = await visit(
    t,
    `${lossRun("explodes", [2, 1, 0.5, 1e30], (step) => [huge(step)])}#view=tensors&tensor=w&pin=:loss`,
  );
  assert.match(await legendOf(page, "loss"), /Log scale\./);
  for (const scale of ["auto", "linear", "log"]) {
    await choose(page, "Scale", scale);
    for (const heading of ["w: mean", "Distribution", "Quantiles"])
      assert.ok((await rangeOf(page, heading, "y")).every(Number.isFinite), `${heading}, ${scale}`);
  }
});

test("a late NaN or infinity changes neither the bins nor the axis of earlier steps", async (t) => {
  const weights = (last) => (step) => [vector("w", step < 5 ? [-1, 0.5, 1] : last)];
  const shown = [];
  for (const [name, last] of Object.entries({ sound: [0.5], faulty: [0.5, NaN, Infinity] })) {
    const page = await visit(t, `${lossRun(name, range(0, 6), weights(last))}#tensor=w`);
    shown.push([
      await rangeOf(page, "Distribution", "y"),
      await tableOf(page, "Distribution"),
      await rangeOf(page, "w: mean", "y"),
    ]);
  }
  assert.deepEqual(shown[1], shown[0]);
});

test("EVAL lies beside TRAIN, and the zoom and the cursor are shared and survive a change of axis", async (t) => {
  const steps = range(0, 55).map((step) => {
    const [round, place] = [Math.floor(step / 11), step % 11];
    const tensors = [scalar("loss", step), vector("w", [step, 0])];
    return place < 10
      ? { step, mode: "TRAIN", modeStep: step - round, tensors }
      : { step, mode: "EVAL", modeStep: round, tensors };
  });
  record({ folder: join(served, "modes"), steps });
  const page = await visit(t, "site/?trial=../modes#tensor=w&pin=:loss");
  assert.deepEqual(xs((await charted(page, "loss")).EVAL), [9, 19, 29, 39, 49]);
  await dragAcross(page, "w: mean", 20, 30);
  for (const heading of ["loss", "Distribution", "Quantiles"])
    assert.deepEqual(await rangeOf(page, heading), [20, 30]);
  await page.mouse.move(...(await pixelAt(page, "Distribution", 25)));
  assert.match(await legendOf(page, "loss"), /TRAIN step 25: 27 EVAL step 2: 32/);
  assert.match(await legendOf(page, "w: mean"), /TRAIN step 25: 13.5 \(0 to 27\)/);
  await choose(page, "x axis", "global step");
  assert.deepEqual(await rangeOf(page, "loss"), [22, 33]);
  await press(page, "Reset zoom");
  await choose(page, "x axis", "wall time");
  const times = (await tableOf(page, "loss")).map((row) => Number(row["wall time"]));
  assert.equal((await charted(page, "loss")).EVAL.at(-1)[0], Math.max(...times) - times[0]);
});

test("a metric shares its chart with the same on other data", async (t) => {
  const address = lossRun("splits", [3, 2], (step) => [scalar("val_loss", 5 + step)]);
  assert.equal(await legendOf(await visit(t, address), "loss"), "loss, step 1: 2 val_loss: 6");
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
  assert.deepEqual(xs((await charted(page, "loss")).EVAL), [0, 1, 2, 3]);
  await page.getByRole("img", { name: "Chart of loss by global step" }).waitFor();
});

test("after a restart the later attempt wins, and the earlier can be opened or overlaid", async (t) => {
  const steps = (first, end, loss) =>
    range(first, end).map((step) => ({ step, tensors: [scalar("loss", loss)] }));
  const folder = record({ folder: join(served, "resumed"), steps: steps(0, 5, 1), dies: true });
  record({ folder, steps: steps(3, 6, 2), resume: true });
  const page = await visit(t, "site/?trial=../resumed");
  const ys = (points) => points.map(([, y]) => y);
  assert.deepEqual(ys((await charted(page, "loss")).GLOBAL), [1, 1, 1, 2, 2, 2]);
  assert.match(await legendOf(page, "the timeline"), /steps 6 ↻ restarts 1/);
  await press(page, "Compare");
  const overlaid = await charted(page, "loss");
  assert.deepEqual([ys(overlaid["latest attempt"]).at(-1), ys(overlaid["attempt 0"])], [2, [1, 1, 1, 1, 1]]);
  await press(page, "Overview");
  await choose(page, "Attempt", "attempt 0");
  assert.deepEqual(ys((await charted(page, "loss")).GLOBAL), [1, 1, 1, 1, 1]);
});

test("the timeline counts steps that not every worker has finished", async (t) => {
  const folder = join(served, "lagging");
  for (const [worker, count] of [
    ["worker_0", 5],
    ["worker_1", 3],
  ])
    record({
      folder,
      worker,
      workerCount: 2,
      dies: true,
      steps: range(0, count).map((step) => ({ step, tensors: [scalar("loss", 1)] })),
    });
  assert.match(
    await legendOf(await visit(t, "site/?trial=../lagging"), "the timeline"),
    /steps 3 incomplete 2/,
  );
});

test("saved reductions offer only the statistics that they have", async (t) => {
  unpack("pytorch-reductions", served);
  const page = await visit(t, "site/?trial=../pytorch-reductions#tensor=gradient/Net_fc1.weight&stat=max");
  assert.deepEqual((await charted(page, "gradient/Net_fc1.weight: max")).TRAIN[0], [0, 0.038713935762643814]);
  assert.equal(
    await textOf(page.getByRole("combobox", { name: "Statistic" })),
    "mean std min max RMS max |x| L1 norm L2 norm elements",
  );
  await card(page, "Distribution").getByText("Saved reductions have no distribution").waitFor();
});

test("the health map shows no tensor as finite beyond a NaN elsewhere, unless it was recorded so", async (t) => {
  const address = lossRun("onset", Array(20).fill(1), (step) => [
    vector("often", [1, step < 15 ? 2 : NaN], "weights"),
    ...(step % 10 === 0 ? [vector("seldom", [1, 2], "weights")] : []),
  ]);
  const page = await visit(t, address);
  await charted(page, "Health map");
  const map = card(page, "Health map");
  const said = [];
  for (const key of ["ArrowDown", "ArrowDown", ...Array(15).fill("ArrowRight")]) {
    await map.getByRole("img").press(key);
    said.push(await textOf(map.getByRole("status")));
  }
  assert.match(said.at(-2), /^seldom, step 10: RMS/);
  assert.match(said.at(-1), /^seldom, step 15: not recorded/);
});

test("the health map falls back on a statistic that was saved", async (t) => {
  const address = lossRun("norms", [1, 1], (step) => [scalar("smdebug/reductions/l2/gradient/w", 2 + step)]);
  const rows = await tableOf(await visit(t, address), "Health map");
  assert.deepEqual(
    rows.map((row) => row["greatest L2 norm"]),
    ["2", "3"],
  );
});

test("damage is marked and listed beside what can be read, and mended files can be read again", async (t) => {
  const folder = join(served, "damaged");
  cpSync(blowup, folder, { recursive: true });
  truncateSync(join(folder, eventsPath(3)), 100);
  const page = await visit(t, "site/?trial=../damaged#tensor=Net_input_0");
  assert.match(await legendOf(page, "Net_input_0: mean"), /unreadable at 1 step, first at TRAIN step 3/);
  await page.getByText("1 problem in this trial").click();
  await page
    .getByText(/^TRAIN step 3: events.*000000000003_worker_0.tfevents: the file is cut short/)
    .waitFor();

  cpSync(blowup, folder, { recursive: true });
  await press(page, "Read it again");
  await page.getByText("1 problem in this trial").waitFor({ state: "detached" });
  assert.doesNotMatch(await legendOf(page, "Net_input_0: mean"), /unreadable/);
});

test("what the recorder left out is listed in the overview, as text", async (t) => {
  const folder = join(served, "omitting");
  cpSync(blowup, folder, { recursive: true });
  const omission = "Tensors of the class <b>Packed</b>, such as Net_fc1.weight, are not recorded.";
  writeFileSync(
    join(folder, "collections/000000000/worker_0_collections.json"),
    JSON.stringify({ collections: {}, _meta: { num_workers: 1, omissions: [omission] } }),
  );
  const page = await visit(t, "site/?trial=../omitting#view=overview");
  await page.getByText("Part of this run was not recorded.").click();
  await page.locator("details.notice").getByText(omission).waitFor();
});

test("every chart of every view saves a PNG and a CSV file", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup#view=overview&tensor=Net_fc1.weight&step=0");
  const seen = new Set();
  for (const view of ["Overview", "Tensors", "Inspector"]) {
    await press(page, view);
    await charted(page, { Overview: "Health map", Tensors: "Quantiles", Inspector: "Heat map" }[view]);
    for (const chart of await page
      .getByRole("group")
      .filter({ has: page.locator("canvas") })
      .all()) {
      const heading = await chart.getAttribute("aria-label");
      if (seen.has(heading)) continue;
      seen.add(heading);
      const picture = await saved(page, chart.getByRole("button", { name: "PNG" }));
      assert.ok(
        picture.bytes.subarray(1, 4).equals(Buffer.from("PNG")) && picture.bytes.length > 3000,
        picture.name,
      );
      assert.ok((await tableOf(page, heading)).length > 1, heading);
    }
  }
  assert.equal(seen.size, 9, [...seen].join());
  assert.ok([...seen].some((heading) => heading.startsWith("Confusion matrix")));
});

test("a mean that was saved with no minimum is in sight, and has no band", async (t) => {
  const saved = (step) => [
    scalar("smdebug/reductions/mean/v", 5 + step),
    scalar("smdebug/reductions/max/v", 100),
  ];
  const page = await visit(t, `${lossRun("partial", [1, 1, 1], saved)}#tensor=v`);
  assert.deepEqual(await rangeOf(page, "v: mean", "y"), [4.9, 7.1]);
});

test("the health map has the RMS of the finite elements, and a mask does not hide a NaN on the timeline", async (t) => {
  const masked = (step) => [
    { ...vector("scores", [3, -Infinity, -3, step === 2 ? NaN : -Infinity]), role: "activation" },
  ];
  const page = await visit(t, lossRun("masked", [1, 1, 1], masked));
  assert.deepEqual(
    (await tableOf(page, "Health map")).map((row) => row["greatest RMS"]),
    ["3", "3", "3"],
  );
  assert.match(await legendOf(page, "the timeline"), /with NaN 1 with only inf 2/);
});

test("a mode's filter says what it hides, and a finding clears it and the zoom", async (t) => {
  const page = await visit(t, "site/?trial=../pytorch-blowup#view=trace&step=1&mode=EVAL");
  await page.getByText("Only EVAL steps are shown, so this is the nearest to TRAIN step 1.").waitFor();
  await page.goto(page.url().replace(/#.*/, "#x=global&zoom=4,7&mode=EVAL"));
  await page.getByRole("button", { name: /is the first to hold/ }).click();
  assert.equal(new URL(page.url()).hash, "#view=inspector&tensor=log_output_0&step=1&x=global");
});
