// The page, in a Chromium that gives wasm 64 MB, as a small device might.
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { launchChromium } from "../support/chromium.js";
import { built, COLLECTIONS_PATH, eventsPath, unpack } from "../support/files.js";
import { forgeTrial, tensorRecord } from "../support/forged.js";
import { startPythonServer, startView } from "../support/servers.js";
import { charted, drop } from "../support/viewer.js";

const browser = await launchChromium({ args: ["--js-flags=--wasm-max-mem-pages=1024"] });
after(() => browser.close());

async function visit(t, address) {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error));
  await page.goto(address);
  t.after(() => assert.deepEqual(faults, []));
  return page;
}

test("a trial that memory cannot hold is a message, and the page then opens another", async (t) => {
  const bulky = `{"collections": {}, "padding": [${"0,".repeat(3_000_000)}0]}`;
  const folder = forgeTrial({ [COLLECTIONS_PATH]: [bulky], [eventsPath(0)]: tensorRecord("t", [1]) });
  const page = await visit(t, await startView(t, folder));
  await page.getByText(/Out of memory.*Close other runs/).waitFor();
  await drop(page, [unpack("pytorch-blowup")]);
  assert.ok(Object.values(await charted(page, "NaiveLoss_output_0"))[0].length > 0);
});

test("a value that memory cannot hold is an error, and its slices and statistics can still be read", async (t) => {
  const served = dirname(forgeTrial({ [eventsPath(0)]: tensorRecord("t", [80 << 20, Buffer.of(9)]) }));
  symlinkSync(built("js"), join(served, "js"));
  const page = await visit(t, await startPythonServer(t, served));
  const found = await page.evaluate(async () => {
    const trial = await (await import("/js/browser.js")).openTrial("run");
    const { name, code } = await trial.value("t", 0).catch((error) => error);
    const { data } = await trial.value("t", 0, { slice: [[(80 << 20) - 1, (80 << 20) + 1]] });
    return [name, code, [...data], [...(await trial.series("t")).max]];
  });
  assert.deepEqual(found, ["TrialError", "out_of_memory", [0, 9], [9]]);
});
