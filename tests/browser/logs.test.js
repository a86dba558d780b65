// TensorBoard logs that no library would write on purpose. tests/integration/viewer has real ones.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  barriersOn,
  card,
  charted,
  choose,
  dragAcross,
  drop,
  listedRuns,
  press,
  rangeOf,
  served,
  textOf,
  visit,
} from "../support/browser.js";
import { output } from "../support/cli.js";
import { newFolder } from "../support/files.js";
import {
  buckets,
  eventFile,
  range,
  scalar,
  sized,
  summary,
  tensor,
  unpackLog,
  whole,
  writeLog,
} from "../support/logs.js";

const HOSTILE = "<img src=x onerror=alert(1)>";

test("one event file opens by itself; text stays text, and an image that is none says so", async (t) => {
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>';
  const folder = writeLog({
    [eventFile()]: [
      ...[0, 5].map((step) => summary("notes", step, tensor(7, [], sized(8, `${HOSTILE} ${step}`), "text"))),
      summary(HOSTILE, 0, sized(4, whole(1, 1), whole(2, 1), sized(4, svg))),
    ],
  });
  const page = await visit(t, "site/", { viewport: { width: 420, height: 800 } });
  await page.getByText("Drop a run here").waitFor();
  await drop(page, [join(folder, eventFile())]);
  await card(page, "notes").getByText(`${HOSTILE} 5`).waitFor();
  await press(page, "Previous step");
  await card(page, "notes").getByText(`${HOSTILE} 0`).waitFor();
  await card(page, HOSTILE).getByText("This image is damaged").waitFor();
  assert.equal(await textOf(page.getByRole("navigation")), "Overview Tensors");
  assert.deepEqual(await barriersOn(page), []);
});

test("a report of a log shows its curves and images offline", async (t) => {
  const path = join(newFolder(), "report.html");
  output("pack", unpackLog("pytorch"), "--run", "pytorch", "-o", path, "--with-data");
  const page = await visit(t, pathToFileURL(path), { offline: true });
  await page.getByRole("img", { name: /^Chart of Loss/ }).waitFor();
  const isDrawn = await card(page, "sample")
    .getByRole("img")
    .evaluate((canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, 1).data.some(Boolean));
  assert.ok(isDrawn);
});

test("epochs beside batches keep their own span and times, and a new one appears under an old number", async (t) => {
  const start = Math.floor(Date.now() / 1000) - 100;
  const folder = writeLog(
    {
      [eventFile()]: [
        range(0, 100).map((step) => scalar("batch_loss", step, step, start + step)),
        range(0, 4).map((step) => scalar("accuracy", step, step, start + 25 * step + 24)),
      ],
    },
    join(served, "axes"),
  );
  const page = await visit(t, "site/?trial=../axes");
  await dragAcross(page, "batch_loss", 40, 60);
  assert.deepEqual(await rangeOf(page, "batch_loss"), [40, 60]);
  assert.deepEqual((await rangeOf(page, "accuracy")).map(Math.round).map(Math.abs), [0, 3]);
  writeLog({ [eventFile()]: [scalar("accuracy", 4, 9, start + 99)] }, folder);
  await card(page, "accuracy").getByText("step 4:").waitFor();

  await press(page, "Reset zoom");
  await choose(page, "x axis", "wall time");
  assert.deepEqual(
    (await charted(page, "accuracy")).GLOBAL.map(([time]) => Math.round(time)),
    [24, 49, 74, 99, 99],
  );
});

test("points at one step, or at steps that go back, are all drawn, and each text can be chosen", async (t) => {
  const STEPS = {
    none: [0, 0, 0, 0],
    epochs: [-2, -2, 0, 0],
    batches: [0, 1, 2, 0, 1, 2],
    stray: [0, 5, 10, 0],
  };
  writeLog(
    {
      [eventFile()]: [
        ...Object.entries(STEPS).map(([tag, steps]) => steps.map((step, at) => scalar(tag, step, at + 1))),
        range(0, 3).map((at) => summary("notes", 0, tensor(7, [], sized(8, `note ${at}`), "text"))),
        range(0, 3).map((at) => summary("w", 0, buckets([[at, at + 1, 5]]))),
      ],
    },
    join(served, "repeats"),
  );
  const page = await visit(t, "site/?trial=../repeats");
  const PLACES = { none: [0, 1, 2, 3], epochs: [-2, -1, 0, 1], batches: range(0, 6), stray: [0, 5, 10, 15] };
  for (const [tag, places] of Object.entries(PLACES))
    assert.deepEqual(
      (await charted(page, tag)).GLOBAL,
      places.map((place, at) => [place, at + 1]),
    );
  await card(page, "notes").getByText("note 2").waitFor();
  await card(page, "notes").getByRole("slider", { name: "Point at this step" }).fill("0");
  await card(page, "notes").getByText("note 0").waitFor();
  await card(page, "w").scrollIntoViewIfNeeded();
  assert.deepEqual(
    (await rangeOf(page, "w")).map((end) => Math.round(2 * end) / 2),
    [-0.5, 2.5],
  );
  assert.deepEqual(await barriersOn(page), []);
});

test("200 runs make a table that sorts with NaN last, and few of them stay open", async (t) => {
  const finalOf = (run) => (run === 7 ? NaN : (run * 37) % 200);
  const folder = writeLog(
    Object.fromEntries(
      range(0, 200).map((run) => [
        `r${run}/${eventFile()}`,
        [scalar("loss", 0, 500), scalar("loss", 1, finalOf(run))],
      ]),
    ),
  );
  const page = await visit(t, "site/");
  await page.getByText("Drop a run here").waitFor();
  await drop(page, [folder]);
  const order = async () => {
    await press(page, "loss");
    return (await listedRuns(page)).map((name) => Number(name.slice(1)));
  };
  const ascending = range(0, 200)
    .filter((run) => run !== 7)
    .sort((a, b) => finalOf(a) - finalOf(b));
  assert.deepEqual(await order(), [...ascending, 7]);
  assert.ok((await card(page, "Runs").getByRole("row").count()) < 50);
  assert.deepEqual(await order(), [...ascending.toReversed(), 7]);

  await choose(page, "Run", "r0");
  const library = await page.locator("trs-page").evaluateHandle(({ library }) => library);
  const first = await library.evaluateHandle((library) => library.open("r0"));
  for (const run of range(1, 11)) {
    await page.getByRole("combobox", { name: "Run" }).selectOption(`r${run}`);
    await page.waitForFunction((name) => document.title.startsWith(`${name} `), `r${run}`);
  }
  await assert.rejects(
    first.evaluate((run) => run.snapshot.trial.steps()),
    /closed/,
  );
  await page.getByRole("combobox", { name: "Run" }).selectOption("r1");
  assert.deepEqual((await charted(page, "loss")).GLOBAL, [
    [0, 500],
    [1, 37],
  ]);
});
