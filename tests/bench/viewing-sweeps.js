// The table of a sweep's runs in Chromium: how soon it fills, how it scrolls, and what memory it takes.
import { linkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newFolder } from "../support/files.js";
import { eventFile, range, scalar, writeLog } from "../support/logs.js";
import { startView } from "../support/servers.js";
import { figure, median, printCells, printTable } from "./harness.js";
import { inOwnBrowser } from "./page-memory.js";

const [STEPS, METRICS, KINDS] = [100, 10, 50];
const [FRAMES, PIXELS_A_FRAME] = [180, 120];

/** Runs of 1,000 scalars, which share the event files of a few. Those with the highest rates end in NaN. */
function writeSweep(count) {
  const recordsOf = (kind) =>
    range(0, STEPS).flatMap((step) => {
      const loss = kind >= 0.9 * KINDS && step > STEPS / 2 ? NaN : 1 / (1 + (step * (1 + kind)) / STEPS);
      return range(0, METRICS).map((at) => scalar(at ? `metric${at}` : "loss", step, at + loss));
    });
  const kinds = writeLog(Object.fromEntries(range(0, KINDS).map((kind) => [kind, recordsOf(kind)])));
  const folder = newFolder();
  for (const run of range(0, count)) {
    const [path, kind] = [join(folder, `run${run}`), run % KINDS];
    mkdirSync(path);
    linkSync(join(kinds, String(kind)), join(path, eventFile()));
    const settings = { lr: Number((1e-4 * 1.2 ** kind).toPrecision(3)), width: 16 << (run % 7), seed: run };
    writeFileSync(join(path, "hparams.yaml"), JSON.stringify(settings));
  }
  return folder;
}

/** Runs in the page. Gives the seconds since it was asked for. */
async function timeUntil(page, stage) {
  while (!page.library.sweep[stage]) await new Promise((resolve) => setTimeout(resolve, 20));
  await new Promise(requestAnimationFrame);
  return performance.now() / 1000;
}

/** Runs in the page. Gives the milliseconds between frames. */
async function scroll(scroller, frames, pixels) {
  const times = [];
  for (let frame = 0; frame <= frames; frame++) {
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
    scroller.scrollTop += pixels;
  }
  return times.slice(1).map((time, at) => time - times[at]);
}

async function benchSweep(folder) {
  const stops = [];
  const address = await startView({ after: (stop) => stops.push(stop) }, folder);
  const cells = [];
  try {
    const megabytes = await inOwnBrowser(async (page) => {
      await page.goto(address);
      for (const stage of ["isRead", "isChecked"])
        cells.push(`${figure(await page.$eval("trs-page", timeUntil, stage))} s`);
      while (await page.$('>>> [aria-busy="true"]'));
      const frames = await page.$eval(">>> trs-run-grid >>> .scrolls", scroll, FRAMES, PIXELS_A_FRAME);
      const slow = frames.toSorted((a, b) => a - b)[Math.floor(0.95 * FRAMES)];
      cells.push(...[median(frames), slow, Math.max(...frames)].map((each) => `${figure(each)} ms`));
    });
    return [...cells, `${Math.round(megabytes)} MB`];
  } finally {
    for (const stop of stops) await stop();
  }
}

export async function benchSweeps() {
  const frames = ["Median frame in a scroll", "95th percentile", "Longest"];
  printTable("The table of runs", "Runs of 1,000 scalars", "All read", "All checked", ...frames, "Memory");
  for (const count of [1000, 10_000]) {
    const folder = writeSweep(count);
    printCells(count.toLocaleString("en"), ...(await benchSweep(folder)));
    rmSync(folder, { recursive: true });
  }
}
