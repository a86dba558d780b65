// Chromium on the built page, served by a plain file server.
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { launchChromium } from "./chromium.js";
import { built, newFolder } from "./files.js";
import { startPythonServer } from "./servers.js";

export * from "./viewer.js";

/** What is put here is served. The page is at site/, and the package at js/. */
export const served = newFolder();
symlinkSync(built("site"), join(served, "site"));
symlinkSync(built("js"), join(served, "js"));
export const server = await startPythonServer({ after }, served);

const browser = await launchChromium();
after(() => browser.close());

/** The test fails if the page throws, or asks anything of a host that is not ours. */
export async function visit(t, address, options) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error()));
  context.on("request", (request) => {
    const { protocol, hostname } = new URL(request.url());
    if (protocol.startsWith("http") && hostname !== "127.0.0.1") faults.push(request.url());
  });
  t.after(async () => {
    await context.close();
    // Last of all, since a hook that throws keeps the later ones from stopping their servers.
    t.after(() => assert.deepEqual(faults, []));
  });
  const page = await context.newPage();
  await page.goto(new URL(address, server).href);
  return page;
}
