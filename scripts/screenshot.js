// Retakes docs/viewer.png from the built page's sample. Run it from the checkout, after `make`.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";

const view = spawn("build/js/cli.js", ["view", "build/site/samples/blow-up", "--port", "0"]);
const [address] = /http:\S+/.exec(await once(view.stdout, "data"));
const browser = await chromium.launch({
  executablePath: execFileSync("scripts/find-chromium.sh", { encoding: "utf8" }).trim(),
});
const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
await page.goto(`${address}#tensor=log_output`);
await page.getByRole("img", { name: /^Chart of/ }).waitFor();
await page.screenshot({ path: "docs/viewer.png" });
await browser.close();
view.kill();
