// What `trialscope pack` makes, in a browser. The report is opened from disk, with the network off.
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  barriersOn,
  card,
  charted,
  choose,
  drop,
  figuresOn,
  listedRuns,
  press,
  visit,
} from "../support/browser.js";
import { output } from "../support/cli.js";
import { built, newFolder } from "../support/files.js";
import { eventFile, range, scalars, unpackLog, writeLog } from "../support/logs.js";
import { limitWith } from "../support/reports.js";

const NAME = "<img src=x> & co";

test("a report shows the findings, their evidence and the series, and says what it left out", async (t) => {
  const folder = join(newFolder(), NAME);
  cpSync(built("site/samples/blow-up"), folder, { recursive: true });
  const path = `${folder}.html`;
  output("pack", folder, "-o", path, "--max-size", limitWith(0.24), "--with-data");

  const page = await visit(t, pathToFileURL(path), { offline: true });
  const faults = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  await page.reload();

  await page.getByRole("heading", { name: NAME }).waitFor();
  await page.getByText(/Left out to keep this report within .* MB: .*stored values other than/).waitFor();
  await page
    .getByRole("img", { name: /^Chart of loss by/ })
    .first()
    .waitFor();
  await page
    .getByRole("region", { name: "Findings" })
    .getByRole("button", { name: /softmax_output/ })
    .first()
    .click();
  await press(page, "Inspector");
  await page.getByRole("heading", { name: "Heat map" }).waitFor();

  await page.getByRole("spinbutton", { name: "Step number" }).fill("0");
  await page.keyboard.press("Enter");
  await page.getByText("This was left out of the report").first().waitFor();
  assert.equal(await page.getByText(/problem|damage/i).count(), 0);
  assert.equal(await page.getByRole("alert").count(), 0);
  assert.deepEqual(faults, []);
});

test("by default a report says that values were left out, and shows no error", async (t) => {
  const path = join(newFolder(), "report.html");
  output("pack", built("site/samples/blow-up"), "-o", path);
  const page = await visit(t, pathToFileURL(path), { offline: true });
  await page.getByText(/no stored values.*--with-data/).waitFor();
  await page
    .getByRole("region", { name: "Findings" })
    .getByRole("button", { name: /softmax_output/ })
    .first()
    .click();
  await press(page, "Inspector");
  await page.getByText("any stored values were left out of it").waitFor();
  assert.equal((await figuresOn(page))["NaN count"], "1");
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("by default a report of a log names the tags that were left out", async (t) => {
  const path = join(newFolder(), "report.html");
  output("pack", unpackLog("pytorch"), "--run", "pytorch", "-o", path);
  const page = await visit(t, pathToFileURL(path), { offline: true });
  await page.getByRole("img", { name: /^Chart of Loss/ }).waitFor();
  await page.getByText("left out by pack (").click();
  await page.getByText(/left out by pack: .*sample/).waitFor();
  assert.equal(await page.getByRole("alert").count(), 0);
  assert.equal(await page.getByText("Ask for another copy").count(), 0);

  writeFileSync(path, readFileSync(path, "utf8").replace(/(id="trial">.{40}).{4}/, "$1"));
  await page.reload();
  await page.getByText("This report is damaged").waitFor();
});

test("a packed zip opens when it is dropped on the page", async (t) => {
  const path = join(newFolder(), "run.zip");
  output("pack", built("site/samples/blow-up"), "-o", path);
  const page = await visit(t, "site/");
  await page.getByRole("button", { name: "Choose an archive…" }).waitFor();
  await drop(page, [path]);
  await page
    .getByRole("region", { name: "Findings" })
    .getByText(/softmax_output/)
    .first()
    .waitFor();
});

test("a trimmed report of a sweep opens on its table, and can be sorted, filtered and overlaid", async (t) => {
  const folder = newFolder();
  for (const run of range(0, 6)) {
    const lossAt = (step) => (run >= 4 && step > 1900 ? NaN : run + 9 / (1 + step / 99) + Math.sin(step) / 9);
    writeLog({ [`r${run}/${eventFile()}`]: scalars("loss", range(0, 2000), lossAt) }, folder);
    writeFileSync(join(folder, `r${run}/hparams.yaml`), `lr: ${10 ** ((run >> 1) - 3)}\nseed: ${run % 2}\n`);
  }
  const path = join(newFolder(), "sweep.html");
  output("pack", folder, "-o", path, "--max-size", limitWith(0.03));

  const page = await visit(t, pathToFileURL(path), { offline: true });
  await page.getByText(/2 of 6 turned non-finite, both with lr [=≥] 0\.1/).waitFor();
  await page.getByText(/Left out to keep this report within .* points of \d curves/).waitFor();
  await press(page, "lr");
  await press(page, "lr");
  assert.deepEqual((await listedRuns(page)).slice(0, 2).sort(), ["r4", "r5"]);
  await page.getByRole("searchbox", { name: "Filter runs" }).fill("lr < 0.1");
  await card(page, "Runs").getByRole("heading", { name: "4 of 6 runs" }).waitFor();
  assert.deepEqual(await barriersOn(page), []);

  await press(page, "Compare them");
  const seeds = page.getByRole("button", { name: "Group seeds" });
  if ((await seeds.getAttribute("aria-pressed")) !== "true") await seeds.click();
  await card(page, "loss")
    .getByText(/lr.*0\.001/)
    .first()
    .waitFor();

  await press(page, "Overview");
  await choose(page, "Run", "r1");
  await page.getByText(/Left out of this run: [\d,]+ of the 2,000 points of 1 curve\./).waitFor();
  await charted(page, "loss");
  assert.equal(await page.getByRole("alert").count(), 0);
});
