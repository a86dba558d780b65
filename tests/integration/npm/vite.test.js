// The tarball in a React page under Vite, which has no config file.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { visit } from "../../support/browser.js";
import { built, newFolder, ROOT } from "../../support/files.js";
import { npm, TARBALL } from "../../support/npm.js";
import { start, startPythonServer } from "../../support/servers.js";

const app = newFolder();
cpSync(new URL("app", import.meta.url), app, { recursive: true });
cpSync(built("site/samples/blow-up"), join(app, "public/run"), { recursive: true });
npm(app, ["install", TARBALL]);
const vite = join(app, "node_modules/.bin/vite");
process.env.NO_COLOR = "1";

async function assertLinked(t, address) {
  const page = await visit(t, `${address}?trial=/run`);
  await page.getByRole("heading", { name: "loss over 336 steps" }).waitFor();
  const chart = page.locator("trialscope-chart");
  await chart.getByRole("img", { name: /^Chart of loss/ }).waitFor();
  await page
    .getByRole("region", { name: "Findings" })
    .getByRole("button", { name: /softmax_output/ })
    .first()
    .click();
  await chart.getByRole("img", { name: /^Chart of softmax_output/ }).waitFor();
  assert.equal(page.workers().length, 1);
}

test("the built page links the viewer to a chart", async (t) => {
  execFileSync(vite, ["build", "--logLevel", "error", app]);
  await assertLinked(t, await startPythonServer(t, join(app, "dist")));
});

test("so does the development server's", async (t) =>
  assertLinked(t, await start(t, vite, [app, "--host", "127.0.0.1", "--port", "0"])));

test("the types stand alone", () => {
  writeFileSync(
    join(app, "typed.ts"),
    `import { findRuns } from "trialscope";
    import "trialscope/elements";
    const chart = document.createElement("trialscope-chart");
    chart.source = new File([], (await findRuns("runs"))[0].name);
    chart.addEventListener("trialscope-select", ({ detail }) => detail.step?.toFixed());
    // @ts-expect-error: there is no such statistic
    chart.stat = "median";`,
  );
  const options = ["--strict", "--noEmit", "--target", "es2022", "--module", "preserve"];
  execFileSync(join(ROOT, "node_modules/.bin/tsc"), [...options, "typed.ts"], { cwd: app, stdio: "inherit" });
});
