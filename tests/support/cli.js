// The `trialscope` command.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { built, ROOT } from "./files.js";

export const CLI = built("js/cli.js");
export const PYTHON_CLI = join(ROOT, ".venv/bin/trialscope");
export const SANITIZED_CLI = built("tests/trialscope");
export const run = (...args) => spawnSync(CLI, args, { encoding: "utf8", maxBuffer: 1 << 26 });

/** For a command that must succeed with no warning. */
export function output(...args) {
  const { status, stdout, stderr } = run(...args);
  assert.deepEqual({ status, stderr }, { status: 0, stderr: "" });
  return stdout;
}

export const json = (...args) => JSON.parse(output(...args, "--json"));

/** Gives the folder. */
export function indexed(folder) {
  output("index", folder);
  return folder;
}
