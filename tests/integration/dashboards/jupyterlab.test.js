import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { visit } from "../../support/browser.js";
import { newFolder } from "../../support/files.js";
import { chartOf, serve } from "./support.js";

// Outside what the server serves, so the bytes can only come from the kernel.
const elsewhere = newFolder();

const CELLS = [
  `import os, time, trialscope
from jobs import Job
os.chdir(${JSON.stringify(elsewhere)})
job = Job("live-run").train(range(30), stores=False)
viewer = trialscope.show("live-run", tensor="loss", height=520)
viewer`,
  `def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.05)

wait_for("go-on")
job.train(range(30, 40), stores=False, name="late_arrival")
wait_for("stop")
while viewer.tensor == "loss":
    time.sleep(0.05)
print("selected", viewer.tensor)
viewer.tensor = "loss"`,
];

function writeNotebook(path) {
  const cell = { cell_type: "code", metadata: {}, outputs: [], execution_count: null };
  const cells = CELLS.map((source, id) => ({ ...cell, id: `cell-${id}`, source }));
  const metadata = { kernelspec: { name: "python3", display_name: "Python 3" } };
  writeFileSync(path, JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: 5 }));
}

test("show follows a run while the kernel is busy training it", async (t) => {
  const cwd = newFolder();
  writeNotebook(join(cwd, "a.ipynb"));
  const token = randomUUID();
  const options = [
    ...["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"],
    // Each of these would call on the internet.
    ...["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"],
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
  ];
  const lab = await serve(t, "jupyter-lab", options, { cwd, JUPYTER_TOKEN: token });
  const page = await visit(t, new URL(`/doc/tree/a.ipynb?token=${token}`, lab), {
    viewport: { width: 1400, height: 1100 },
  });
  page.setDefaultTimeout(90_000);
  const command = (name, args) =>
    page.evaluate((given) => void window.jupyterapp.commands.execute(...given), [name, args]);
  await page.waitForFunction(
    () => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle",
  );
  await command("notebook:run-all-cells");

  const viewer = page.locator("trialscope-viewer");
  await chartOf(viewer, "loss").waitFor();
  await viewer.getByRole("heading", { name: "live-run" }).waitFor();
  assert.equal(await viewer.getAttribute("theme"), "light");
  writeFileSync(join(elsewhere, "go-on"), "");
  await viewer.getByText("late_arrival", { exact: true }).filter({ visible: true }).first().click();
  await chartOf(viewer, "late_arrival").waitFor();
  await command("apputils:change-theme", { theme: "JupyterLab Dark" });
  await viewer.and(page.locator('[theme="dark"]')).waitFor();
  writeFileSync(join(elsewhere, "stop"), "");
  await page.locator(".jp-OutputArea-output", { hasText: "selected late_arrival" }).waitFor();
  await chartOf(viewer, "loss").waitFor();
});
