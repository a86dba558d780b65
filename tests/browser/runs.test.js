// The table of runs, and the groups above it. The tests of one sweep share a page.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  barriersOn,
  card,
  charted,
  choose,
  drop,
  listedRuns,
  press,
  saved,
  served,
  settled,
  textOf,
  visit,
} from "../support/browser.js";
import { newFolder } from "../support/files.js";
import { eventFile, header, range, scalar, scalars, writeLog } from "../support/logs.js";
import { startView } from "../support/servers.js";

const HOSTILE = `=1+1, "and" <img src=x onerror="throw 1">`;
const RATES = [1e-4, 1e-3, 1e-2, 1e-1];
const METRICS = range(0, 150).map((at) => `extra/m${at}`);

function writeRun(folder, name, settings, records) {
  mkdirSync(join(folder, name), { recursive: true });
  writeFileSync(join(folder, name, "hparams.yaml"), JSON.stringify(settings));
  writeLog({ [`${name}/${eventFile()}`]: records }, folder);
}

/** Runs r0 to r7. The loss ends at 1 + run / 8, after a best of a quarter less, or in NaN at the highest rate. */
function writeSweep() {
  const folder = writeLog({ [`empty/${eventFile()}`]: [header(1.7e9)] });
  for (const run of range(0, 8)) {
    const lr = RATES[run >> 1];
    const settings = {
      lr,
      epochs: 3,
      "opt.name": run % 2 ? "sgd" : "adam w",
      [HOSTILE]: run ? "a" : HOSTILE,
    };
    const lossAt = (step) => (step < 38 ? 9 - step / 6 : lr === 0.1 ? NaN : (step - 35) / 4 + run / 8);
    writeRun(folder, `r${run}`, settings, [
      scalars("val/loss", range(0, 40), lossAt),
      METRICS.map((tag, at) => scalar(tag, 39, at + run)),
    ]);
  }
  return folder;
}

const fieldsOf = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1));
/** A plain change of the fragment would leave the dropped folder behind. */
const goTo = (page, fragment) =>
  page.evaluate((hash) => {
    history.pushState(history.state, "", hash);
    dispatchEvent(new PopStateEvent("popstate"));
  }, `#${fragment}`);
const filterBox = (page) => page.getByRole("searchbox", { name: "Filter runs" });
const headings = async (page) =>
  (await card(page, "Runs").locator('th[scope="col"]').allInnerTexts()).map((text) => text.trim());
const numbersOf = async (page) => (await listedRuns(page)).map((name) => name.slice(1)).join("");

test("a dropped sweep", async (t) => {
  const page = await visit(t, "site/");
  await page.getByText("Drop a run here").waitFor();
  await drop(page, [writeSweep()]);
  const groups = page.getByRole("region", { name: "What went wrong" });
  const reset = async () => {
    await goTo(page, "view=runs");
    await settled(page);
  };
  const step = (name, run) => t.test(name, () => run().finally(reset));

  await step("opens on its groups and its table, and a group lists its runs", async () => {
    assert.deepEqual(await listedRuns(page), ["empty", ...range(0, 8).map((run) => `r${run}`)]);
    const group = groups.getByRole("button").first();
    assert.match(await textOf(group), /^2 of .* turned non-finite, both with lr [=≥] 0\.1; /);
    assert.deepEqual((await headings(page)).slice(0, 7), [
      "run",
      "verdict",
      "last step",
      HOSTILE,
      "lr",
      "opt.name",
      "val/loss",
    ]);
    assert.equal(await page.locator('img[src="x"]').count(), 0);
    assert.deepEqual(await barriersOn(page), []);
    await group.click();
    assert.equal(await numbersOf(page), "67");
    await page.getByRole("row", { name: "r7" }).getByRole("button").nth(1).click();
    await page
      .getByRole("region", { name: "Findings" })
      .getByText(/NaN.* step 38/)
      .first()
      .waitFor();
    assert.equal(fieldsOf(page).get("run"), "r7");
  });

  await step("sorts, with NaN and then what is missing last", async () => {
    await press(page, "val/loss");
    await press(page, "val/loss");
    assert.equal(await numbersOf(page), "54321067mpty");
    assert.equal(fieldsOf(page).get("sort"), "-f:val/loss");
  });

  await step("filters", async () => {
    const cases = {
      "lr < 1e-3": "01",
      "lr<=1e-2 opt.name=adam w and val/loss > 1": "24",
      "1e-4 < LR < 0.1, name != sgd": "24",
      "best val/loss <= 0.875": "01",
      "val/loss = nan or 1.25": "267",
      "verdict = failed, r7": "7",
      "lr = missing": "mpty",
      [`${HOSTILE} ~ img`]: "0",
    };
    for (const [filter, listed] of Object.entries(cases)) {
      await filterBox(page).fill(filter);
      assert.equal(await numbersOf(page), listed, filter);
    }
    await filterBox(page).fill("val/los < 3, lr => 2, lr < small, lr = 0.1, lr >");
    assert.equal(await numbersOf(page), "67");
    assert.match(
      await textOf(card(page, "Runs").getByRole("status")),
      /"val\/los". Did you mean "val\/loss".* => is no comparison.* "small" is not one.* Put a value after "lr >"/,
    );
  });

  await step("draws few of its columns, saves them all, and lets them be chosen", async () => {
    const csv = async () =>
      (await saved(page, page.getByRole("button", { name: "CSV" }))).bytes.toString().split("\r\n");
    assert.ok((await headings(page)).length < 30);
    const [columns, , first] = await csv();
    const quoted = `"'${HOSTILE.replaceAll('"', '""')}"`;
    assert.equal(columns, `run,verdict,last step,${quoted},lr,opt.name,val/loss,${METRICS},best val/loss`);
    assert.equal(first, `r0,passed,39,${quoted},0.0001,adam w,1,${range(0, 150)},0.75`);
    await page
      .getByRole("group", { name: "Table of runs" })
      .evaluate((scroller) => (scroller.scrollLeft = 1e6));
    await page.getByRole("row", { name: "r1" }).getByRole("cell", { name: "0.875" }).waitFor();

    await press(page, "Columns");
    await press(page, "Hide all");
    for (const name of ["epochs", "extra/m149"]) {
      await page.getByRole("searchbox", { name: "Search columns" }).fill(name);
      await page.getByRole("checkbox", { name, exact: true }).check();
    }
    await page.keyboard.press("Escape");
    assert.deepEqual(fieldsOf(page).getAll("column"), ["none", "h:epochs", "f:extra/m149"]);
    await filterBox(page).fill("r2");
    assert.deepEqual(await csv(), ["run,epochs,extra/m149", "r2,3,151", ""]);
  });

  await step("is filtered by brushes, and marks the row of the line under the pointer", async () => {
    const plot = card(page, "Parallel coordinates");
    const spotOf = async (axis, label) => {
      const group = plot.locator("g").filter({ has: page.locator("title").getByText(axis, { exact: true }) });
      const [grip, tick] = [
        await group.locator(".grip").boundingBox(),
        await group.getByText(label, { exact: true }).boundingBox(),
      ];
      return [grip.x + grip.width / 2, tick.y + tick.height / 2];
    };
    const brush = async (axis, top, bottom) => {
      const [[x, from], [, to]] = [await spotOf(axis, top), await spotOf(axis, bottom)];
      await page.mouse.move(x, from - 6);
      await page.mouse.down();
      await page.mouse.move(x, to + 6);
      await page.mouse.up();
    };
    const heights = await Promise.all(RATES.map(async (rate) => (await spotOf("lr", String(rate)))[1]));
    assert.ok(Math.abs(heights[0] - heights[1] - (heights[2] - heights[3])) < 1, "a log scale");
    await brush("lr", "0.1", "0.001");
    assert.equal(await numbersOf(page), "234567");
    await brush("opt.name", "adam w", "adam w");
    assert.equal(await numbersOf(page), "246");
    await brush("val/loss", "NaN", "NaN");
    assert.equal(await numbersOf(page), "6");
    await page.mouse.click(...(await spotOf("val/loss", "NaN")));
    assert.match(await filterBox(page).inputValue(), /^lr >= 0\.000\d+, opt\.name = "adam w"$/);

    const [x, y] = await spotOf("lr", "0.01");
    await page.mouse.move(x + 1, y);
    assert.equal(await textOf(page.locator("tr.pointed").getByRole("rowheader")), "r4");
    await page.getByRole("row", { name: "r6" }).getByRole("rowheader").hover();
    await plot.getByText("r6", { exact: true }).waitFor();
    await choose(page, "Colour by", "val/loss");
    assert.match(await textOf(plot.locator("header")), /missing NaN 1 1\.63/);
  });

  await step("shares its ticks with Compare, in a short fragment", async () => {
    await page.getByRole("checkbox", { name: "r3" }).uncheck();
    assert.equal(String(fieldsOf(page)), "view=runs&hide=r3");
    await filterBox(page).fill("lr < 0.01");
    await press(page, "Compare them");
    assert.deepEqual([fieldsOf(page).get("among"), fieldsOf(page).has("show")], ["lr < 0.01", false]);
    await page.getByRole("checkbox", { name: "r1" }).uncheck();
    await press(page, "Runs");
    await filterBox(page).fill("");
    await settled(page);
    const ticked = await page
      .locator("tbody input:checked")
      .evaluateAll((boxes) => boxes.map((box) => box.ariaLabel));
    assert.deepEqual(ticked, ["r0", "r2", "r3"]);
  });

  await step("passes over an empty run, and finds a run by its subfolder", async () => {
    await press(page, "Overview");
    await charted(page, "val/loss");
    const menu = page.getByRole("combobox", { name: "Run", exact: true });
    assert.equal(await menu.inputValue(), "r0");
    await goTo(page, "run=r2/loss_val");
    await page.waitForFunction(() => document.title.startsWith("r2 "));
    await goTo(page, "run=absent");
    await page.getByRole("alert").getByText('There is no run named "absent"').waitFor();
    await press(page, "Runs");
    assert.equal((await listedRuns(page)).length, 9);
  });
});

test("the table follows jobs and finds new ones, and keeps its place, the focus and what is being typed", async (t) => {
  const folder = newFolder();
  for (const run of range(10, 50))
    writeRun(
      folder,
      `r${run}`,
      { width: run },
      scalars("score", [0, 1], () => run),
    );
  const page = await visit(t, await startView(t, folder));
  await filterBox(page).fill("width >= 1");
  await settled(page);
  const scroller = page.getByRole("group", { name: "Table of runs" });
  await scroller.evaluate((element) => (element.scrollTop = 560));
  const row = page.getByRole("row", { name: "r32" });
  const { y } = await row.boundingBox();

  writeLog({ [`r32/${eventFile()}`]: [scalar("score", 2, 777)] }, folder);
  writeRun(folder, HOSTILE, { width: 1 }, scalars("score", [0, 1]));
  await row.getByRole("cell", { name: "777" }).first().waitFor();
  await page.getByRole("heading", { name: "41 runs", exact: true }).waitFor();
  assert.equal((await row.boundingBox()).y, y);
  assert.equal((await listedRuns(page))[0], HOSTILE);
  await page.keyboard.type("0 ");
  await page.getByRole("heading", { name: "40 of 41 runs" }).waitFor();
});

test("several sources share a table, which tells of a damaged run and of a folder that was not searched", async (t) => {
  const falling = scalars("loss", range(0, 3), (step) => 3 - step);
  const files = {
    [`a_damaged/${eventFile()}`]: [Buffer.from("This is no record of an event file.")],
    [`depth=2/${eventFile()}`]: [falling, scalars("epoch", [2])],
    [`${"deep/".repeat(20)}${eventFile()}`]: falling,
  };
  writeLog(files, join(served, "first"));
  for (const [at, decay] of ["1e-2", "5e-4", 0.001].entries())
    writeRun(join(served, "second"), `r${at}`, { decay }, [
      scalars("loss", range(0, 3), (step) => 9 - step - at),
      scalars("epoch", [at]),
    ]);
  const page = await visit(t, "site/?trial=../first&trial=../second#view=runs&sort=h:decay");
  assert.deepEqual(await listedRuns(page), ["r1", "r2", "r0", "a_damaged", "depth=2"]);
  await page.getByText(/runs may be missing\. deep\//).waitFor();
  await page.getByRole("row", { name: "a_damaged" }).getByRole("button", { name: "unreadable" }).waitFor();
  await page.getByRole("img", { name: "Parallel coordinates of decay, depth, loss." }).waitFor();
  await press(page, "Overview");
  await charted(page, "loss");
  assert.equal(await page.getByRole("combobox", { name: "Run", exact: true }).inputValue(), "depth=2");
});
