// The elements under the least content security policies that the manual gives.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { visit } from "../support/browser.js";
import { built } from "../support/files.js";
import { startHandler } from "../support/servers.js";
import { settled } from "../support/viewer.js";

const RUN = "/samples/blow-up/";

/** Serves the site to any origin, and at / a page with that script and policy. */
async function startSite(t, { script, policy } = {}) {
  const { address } = await startHandler(t, async ({ url }, response) => {
    if (url === "/") {
      response.writeHead(200, {
        "Content-Type": "text/html",
        "Content-Security-Policy": `default-src 'none'; ${policy}`,
      });
      return response.end(`<!doctype html><script type="module" src="${script}"></script>
        <trialscope-findings src="${RUN}"></trialscope-findings>
        <trialscope-chart src="${RUN}" tensor="logits"></trialscope-chart>
        <trialscope-viewer src="${RUN}"></trialscope-viewer>`);
    }
    const bytes = await readFile(built(`site${url}`)).catch(() => null);
    const type = url.endsWith(".js") ? "text/javascript" : "application/octet-stream";
    response
      .writeHead(bytes ? 200 : 404, { "Content-Type": type, "Access-Control-Allow-Origin": "*" })
      .end(bytes);
  });
  return address;
}

const SETUPS = {
  "from the page's origin": () => ({
    script: "elements.js",
    policy: "script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; connect-src 'self'",
  }),
  "from a CDN": (cdn) => ({
    script: `${cdn}elements.js`,
    policy: `script-src ${cdn} 'wasm-unsafe-eval'; worker-src blob:; connect-src ${cdn} 'self'`,
  }),
  inline: () => ({
    script: "elements.inline.js",
    policy: "script-src 'self' 'wasm-unsafe-eval'; worker-src blob:; connect-src 'self'",
  }),
};

for (const [name, setupWith] of Object.entries(SETUPS)) {
  test(`the elements break no rule of a strict policy: ${name}`, async (t) => {
    const page = await visit(t, "js/");
    const violations = [];
    page.on(
      "console",
      (message) => /Content Security Policy/.test(message.text()) && violations.push(message.text()),
    );
    await page.goto(await startSite(t, setupWith(await startSite(t))));
    await page
      .locator("trialscope-chart")
      .getByRole("img", { name: /^Chart of logits/ })
      .waitFor();
    await page
      .locator("trialscope-findings")
      .getByText(/softmax_output/)
      .first()
      .waitFor();
    const viewer = page.locator("trialscope-viewer");
    await viewer
      .getByRole("button", { name: /softmax_output/ })
      .first()
      .click();
    for (const view of ["Tensors", "Inspector", "Step trace", "Overview"]) {
      await viewer.getByRole("button", { name: view, exact: true }).click();
      await settled(page);
    }
    assert.deepEqual(violations, []);
  });
}

test("a policy that forbids the worker or the wasm is named as the cause", async (t) => {
  const cases = {
    "script-src 'self' 'wasm-unsafe-eval'; worker-src 'none'; connect-src 'self'": /worker-src/,
    "script-src 'self'; worker-src 'self'; connect-src 'self'": /'wasm-unsafe-eval' in script-src/,
  };
  for (const [policy, message] of Object.entries(cases)) {
    const page = await visit(t, await startSite(t, { script: "elements.js", policy }));
    await page.locator("trialscope-chart").getByText(message).waitFor();
  }
});
