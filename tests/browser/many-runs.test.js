// Charts of many runs.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  barriersOn,
  card,
  charted,
  choose,
  legendOf,
  pixelAt,
  press,
  rangeOf,
  served,
  settled,
  tableOf,
  textOf,
  visit,
} from "../support/browser.js";
import { eventFile, header, range, scalars, writeLog } from "../support/logs.js";

/** Each run is a list of records. Gives the address of their comparison. */
function sweep(name, runs) {
  const files = Object.entries(runs).map(([run, records]) => [`${run}/${eventFile()}`, records]);
  writeLog(Object.fromEntries(files), join(served, name));
  return `site/?trial=../${name}#view=compare`;
}

const STEPS = range(0, 10);
const flat = (value, steps = STEPS) => scalars("loss", steps, () => value);

async function namesIn(page, heading) {
  return Object.keys(await charted(page, heading)).filter((label) => !/, (dots|of all)$/.test(label));
}

/** Each line's colour and dash, by its label. */
async function looksIn(page, heading) {
  await charted(page, heading);
  return card(page, heading).evaluate((section) =>
    Object.fromEntries(
      section
        .getRootNode()
        .host.chart.data.datasets.filter(({ showLine }) => showLine)
        .map(({ label, borderColor, borderDash }) => [label, `${borderColor} ${borderDash}`]),
    ),
  );
}

test("every ticked run is drawn, and can be told from the others", async (t) => {
  const nameOf = (at) => `lr=${at + 1},width=${at % 2 ? 8 : 4}`;
  const lossOf = (at) => (step) => (at === 39 ? 10 ** (2 * step + 1) : 10 + at);
  const runs = range(0, 40).map((at) => [nameOf(at), scalars("loss", STEPS, lossOf(at))]);
  const page = await visit(t, sweep("forty", Object.fromEntries(runs)));
  const looks = await looksIn(page, "loss");
  assert.equal(new Set(Object.values(looks)).size, 40);

  assert.ok((await rangeOf(page, "loss", "y"))[1] < 60, "the diverged run flattens the rest");
  assert.match(await legendOf(page, "loss"), /lr=40,width=8 runs off the chart, as far as 1e19\./);
  await press(page, "Fit all");
  assert.ok((await rangeOf(page, "loss", "y"))[1] > 19);
  await press(page, "Fit all");

  const box = (at) => page.getByRole("checkbox", { name: nameOf(at), exact: true });
  const litIn = (at) => card(page, "loss").getByRole("img", { name: `${nameOf(at)}, highlighted` });
  await page.mouse.move(...(await pixelAt(page, "loss", 6, 15)));
  assert.match(await textOf(page.getByRole("tooltip")), /^lr=6,width=8 step 6: 15 .*lr = 6, width = 8$/);
  assert.equal(await page.locator("label.lit").getAttribute("title"), nameOf(5));
  await box(2).hover();
  await litIn(2).waitFor();
  await box(2).focus();
  await page.keyboard.press("ArrowRight");
  await litIn(3).waitFor();
  await card(page, "loss").locator("canvas").press("ArrowUp");
  await litIn(0).waitFor();
  assert.deepEqual(await barriersOn(page), []);

  await press(page, "None");
  await page.getByText("Tick some runs").waitFor();
  for (const [search, found] of Object.entries({
    "rate > 3": 0,
    "lr=7,wid": 1,
    "width ~ 8": 20,
    "lr > 37": 3,
  })) {
    await page.getByRole("searchbox", { name: "Search runs" }).fill(search);
    await page.getByText(`ticked, ${found} found`).waitFor();
  }
  await press(page, "All");
  assert.deepEqual(
    await looksIn(page, "loss"),
    Object.fromEntries([37, 38, 39].map((at) => [nameOf(at), looks[nameOf(at)]])),
  );
  await card(page, "loss").getByRole("listitem").filter({ hasText: "lr=38" }).hover();
  await litIn(37).waitFor();

  await choose(page, "Colour by", "width");
  const tinted = await looksIn(page, "loss");
  assert.equal(tinted[nameOf(37)], tinted[nameOf(39)]);
  assert.notEqual(tinted[nameOf(37)], tinted[nameOf(38)]);
  await choose(page, "Average", "runs of the same width");
  assert.deepEqual((await namesIn(page, "loss")).sort(), ["lr=39,width=4", "width=8 (mean of 2)"]);
  await choose(page, "Colour by", "verdict");
  await page.getByRole("list", { name: "Colours" }).getByText("warned").waitFor();
});

test("a crowd is painted whole, with a long run thinned but for its spike, its zoom and its CSV file", async (t) => {
  const runs = range(0, 65).map((at) => [`trial_${at}`, flat(at + 100, [0, 2999])]);
  const long = scalars("loss", range(0, 3000), (step) => (step === 1234 ? 90 : 50 + (step % 7)));
  const address = sweep("crowd", { long, ...Object.fromEntries(runs) });
  const page = await visit(t, address, { viewport: { width: 390, height: 800 } });
  const rows = await tableOf(page, "loss");
  assert.equal(new Set(rows.map(({ line }) => line)).size, 66);
  assert.equal(rows.filter(({ line }) => line === "long").length, 3000);
  const longLine = () =>
    card(page, "loss").evaluate((section) => section.getRootNode().host.spec.strokes[0].points);
  assert.ok((await longLine()).some(({ x, y }) => x === 1234 && y === 90));
  const [x, y] = await pixelAt(page, "loss", 700, 164);
  const isPainted = await card(page, "loss")
    .locator("canvas")
    .evaluate(
      (canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        return canvas
          .getContext("2d")
          .getImageData(x - left, y - top - 1, 1, 2)
          .data.some(Boolean);
      },
      [x, y],
    );
  assert.ok(isPainted);

  assert.ok((await page.getByRole("checkbox").count()) < 40);
  await page.getByRole("checkbox").first().press("End");
  await page.getByRole("checkbox", { name: "trial_64" }).and(page.locator(":focus")).waitFor();
  await page.keyboard.press("Space");
  await page.getByText("65 of 66 ticked").waitFor();
  assert.match(page.url(), /#view=compare&hide=trial_64$/);

  await page.goto(`${page.url()}&zoom=2000,2020`);
  await settled(page);
  assert.deepEqual(
    (await longLine()).map(({ x }) => x),
    range(1999, 2022),
  );
});

test("only seeds are averaged unasked, and none of them vanishes or cuts the others short", async (t) => {
  const page = await visit(
    t,
    sweep("seeds", {
      "adam/32": flat(1),
      "adam/64": flat(2),
      "sgd/seed=0": scalars("loss", [0, 10, 20, 30], (step) => step),
      "sgd/seed=1": scalars("loss", [5, 15], (step) => step + 2),
      "sgd/seed=2": scalars("loss", [0, 10, 20], (step) => (step < 20 ? step + 4 : NaN)),
      trial_1: flat(3),
      trial_2: flat(4),
    }),
  );
  const rows = await tableOf(page, "loss");
  const [mean] = rows.map(({ line }) => line).filter((line) => line.endsWith("(mean of 3)"));
  assert.deepEqual(
    [...new Set(rows.map(({ line }) => line))],
    ["adam/32", "adam/64", mean, "trial_1", "trial_2"],
  );
  assert.deepEqual(
    rows
      .filter(({ line }) => line === mean)
      .map((row) =>
        [row["mode step"], Number(row.value).toFixed(3), row.averaged, row.holds].join(" ").trim(),
      ),
    ["0 2.000 2", "5 7.000 3", "10 12.000 3", "15 16.000 2", "20 20.000 1 NaN", "30 30.000 1"],
  );
  assert.match(await legendOf(page, "loss"), /step 30: 30 \(only 1 of 3\)/);
  await press(page, "Group seeds");
  assert.equal((await namesIn(page, "loss")).length, 7);
  await choose(page, "Average", "runs of the same folder");
  assert.ok((await namesIn(page, "loss")).includes("adam (mean of 2)"));
});

test("an empty or unreadable run blanks nothing, the charts are those of all ticked runs, and they follow", async (t) => {
  const address = sweep("uneven", {
    a_empty: [header()],
    b: [flat(1), scalars("hparam/accuracy", [0], () => 0.75)],
    c: [flat(2), scalars("hparam/accuracy", [0], () => 0.5), scalars("bleu", STEPS)],
  });
  mkdirSync(join(served, "uneven/d_broken"));
  writeFileSync(join(served, "uneven/d_broken", eventFile()), "This is no event file at all.");
  const page = await visit(t, `${address}&run=a_empty`);
  assert.deepEqual((await namesIn(page, "loss")).sort(), ["b", "c"]);
  assert.match(await legendOf(page, "loss"), /a_empty.*d_broken/);
  assert.ok((await rangeOf(page, "loss"))[1] >= 9);
  const ranking = await charted(page, "hparam/accuracy");
  assert.deepEqual([ranking["c, dots"], ranking["b, dots"]], [[[1, 0.5]], [[2, 0.75]]]);

  writeLog({ [`c/${eventFile()}`]: flat(7, [10, 11]) }, join(served, "uneven"));
  await card(page, "loss").getByText("c, step 11").waitFor();
  assert.ok((await rangeOf(page, "loss"))[1] >= 11);

  await choose(page, "Metric", "bleu");
  await page.goto(page.url().replace("run=a_empty", "run=d_broken"));
  assert.deepEqual(await namesIn(page, "bleu"), ["c"]);
});

test("where runs first part is told of ticked runs, and not of rounding", async (t) => {
  const run = (loss, noise, rate = 1e-8) => [
    scalars("loss", STEPS, loss),
    scalars("bias_error", STEPS, () => noise),
    scalars("lr", STEPS, () => rate),
  ];
  const address = sweep("parting", {
    a: run(() => 9, 0),
    b: run(() => 2, 1e-7),
    c: run((step) => (step < 6 ? 2.0001 : 3), -2e-7),
    d: run(() => 2, 1e-7, 3e-8),
  });
  const page = await visit(t, `${address}&run=a&hide=a&baseline=a`);
  const parting = page.getByRole("region", { name: "Where they part" });
  await parting.getByText("loss parts from the baseline at step 6").waitFor();
  assert.match(await textOf(parting), /^Where b first parts from c d loss/);
  await choose(page, "Baseline", "d");
  await parting.getByText("lr parts from the baseline at step 0").waitFor();
  await page.goto(page.url().replace("hide=a", "show=b"));
  await settled(page);
  assert.equal(await parting.count(), 0);
});
