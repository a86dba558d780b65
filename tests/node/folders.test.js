// The commands, given a folder of runs.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { json, output, run } from "../support/cli.js";
import { copyOf, eventsPath, newFolder } from "../support/files.js";
import { eventFile, range, scalars, writeLog } from "../support/logs.js";
import { openInWasm as open } from "../support/readers.js";
import { record, scalar, vector } from "../support/writer.js";

const LOSSES = { "lr-1": [3, 2, 1], "lr-10": [3, NaN], "old/<a&b>": [5] };
const folder = newFolder();
for (const [name, losses] of Object.entries(LOSSES)) {
  const extra = name === "lr-1" ? [vector("weight", [1, 2])] : [];
  const steps = losses.map((loss, step) => ({ step, tensors: [scalar("loss", loss, "losses"), ...extra] }));
  record({ folder: join(folder, name), steps });
}
const NAMES = Object.keys(LOSSES);
const namesIn = ({ runs }) => runs.map((each) => each.run);

test("info and tensors list the runs, and JSON has for each what it would alone", () => {
  assert.match(
    output("info", folder),
    /^run +format +steps.*\nlr-1 +smdebug +3, from 0 to 2 +2 +ended\nlr-10 /,
  );
  assert.deepEqual(json("info", folder).runs[1], { run: "lr-10", ...json("info", join(folder, "lr-10")) });
  assert.match(output("tensors", folder), /^lr-1 +weight +float32 +\[2\] +3 /m);
  assert.deepEqual(
    json("tensors", folder, "--regex", "wei").runs.map(({ tensors }) => tensors.length),
    [1, 0, 0],
  );
});

test("--run takes a name or a pattern, and a name gives that run as a trial", () => {
  assert.deepEqual(json("info", folder, "--run", "lr-1").steps.GLOBAL, [0, 1, 2]);
  assert.deepEqual(namesIn(json("info", folder, "--run", "^old", "--run", "lr-1")), ["lr-1", "old/<a&b>"]);
  assert.match(output("value", folder, "loss", "--step", "0", "--run", "old"), /\n5\n$/);
  assert.match(
    run("info", folder, "--run", "new").stderr,
    /no run matches "new". Its runs: lr-1, lr-10, old/,
  );
});

test("a folder of one run reads as that run, but its JSON is still a folder's", () => {
  assert.match(output("info", join(folder, "old")), /^Trial +.*old\/<a&b>\n/);
  assert.deepEqual(namesIn(json("info", join(folder, "old"))), ["<a&b>"]);
});

test("series passes over the runs that lack the tensor, unless all do", () => {
  assert.deepEqual(
    json("series", folder, "loss").runs.map(({ value }) => value),
    [[3, 2, 1], [3, "nan"], [5]],
  );
  const { status, stdout, stderr } = run("series", folder, "weight");
  assert.deepEqual([status, stdout.match(/^\S+:$/gm)], [0, ["lr-1:"]]);
  assert.match(stderr, /^warning: Left out: lr-10, old\/<a&b>\. /);
  const absent = run("series", folder, "bias", "--json");
  assert.deepEqual([absent.status, absent.stdout], [2, ""]);
});

test("check gives one verdict, in each format", () => {
  const check = (...args) => run("check", folder, "--rule", "FirstNonFinite", ...args);
  const summary = "Failed: 3 runs, 1 failed, 2 passed.";
  const text = check();
  assert.equal(text.status, 1);
  assert.match(text.stdout, /^\S+lr-10\nFailed: 1 error.*Error: FirstNonFinite/s);
  const trouble = "1 of 3 turned non-finite, with lr = 10; none of the others did.";
  assert.ok(text.stdout.endsWith(`\n${trouble}\n  lr-10\n\n${summary}\n`));
  const markdown = check("--format", "markdown").stdout;
  assert.ok(markdown.startsWith(`# ${summary}\n\n${trouble}\n- lr-10\n\n## trialscope check: `));
  const report = JSON.parse(check("--json").stdout);
  assert.deepEqual([report.ok, report.status, report.summary], [false, 1, summary]);
  assert.deepEqual(
    report.runs.map(({ run, ok }) => [run, ok]),
    NAMES.map((name) => [name, name !== "lr-10"]),
  );
  assert.deepEqual(report.troubles[0].conditions, [{ setting: "lr", relation: "=", value: 10 }]);
  const junit = check("--format", "junit").stdout;
  const suite = (failures) => [`<testsuite failures="${failures}"`, "</testsuite"];
  assert.deepEqual(
    junit.replace(/ name=.* tests="1"/g, "").match(/<\?xml|<\/?testsuites?( failures="\d")?/g),
    ["<?xml", "<testsuites", ...suite(0), ...suite(1), ...suite(0), "</testsuites"],
  );
  assert.match(junit, /old\/&lt;a&amp;b&gt;"/);
  assert.equal(check("--run", "lr-1", "--run", "old").status, 0);
});

test("check reports a few of the runs that went wrong alike in full, and names the rest", () => {
  const logOf = (rate) => scalars("loss", range(0, 60), (step) => (rate < 6 ? 0.9 : 10) ** step);
  const sweep = writeLog(Object.fromEntries(range(1, 11).map((n) => [`lr=${n}/${eventFile()}`, logOf(n)])));
  const { stdout } = run("check", sweep);
  assert.equal(stdout.match(/^Error: FirstNonFinite/gm).length, 3);
  assert.match(stdout, /^Not shown in full: 2 more runs /m);
  assert.match(stdout, /^5 of 10 diverged, all with lr ≥ 6; none of the others did.\n {2}lr=6, .*, lr=10$/m);
});

test("a run that is damaged, or cannot be opened, does not hide the rest, and is never passed", () => {
  const copy = copyOf(folder);
  for (const part of ["events", "index"]) mkdirSync(join(copy, "empty", part), { recursive: true });
  const checked = run("check", copy, "--run", "empty", "--run", "lr-1", "--format", "junit");
  assert.equal(checked.status, 2);
  assert.match(checked.stdout, /errors="1".*nothing has been recorded.*lr-1"/s);
  const listed = run("info", copy);
  assert.equal(listed.status, 2);
  assert.match(listed.stdout, /^empty .* unreadable\nlr-1 /m);

  assert.equal(json("verify", folder).ok, true);
  truncateSync(join(copy, "lr-1", eventsPath(1)), 9);
  const verified = run("verify", copy);
  assert.equal(verified.status, 1);
  assert.match(verified.stdout, /^lr-1: events\/.*^lr-10 +2 +0 +0 +0$/ms);
});

test("a run that a check cannot be made of is not left out of the verdict", () => {
  const copy = copyOf(folder);
  record({
    folder: join(copy, "lr-1"),
    resume: true,
    steps: [{ step: 1, tensors: [scalar("loss", 1, "losses")] }],
  });
  const { status, stdout } = run("check", copy, "--run", "lr-1", "--run", "old", "--attempt", "1", "--json");
  assert.deepEqual(
    [status, JSON.parse(stdout).summary],
    [2, "No verdict: 2 runs, 1 with no verdict, 1 not fully judged."],
  );
});

test("a folder whose only run is unreadable has a folder's JSON", () => {
  const one = newFolder();
  for (const part of ["events", "index"]) mkdirSync(join(one, "empty", part), { recursive: true });
  const { status, stdout } = run("info", one, "--json");
  assert.equal(status, 2);
  assert.match(JSON.parse(stdout).runs[0].error, /nothing has been recorded/);
});

test("a rule of one's own may give a NaN, and may not give a step that the run lacks", async (t) => {
  const trial = await open(t, join(folder, "lr-1"));
  const checked = (finding) =>
    trial.check({ rules: [{ name: "Own", check: () => [{ message: "m", ...finding }] }] });
  const [{ value, threshold }] = (await checked({ value: NaN, threshold: -Infinity })).results[0].findings;
  assert.deepEqual([value, threshold], ["nan", "-inf"]);
  await assert.rejects(checked({ step: 9 }), {
    code: "bad_argument",
    message: /Own gave a finding at step 9/,
  });
});

test("a command that takes one run names those that it was given", () => {
  const one = newFolder();
  cpSync(join(folder, "lr-1"), join(one, "only"), { recursive: true });
  assert.equal(run("diff", one, join(folder, "lr-1")).status, 0);
  for (const args of [
    ["value", folder, "loss", "--step", "0"],
    ["diff", one, folder],
    ["check", folder, "--follow"],
  ]) {
    const { status, stderr } = run(...args);
    assert.equal(status, 2);
    assert.match(stderr, /takes one run, and there are 3 here\. .*: lr-1, lr-10, old/);
  }
});
