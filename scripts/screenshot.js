// Retakes the manual's pictures.
//   node scripts/screenshot.js runs/nan        those of the walk-through, from its run
//   node scripts/screenshot.js --sweep FOLDER  the table of runs, from any sweep
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { launchChromium } from "../tests/support/chromium.js";
import { json } from "../tests/support/cli.js";
import { built } from "../tests/support/files.js";
import { start } from "../tests/support/servers.js";
import { settled } from "../tests/support/viewer.js";

// Its many slanting lines would make a large PNG.
const SWEEP_PICTURES = { sweep: { height: 820, view: "view=runs", text: "Columns", format: "webp" } };

function walkThroughPictures(run) {
  const { step } = json("check", run, "--rule", "FirstNonFinite:level=warning").results[0].findings[0];
  const zoom = `zoom=0,${step + 30}`;
  return {
    overview: { height: 762, view: zoom, text: "Something went wrong" },
    trace: { height: 760, view: `view=trace&step=${step}`, text: "The origin" },
    growth: {
      height: 500,
      view: `view=tensors&tensor=attention.score_output_0&stat=max&${zoom}`,
      text: "Pin a chart",
    },
  };
}

const { values, positionals } = parseArgs({ options: { sweep: { type: "string" } }, allowPositionals: true });
const folder = values.sweep ?? positionals[0] ?? "runs/nan";
const pictures = values.sweep ? SWEEP_PICTURES : walkThroughPictures(folder);

// On the usual port, since the overview shows the address.
const scope = { after: (stop) => process.on("exit", stop) };
const address = await start(scope, process.execPath, [built("js/cli.js"), "view", folder]);
const browser = await launchChromium();
// One page for all, so that the run has been checked by the first picture.
const page = await browser.newPage();
page.setDefaultTimeout(0); // a large sweep takes long to check
const session = await page.context().newCDPSession(page);
for (const [name, { height, view, text, format = "png" }] of Object.entries(pictures)) {
  await page.setViewportSize({ width: 1200, height });
  await page.goto(`${address}#${view}`);
  await page.getByText(text).first().waitFor();
  await settled(page);
  const { data } = await session.send("Page.captureScreenshot", { format, quality: 88 });
  writeFileSync(`docs/images/${name}.${format}`, data, "base64");
}
await browser.close();
process.exit();
