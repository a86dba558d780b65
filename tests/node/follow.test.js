// `trialscope check --follow`, beside a running job.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { asStatistics, firedIn, nanFrom, ruinedSteps } from "../support/checks.js";
import { CLI, run } from "../support/cli.js";
import { newFolder } from "../support/files.js";
import { openInWasm } from "../support/readers.js";
import { startJob } from "../support/writer.js";

const LIMIT = { timeout: 60_000 };
const steps = asStatistics(ruinedSteps(6, 4, nanFrom("norm_output_0")));

function follow(t, folder, ...args) {
  const child = spawn(CLI, ["check", folder, "--follow", "--json", ...args]);
  t.after(() => child.kill());
  const ending = Promise.all([text(child.stdout), once(child, "exit")]);
  return { child, ended: ending.then(([stdout, [status]]) => ({ ...JSON.parse(stdout), status })) };
}

test("it waits for the folder, and exits with 1 while a ruined job still runs", LIMIT, async (t) => {
  const folder = join(newFolder(), "later");
  const { child, ended } = follow(t, folder);
  assert.match(String(await once(child.stderr, "data")), /^Waiting up to \d+ s for a job/);
  await startJob(t, { folder }).write(steps);
  const { status, results } = await ended;
  assert.deepEqual([status, results[0].findings[0].tensor], [1, "norm_output_0"]);
});

test("it exits with 0 when a healthy job ends", LIMIT, async (t) => {
  const job = startJob(t);
  await job.write(steps.slice(0, 2));
  const { child, ended } = follow(t, job.folder, "--rule", "TensorVariance:max_threshold=0");
  assert.match(String(await once(child.stderr, "data")), /^warning: TensorVariance: /);
  await job.write(steps.slice(2, 4));
  await job.close();
  assert.equal((await ended).status, 0);
});

test("it sees a fault that comes after a clean report", LIMIT, async (t) => {
  const job = startJob(t);
  await job.write(steps.slice(0, 4));
  const statuses = [];
  const onReport = ({ status }) => statuses.push(status) === 1 && job.write(steps.slice(4));
  const report = await (await openInWasm(t, job.folder)).check({ follow: true, onReport });
  assert.deepEqual([statuses[0], firedIn(report)], [0, ["FirstNonFinite"]]);
});

test("it gives up on a job that falls silent, or never starts", LIMIT, async (t) => {
  const job = startJob(t);
  await job.write(steps.slice(0, 2));
  const report = await follow(t, job.folder, "--rule", "StalledTrainingRule:threshold=0").ended;
  assert.deepEqual([report.status, firedIn(report)], [1, ["StalledTrainingRule"]]);
  assert.equal(run("check", join(newFolder(), "never"), "--follow", "--wait", "0").status, 2);
});

test("a signal ends it", LIMIT, async (t) => {
  const job = startJob(t);
  await job.write(steps.slice(0, 2));
  const controller = new AbortController();
  const options = { follow: true, signal: controller.signal, onReport: () => controller.abort() };
  await assert.rejects((await openInWasm(t, job.folder)).check(options), { name: "AbortError" });
});
