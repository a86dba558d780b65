// Retakes docs/viewer.png from a run that blows up: after `make demo-pytorch`, node scripts/screenshot.js [RUN]
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { startView } from "../tests/support/servers.js";
import { settled } from "../tests/support/viewer.js";

const address = await startView(
  { after: (stop) => process.on("exit", stop) },
  process.argv[2] ?? "build/demo/pytorch",
);
const browser = await chromium.launch({
  executablePath: execFileSync("scripts/find-chromium.sh", { encoding: "utf8" }).trim(),
});
const page = await browser.newPage({ viewport: { width: 1360, height: 1000 } });
await page.goto(`${address}#zoom=196,226`);
await page.getByText("Something went wrong").waitFor();
await settled(page);
await page.screenshot({ path: "docs/viewer.png" });
await browser.close();
process.exit();
