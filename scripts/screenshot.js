// Retakes docs/viewer.png from a run that blows up: after `make demo-pytorch`, node scripts/screenshot.js [RUN]
import { launchChromium } from "../tests/support/chromium.js";
import { startView } from "../tests/support/servers.js";
import { settled } from "../tests/support/viewer.js";

const address = await startView(
  { after: (stop) => process.on("exit", stop) },
  process.argv[2] ?? "build/demo/pytorch",
);
const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1360, height: 1000 } });
await page.goto(`${address}#zoom=196,226`);
await page.getByText("Something went wrong").waitFor();
await settled(page);
await page.screenshot({ path: "docs/viewer.png" });
await browser.close();
process.exit();
