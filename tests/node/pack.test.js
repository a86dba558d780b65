import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { randomFillSync } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { tarOf } from "../support/archives.js";
import { activation, FORMS, nanFrom, ruinedSteps, spread } from "../support/checks.js";
import { CLI, output, run } from "../support/cli.js";
import { range } from "../support/digest.js";
import { assertTrial } from "../support/expectations.js";
import { eventsPath, expectedOf, newFolder, unpack } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";
import { dataOf, limitWith, openReport } from "../support/reports.js";
import { record, scalar, startJob, vector } from "../support/writer.js";

const CASE = "pytorch-blowup";
const named = (name) => join(newFolder(), name);

test("a zip holds the trial and a new digest, and leaves the trial as it was", async (t) => {
  const folder = unpack(CASE);
  const path = named("run.zip");
  assert.match(output("pack", folder, "-o", path, "--with-data"), /may include training data/);
  const trial = await open(t, path);
  await assertTrial(trial, expectedOf(CASE));
  assert.deepEqual([(await trial.info()).digest, (await trial.verify()).ok], ["whole", true]);
  assert.ok(!existsSync(join(folder, "digest")));

  const unpacked = newFolder();
  execFileSync("python3", ["-m", "zipfile", "-e", path, unpacked]);
  assert.deepEqual(
    readFileSync(join(unpacked, CASE, eventsPath(0))),
    readFileSync(join(folder, eventsPath(0))),
  );
});

test("a report of a small trial holds all of it, from an archive too", async (t) => {
  const path = named("report.html");
  assert.match(
    output("pack", tarOf(unpack(CASE)), "-o", path, "--rule", "FirstNonFinite", "--with-data"),
    /training data\.\n/,
  );
  const { trial, report } = await openReport(t, path);
  await assertTrial(trial, expectedOf(CASE));
  assert.deepEqual(
    report.results.map(({ rule, outcome }) => [rule, outcome]),
    [["FirstNonFinite", "fired"]],
  );
});

for (const noDigest of [false, true]) {
  test(`a report of a large trial keeps to its budget, with the evidence: ${noDigest ? "no digest" : "a digest"}`, async (t) => {
    const bulk = () => ({
      name: "bulk",
      dtype: "uint8",
      shape: [600_000],
      data: randomFillSync(new Uint8Array(600_000)),
    });
    const steps = ruinedSteps(8, 5, nanFrom("norm_output_0")).map((step) => ({
      ...step,
      tensors: [...step.tensors, bulk()],
    }));
    const folder = record({ steps, noDigest });
    const path = named("report.html");
    assert.match(
      output("pack", folder, "-o", path, "--max-size", limitWith(0.24), "--with-data"),
      /Left out .* MB: stored values other than/,
    );
    assert.ok(statSync(path).size <= 1e6 * limitWith(0.24));

    const { trial, report } = await openReport(t, path);
    const whole = await open(t, folder);
    const { tensor, step } = report.results[0].findings[0];
    assert.deepEqual([tensor, step], ["norm_output_0", 5]);
    assert.deepEqual(await trial.value(tensor, step), await whole.value(tensor, step));
    assert.deepEqual((await trial.series("bulk")).max, (await whole.series("bulk")).max);
    assert.equal((await trial.trace(step)).tensors.length, 11);
    await assert.rejects(trial.value("bulk", 2), { code: "not_found", message: /left out of the report/ });
    await trial.refresh();
    assert.deepEqual((await trial.info()).problems, []);
  });
}

test("real damage is still damage in a report", async (t) => {
  const folder = record({ steps: ruinedSteps(4, 4, {}) });
  rmSync(join(folder, eventsPath(2)));
  const path = named("report.html");
  assert.match(run("pack", folder, "-o", path, "--with-data").stderr, /warning: .*missing/);
  const { problems } = await (await openReport(t, path)).trial.info();
  assert.deepEqual(
    problems.map(({ file }) => file),
    [eventsPath(2)],
  );
});

test("bad usage says what to change, and spares an earlier file", () => {
  const folder = unpack(CASE);
  const out = newFolder();
  writeFileSync(join(out, "kept.html"), "earlier");
  const cases = [
    [[folder, "-o", join(out, "kept.html"), "--max-size", "0.1"], /Raise --max-size/],
    [[join(folder, "absent"), "-o", join(out, "kept.html")], /no such folder/],
    [[folder, "-o", join(out, "run.pdf")], /\.html for a report/],
    [[folder, "-o", join(out, "run.zip"), "--max-size", "1"], /only --output/],
    [[folder, "-o", join(out, "kept.html/run.zip")], /another --output/],
  ];
  for (const [args, message] of cases) {
    const { status, stderr } = run("pack", ...args);
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
  assert.deepEqual(
    [readdirSync(out), readFileSync(join(out, "kept.html"), "utf8")],
    [["kept.html"], "earlier"],
  );
});

test("where the series do not all fit, the finding's and the loss come first, and the rest are counted", async (t) => {
  const filler = (step) =>
    range(0, 60).map((at) => activation(`filler${at}`, spread(1 + at, step * 61 + at)));
  const steps = ruinedSteps(600, 598, nanFrom("norm_output_0")).map((each) => ({
    ...each,
    tensors: [...filler(each.step), ...each.tensors],
  }));
  const folder = FORMS.statistics(steps);
  const path = named("report.html");
  const [, lacking] = /the series of (\d+) of 70 tensors/.exec(
    output("pack", folder, "-o", path, "--max-size", limitWith(0.14)),
  );
  assert.ok(statSync(path).size <= 1e6 * limitWith(0.14));
  const { trial } = await openReport(t, path);
  const has = (name) =>
    trial.series(name).then(
      ({ step }) => step.length === 600,
      () => false,
    );
  assert.ok((await has("norm_output_0")) && (await has("loss")));
  const held = (await Promise.all((await trial.tensorNames()).map(has))).filter(Boolean).length;
  assert.ok(held < 70 && held >= 70 - lacking, `${held} held, and ${lacking} said to be left out`);
});

test("a job that goes on writing is packed as it stood, with every step that it had finished", async (t) => {
  const job = startJob(t);
  const stepsOf = (first, end) =>
    range(first, end).map((step) => ({ step, tensors: [scalar("loss", step), vector("w", [step, 1])] }));
  await job.write(stepsOf(0, 20));
  let isPacked = false;
  const writing = (async () => {
    for (let step = 20; !isPacked; step++)
      await job.write(stepsOf(step, step + 1)).then(() => setTimeout(25));
  })();
  const [zip, page, bare] = [named("run.zip"), named("run.html"), named("bare.zip")];
  const packing = (async () => {
    for (const args of [[zip, "--with-data"], [page, "--with-data"], [bare]])
      await promisify(execFile)(CLI, ["pack", job.folder, "-o", ...args]);
  })();
  await Promise.all([packing.finally(() => (isPacked = true)), writing]);
  for (const trial of [await open(t, zip), (await openReport(t, page)).trial, await open(t, bare)]) {
    const { step, value } = await trial.series("loss");
    assert.ok(step.length > 20);
    assert.deepEqual([[...step], [...value]], [range(0, step.length), range(0, step.length)]);
    const { ended, problems, valuesLeftOut } = await trial.info();
    if (!valuesLeftOut) assert.deepEqual([...(await trial.value("w", 19)).data], [19, 1]);
    assert.deepEqual([ended, problems], [false, []]);
  }
});

test("what lies beside the trial is not handed on", async (t) => {
  const folder = record({ steps: ruinedSteps(2, 2, {}) });
  writeFileSync(join(folder, "args.json"), "a token");
  const [page, zip] = [named("report.html"), named("run.zip")];
  for (const path of [page, zip]) output("pack", folder, "-o", path, "--with-data");
  assert.doesNotMatch(dataOf(page).toString("latin1"), /args\.json|a token/);
  assert.doesNotMatch(readFileSync(zip, "latin1"), /args\.json/);
  assert.equal((await (await open(t, zip)).info()).ended, true);
});
