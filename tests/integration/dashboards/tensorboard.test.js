import assert from "node:assert/strict";
import { symlinkSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { visit } from "../../support/browser.js";
import { newFolder } from "../../support/files.js";
import { chartOf, python, serve } from "./support.js";

const cwd = newFolder();
python(
  `from jobs import Job
for run, name in (("first-run", "loss"), ("sweep/second-run", "other_loss")):
    Job("runs #é/" + run).train(range(30), stores=False, name=name).close()`,
  cwd,
);
writeFileSync(join(cwd, "secret"), "no");
symlinkSync(cwd, join(cwd, "runs #é/up"));
const options = ["--host=127.0.0.1", "--port=0", "--path_prefix=/behind/a-proxy", "--load_fast=false"];
const board = await serve({ after }, "tensorboard", ["--logdir", "runs #é", ...options], {
  cwd,
  TRIALSCOPE_ALLOWED_HOSTS: "proxy.test",
});

test("the tab shows the viewer on the log folder's trials, within the policy and in the theme", async (t) => {
  const page = await visit(t, "about:blank", { colorScheme: "light" });
  const violations = [];
  page.on("console", (line) => /Content Security Policy/.test(line.text()) && violations.push(line.text()));
  page.setDefaultTimeout(90_000);
  await page.goto(board);
  await page.getByRole("tab", { name: "trialscope" }).click();
  const viewer = page.frameLocator("iframe").locator("trialscope-viewer");
  await chartOf(viewer, "loss").waitFor();
  const runs = viewer.getByRole("combobox", { name: "Run", exact: true });
  assert.deepEqual(await runs.getByRole("option").allInnerTexts(), ["first-run", "sweep/second-run"]);
  await runs.selectOption({ label: "sweep/second-run" });
  await chartOf(viewer, "other_loss").waitFor();
  assert.equal(await viewer.getAttribute("theme"), "light");
  await page.locator("app-header-dark-mode-toggle button").click();
  await page.getByRole("menuitem", { name: "Dark" }).click();
  await viewer.and(page.frameLocator("iframe").locator('[theme="dark"]')).waitFor();
  assert.deepEqual(violations, []);
});

test("behind a proxy that passes on its own name, the tab says what to set", async (t) => {
  const page = await visit(t, "about:blank");
  await page.route("**/data/plugin/trialscope/**", async (route) =>
    route.fulfill({ response: await route.fetch({ headers: { Host: "example.test" } }) }),
  );
  page.setDefaultTimeout(90_000);
  await page.goto(board);
  await page.frameLocator("iframe").getByText("TRIALSCOPE_ALLOWED_HOSTS").waitFor();
});

/** The path goes as it is written, which fetch would not allow. */
function statusOf(path, headers) {
  const { hostname, port, pathname } = new URL(board);
  const request = { hostname, port, headers, path: `${pathname}data/plugin/trialscope/${path}` };
  return new Promise((resolve, reject) =>
    get(request, (response) => resolve(response.resume().statusCode)).on("error", reject),
  );
}

test("the tab serves nothing outside the log folder, and to no other host's page", async () => {
  const runs = `trials/${encodeURIComponent("runs #é")}/`;
  const journal = `${runs}first-run/digest/workers/worker_0/journal`;
  assert.equal(await statusOf(journal), 200);
  assert.equal(await statusOf(journal, { Host: "proxy.test:443" }), 200);
  assert.equal(await statusOf(journal, { Host: "example.test" }), 403);
  for (const path of ["../secret", "%2E%2E/secret", "up/secret", "up/"]) {
    assert.equal(await statusOf(runs + path), 403, path);
  }
  assert.equal(await statusOf("../__init__.py"), 403);
});
