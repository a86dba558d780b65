// The page in Chromium, over loopback: how soon it draws, how long it holds up the pointer, and what memory it takes.
import { execFileSync, spawn } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { launchChromium } from "../support/chromium.js";
import { built, newFolder } from "../support/files.js";
import { startView } from "../support/servers.js";
import { dragAcross, press, settled } from "../support/viewer.js";
import { figure, here, median, printCells, printRow, printTable, write } from "./harness.js";
import { peakMemory, walkOver } from "./page-memory.js";
import { benchSweeps } from "./viewing-sweeps.js";

const ROUNDS = 5;
const ELEMENTS = 256;
const TRIALS = {
  "10,000 steps of 200 tensors": [10_000, 200],
  "100,000 steps": [100_000, 200],
  "2,000 tensors": [10_000, 2000],
  "20,000 tensors, 200 steps": [200, 20_000],
};
const PAGE_FILES = [
  "index.html",
  "page.css",
  "start.js",
  "data.js",
  "page.js",
  "worker.js",
  "trialscope.wasm",
  "icon.svg",
];

/** Runs in the page, before its own scripts. */
function instrument() {
  window.longestTask = 0;
  new PerformanceObserver((list) => {
    for (const { duration } of list.getEntries()) window.longestTask = Math.max(window.longestTask, duration);
  }).observe({ type: "longtask" });
  // `settled` looks ever more seldom, and several times over, so the page itself notes when its last part was done.
  const { setAttribute } = Element.prototype;
  Element.prototype.setAttribute = function (name, value) {
    if (name === "aria-busy" && this.ariaBusy === "true")
      requestAnimationFrame(() => (window.lastDone = performance.now()));
    setAttribute.call(this, name, value);
  };
  const { stroke } = CanvasRenderingContext2D.prototype;
  window.firstChart = new Promise((resolve) => {
    CanvasRenderingContext2D.prototype.stroke = function (...args) {
      if (this.canvas.ariaLabel?.startsWith("Chart of loss"))
        requestAnimationFrame(() => resolve(performance.now()));
      stroke.apply(this, args);
    };
  });
}

/** A new page has an empty cache and a process of its own. */
async function inNewPage(browser, use) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
  page.setDefaultTimeout(120_000);
  await page.addInitScript(instrument);
  const stops = [];
  try {
    return await use(page, { after: (stop) => stops.push(stop) });
  } finally {
    await page.close();
    for (const stop of stops) await stop();
  }
}

const timed = (milliseconds) => ({ seconds: milliseconds / 1000, kilobytes: 0 });

async function emptyPage(page, address) {
  await page.goto(new URL("/", address).href);
  const painted = await page.waitForFunction(
    () => performance.getEntriesByName("first-contentful-paint")[0]?.startTime,
  );
  return timed(await painted.jsonValue());
}

async function firstChart(page, address) {
  await page.goto(address, { waitUntil: "commit" });
  await page.waitForFunction(() => window.firstChart !== undefined);
  return timed(await page.evaluate(() => window.firstChart));
}

/** Until its page has been sent any curve, which is sooner than it draws one. */
async function coldTensorBoard(page, scope, logs) {
  const start = performance.now();
  const child = spawn(
    built("pytest/bin/tensorboard"),
    ["--logdir", logs, "--host", "127.0.0.1", "--port", "0"],
    { stdio: ["ignore", "ignore", "pipe"] },
  );
  scope.after(() => child.kill());
  let address;
  for await (const line of createInterface({ input: child.stderr }))
    if (([address] = /http:\/\/127\.0\.0\.1:\d+\//.exec(line) ?? [])[0]) break;
  while (!(await (await fetch(`${address}data/plugin/timeseries/tags`)).text()).includes("loss"))
    await setTimeout(20);
  const curve = page.waitForResponse(/timeseries\/timeSeries/);
  await page.goto(address, { waitUntil: "commit" });
  await curve;
  return timed(performance.now() - start);
}

async function coldView(page, scope, folder) {
  const start = performance.now();
  await firstChart(page, await startView(scope, folder));
  return timed(performance.now() - start);
}

async function inTurns(browser, sides) {
  const runs = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++)
    for (const [name, side] of Object.entries(sides)) runs[name].push(await inNewPage(browser, side));
  return runs;
}

/** Gives the longest task of each part, in milliseconds, and 0 if none took 50. */
async function walkThrough(page, address, steps) {
  const longestOf = async (act) => {
    await act();
    await settled(page);
    return page.evaluate(() => [window.longestTask, (window.longestTask = 0)][0]);
  };
  const opening = await longestOf(() => firstChart(page, address));
  const verdict = (await page.evaluate(() => window.lastDone)) / 1000;
  const zooming = await longestOf(async () => {
    await dragAcross(page, "loss", 0.6 * steps, 0.9 * steps);
    await dragAcross(page, "loss", 0.74 * steps, 0.76 * steps);
    await settled(page);
    await press(page, "Reset zoom");
  });
  const searching = await longestOf(async () => {
    await press(page, "Tensors");
    await page.getByRole("searchbox").pressSequentially("gradient 12", { delay: 80 });
    await page.keyboard.press("Enter");
  });
  const others = await longestOf(async () => {
    for (const view of ["Inspector", "Step trace"]) await press(page, view).then(() => settled(page));
  });
  return { opening, zooming, searching, others, verdict };
}

async function benchTrial(browser, title, folder, steps) {
  const stops = [];
  const address = await startView({ after: (stop) => stops.push(stop) }, folder);
  const loads = await inTurns(browser, {
    "empty page": (page) => emptyPage(page, address),
    "first chart": (page) => firstChart(page, address),
  });
  const walks = [];
  for (let round = 0; round < 3; round++)
    walks.push(await inNewPage(browser, (page) => walkThrough(page, address, steps)));
  const megabytes = await peakMemory(address, walkOver(steps));
  for (const stop of stops) await stop();
  const middle = (name) => median(walks.map((walk) => walk[name]));
  const tasks = ["opening", "zooming", "searching", "others"].map((name) =>
    middle(name) > 0 ? `${Math.round(middle(name))} ms` : "under 50 ms",
  );
  return {
    title,
    loads,
    cells: [...tasks, `${figure(middle("verdict"))} s`, `${Math.round(megabytes)} MB`],
  };
}

async function besideTensorBoard(browser, folder) {
  const logs = newFolder();
  execFileSync(built("pytest/bin/python"), [here("scalars_to_tensorboard.py"), folder, logs]);
  return inTurns(browser, {
    "trialscope view": (page, scope) => coldView(page, scope, folder),
    TensorBoard: (page, scope) => coldTensorBoard(page, scope, logs),
  });
}

async function benchLargeTensor(browser) {
  const folder = newFolder();
  write("values", folder, 1, 1, 25e7);
  await inNewPage(browser, async (page, scope) => {
    let bytes = 0;
    page
      .context()
      .on(
        "response",
        (response) =>
          response.url().includes("/trials/") && (bytes += Number(response.headers()["content-length"] ?? 0)),
      );
    await page.goto(`${await startView(scope, folder)}#view=inspector&at=123456789`);
    await page.getByRole("grid").waitFor();
    const seconds = (await page.evaluate(() => performance.now())) / 1000;
    console.log(
      `\nThe inspector shows the middle of a 1 GB tensor in ${figure(seconds)} s, having read ${figure(bytes / 1000)} KB.`,
    );
  });
  rmSync(folder, { recursive: true });
}

export async function benchViewing() {
  const browser = await launchChromium();
  const results = [];
  let cold;
  for (const [title, [steps, tensors]] of Object.entries(TRIALS)) {
    const folder = newFolder();
    write("blow-up", folder, steps, tensors, ELEMENTS);
    execFileSync("sync");
    results.push(await benchTrial(browser, title, folder, steps));
    cold ??= await besideTensorBoard(browser, folder);
    rmSync(folder, { recursive: true });
  }
  printTable("The first chart", "Watch trial", "Yardstick", "Timed", "Its time, as a multiple");
  for (const { title, loads } of results) printRow(title, loads, "empty page", "first chart");
  printRow(`${results[0].title}, from a cold start`, cold, "trialscope view", "TensorBoard");
  printTable(
    "The longest task on the page's thread",
    "Watch trial",
    "Opening",
    "Zooming",
    "Searching",
    "Inspector and trace",
    "All of the overview",
    "Memory",
  );
  for (const { title, cells } of results) printCells(title, ...cells);
  await benchLargeTensor(browser);
  await browser.close();
  await benchSweeps();
  const size = PAGE_FILES.reduce(
    (sum, file) => sum + gzipSync(readFileSync(built(`site/${file}`))).length,
    0,
  );
  console.log(`Page, worker and wasm are ${Math.round(size / 1000)} KB gzipped.`);
}
