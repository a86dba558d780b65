// Chromium on the built page, served by a plain file server.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { built, newFolder, ROOT } from "./files.js";
import { startPythonServer } from "./servers.js";

/** What is put here is served. The page is at site/, and the package at js/. */
export const served = newFolder();
symlinkSync(built("site"), join(served, "site"));
symlinkSync(built("js"), join(served, "js"));
export const server = await startPythonServer({ after }, served);

const executablePath = execFileSync(join(ROOT, "scripts/find-chromium.sh"), { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

/** The test fails if the page throws, or asks anything of a host that is not ours. */
export async function visit(t, address, options) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error()));
  context.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1") faults.push(request.url());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  await page.goto(new URL(address, server).href);
  return page;
}

/** Waits until the chart is of this tensor and axis, and gives each dataset's [x, y] points by its label. */
export async function charted(page, tensor, axes) {
  const panel = page
    .locator('section[aria-label="Chart"][aria-busy="false"]')
    .filter({ has: page.getByRole("heading", { name: tensor, exact: true }) });
  await panel.getByRole("img", { name: `Chart of ${axes}`, exact: true }).waitFor();
  return panel.locator("trs-series-chart").evaluate(({ chart }) => {
    const labelled = chart.data.datasets.filter(({ label }) => label);
    return Object.fromEntries(labelled.map(({ label, data }) => [label, data.map(({ x, y }) => [x, y])]));
  });
}

export const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

/** A real drop, as from a file manager. */
export async function drop(page, paths) {
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", {
      type,
      x: 400,
      y: 300,
      data: { items: [], files: paths, dragOperationsMask: 1 },
    });
  }
}
