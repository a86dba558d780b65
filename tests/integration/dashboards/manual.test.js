import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { built, newFolder } from "../../support/files.js";
import { samplesOf } from "../../support/manual.js";
import { record, scalar } from "../../support/writer.js";

test("the manual's notebook sample makes a widget", () => {
  const cwd = newFolder();
  record({ steps: [{ step: 0, tensors: [scalar("loss", 1)] }], folder: join(cwd, "runs/a") });
  const script = [
    "import trialscope",
    ...samplesOf("docs/guides/dashboards.md", "python"),
    "print(viewer.tensor)",
  ].join("\n");
  assert.equal(
    execFileSync(built("dashboards/bin/python"), ["-c", script], { cwd, encoding: "utf8" }),
    "loss\n",
  );
});
