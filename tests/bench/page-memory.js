// The most memory that the page takes. Playwright watches the network, and for it Chromium keeps a copy of every
// response in the page's process, so this drives the page with Puppeteer, which need not.
import { readFileSync } from "node:fs";
import puppeteer from "puppeteer-core";
import { chromiumPath } from "../support/chromium.js";

const QUIET_POLLS = 5;

async function settled(page) {
  await page.waitForSelector(">>> trs-workspace");
  for (let quiet = 0; quiet < QUIET_POLLS; quiet = (await page.$('>>> [aria-busy="true"]')) ? 0 : quiet + 1)
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 100)));
}

/** Gives the peak, in megabytes, of the page's process, which has its worker too. */
export async function inOwnBrowser(use) {
  const browser = await puppeteer.launch({
    executablePath: chromiumPath(),
    args: ["--no-sandbox"],
    headless: "shell",
    networkEnabled: false,
    protocolTimeout: 600_000,
    defaultViewport: { width: 1360, height: 860 },
  });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    await use(page);
    const { processInfo } = await (
      await browser.target().createCDPSession()
    ).send("SystemInfo.getProcessInfo");
    const peakOf = ({ id }) =>
      Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, "utf8"))[1]) / 1024;
    return Math.max(...processInfo.filter(({ type }) => type === "renderer").map(peakOf));
  } finally {
    await browser.close();
  }
}

/** It goes through each of the `fragments`. */
export const peakMemory = (address, fragments) =>
  inOwnBrowser(async (page) => {
    await page.goto(address);
    for (const fragment of ["", ...fragments]) {
      if (fragment) await page.evaluate((hash) => (location.hash = hash), fragment);
      await settled(page);
    }
  });

/** The places that the timed walk goes through. */
export function walkOver(steps) {
  const searches = ["g", "gradient", "gradient 1", "gradient 12"].map(
    (text) => `view=tensors&search=${text}`,
  );
  const tensor = "tensor=gradient/weight12";
  return [
    `zoom=${0.6 * steps},${0.9 * steps}`,
    `zoom=${0.74 * steps},${0.76 * steps}`,
    "view=overview",
    "view=tensors",
    ...searches,
    ...["tensors", "inspector", "trace"].map((view) => `view=${view}&search=gradient 12&${tensor}`),
  ];
}
