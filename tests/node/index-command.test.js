// `trialscope index` and `trialscope verify`.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";

import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { CLI, indexed, json, output, PYTHON_CLI, run } from "../support/cli.js";
import {
  digestPath,
  flipByte,
  JOURNAL,
  range,
  removeDigest,
  segmentsOf,
  watched,
  watchedSteps,
} from "../support/digest.js";
import { assertProblems, assertTrial } from "../support/expectations.js";
import { copyOf, eventsPath, expectedOf, indexPath, newFolder, unpack } from "../support/files.js";
import { filesUnder } from "../support/memory-source.js";
import { openInWasm as open } from "../support/readers.js";
import { record, scalar, startJob, vector } from "../support/writer.js";

const COMMANDS = { Node: CLI, Python: PYTHON_CLI };
const runIn = (host, ...args) => spawnSync(COMMANDS[host], args, { encoding: "utf8" });

const CASE = "pytorch-blowup";
const segmentBytes = (folder) => segmentsOf(folder).map((path) => readFileSync(join(folder, path)));

/** Gives the process once it has done some steps. */
async function startIndexing(host, folder) {
  const child = spawn(COMMANDS[host], ["index", folder, "--jobs", "1"], { stdio: "ignore" });
  const exited = once(child, "exit");
  while (!(statSync(join(folder, JOURNAL), { throwIfNoEntry: false })?.size > 2000)) await setImmediate();
  return { child, exited };
}

describe("index", () => {
  test("adds a digest and changes nothing else, and has nothing to do the second time", () => {
    const folder = unpack(CASE);
    const before = filesUnder(folder);
    assert.equal(output("index", folder), `Indexed 8 steps of ${folder}.\n`);
    const after = filesUnder(folder);
    assert.deepEqual(new Map([...after].filter(([path]) => !path.startsWith("digest/"))), before);
    assert.match(output("index", folder), /up to date/);
    assert.deepEqual(filesUnder(folder), after);
  });

  const long = record({
    steps: range(0, 2200).map((step) => ({ step, tensors: [scalar("loss", step), vector("w", [step, 1])] })),
  });

  test("writes the very segments that the job would have, on several threads", () => {
    for (const host of Object.keys(COMMANDS)) {
      const folder = copyOf(long);
      removeDigest(folder);
      assert.deepEqual(JSON.parse(runIn(host, "index", folder, "--jobs", "3", "--json").stdout), {
        workers: 1,
        indexed: 2200,
        skipped: 0,
        left: 0,
        warnings: [],
      });
      assert.deepEqual(segmentBytes(folder), segmentBytes(long));
    }
  });

  for (const [host, signal, exit] of [
    ["Node", "SIGINT", [130, null]],
    ["Python", "SIGTERM", [143, null]],
    ["Node", "SIGKILL", [null, "SIGKILL"]],
  ]) {
    test(`carries on after ${signal} in ${host}`, async (t) => {
      const folder = copyOf(long);
      removeDigest(folder);
      const { child, exited } = await startIndexing(host, folder);
      child.kill(signal);
      assert.deepEqual(await exited, exit);
      const trial = await open(t, folder);
      await assertProblems(trial, /the digest lacks/, { checkFiles: false });
      const lacking = (await trial.timeline()).attempt.filter(Number.isNaN).length;
      assert.equal(JSON.parse(runIn(host, "index", folder, "--json").stdout).indexed, lacking);
      assert.ok(lacking > 0 && lacking < 2200);
      await trial.refresh();
      assert.deepEqual([...(await trial.series("loss")).value], range(0, 2200));
      assert.deepEqual([(await trial.info()).digest, (await trial.verify()).ok], ["whole", true]);
    });
  }

  test("fills a gap, and extends a digest that lags", async (t) => {
    const whole = unpack(CASE);
    const folder = indexed(copyOf(whole, (path) => !/0{11}[267]|\.ts$/.test(path)));
    cpSync(whole, folder, { recursive: true });
    assert.equal(json("index", folder).indexed, 3);
    await assertTrial(await open(t, folder), expectedOf(CASE));
  });

  test("leaves out a damaged step, and takes it in once it is mended", async (t) => {
    const folder = unpack(CASE);
    truncateSync(join(folder, eventsPath(2)), 8000);
    const { status, stdout, stderr } = run("index", folder);
    assert.deepEqual(
      [status, stdout],
      [0, `Indexed 7 steps of ${folder}. Left out 1 step that cannot be read.\n`],
    );
    assert.match(stderr, /^warning: .*000000000002_worker_0\.tfevents: .*cut short/);
    cpSync(unpack(CASE), folder, { recursive: true });
    await assertTrial(await open(t, indexed(folder)), expectedOf(CASE));
  });

  test("rebuilds what is damaged, and keeps the damaged file", async (t) => {
    for (const [file, offset] of [
      [null, 20],
      [null, -10],
      [JOURNAL, 14],
      ["digest/roster", 14],
    ]) {
      const folder = indexed(unpack(CASE));
      const path = join(folder, file ?? segmentsOf(folder)[0]);
      flipByte(path, offset);
      const damaged = readFileSync(path);
      assert.equal(run("index", folder).status, 0);
      await assertTrial(await open(t, folder), expectedOf(CASE));
      const kept = [...filesUnder(folder)]
        .filter(([name]) => name.endsWith(".damaged"))
        .map(([, bytes]) => bytes);
      assert.deepEqual(kept, file === "digest/roster" ? [] : [damaged]);
    }
  });

  test("does not give up a damaged segment that is the only copy of something", async (t) => {
    const valuesDeleted = indexed(unpack(CASE));
    rmSync(join(valuesDeleted, "events"), { recursive: true });
    for (const folder of [record({ steps: watchedSteps(0, 8) }), valuesDeleted]) {
      flipByte(join(folder, segmentsOf(folder)[0]), 20);
      const before = segmentBytes(folder);
      assert.match(run("index", folder).stderr, /segment: the record at byte 0 is damaged/);
      assert.deepEqual(segmentBytes(folder), before);
      assert.deepEqual(await (await open(t, folder)).steps(), range(0, 8));
    }
  });

  test("leaves a job's own digest alone, unless told that the job has stopped", async (t) => {
    const job = startJob(t);
    await job.write(watchedSteps(0, 3));
    for (const host of Object.keys(COMMANDS))
      assert.match(
        runIn(host, "index", job.folder, "--stopped").stderr,
        /a job that keeps its own digest.*is writing here/,
      );
    await job.kill();
    assert.match(run("index", job.folder).stderr, /keeps the digest of worker_0 itself.*--stopped/);
    assert.deepEqual(segmentsOf(job.folder), []);
    assert.match(output("index", job.folder, "--stopped"), /^Mended and sealed/);
    assert.match(output("index", job.folder), /up to date/);
    assert.equal(segmentsOf(job.folder).length, 1);
    assert.deepEqual(await (await open(t, job.folder)).steps(), [0, 1, 2]);
  });

  for (const host of Object.keys(COMMANDS)) {
    test(`keeps a job from resuming, and a second index out, while it is at work in ${host}`, async () => {
      const folder = copyOf(long);
      removeDigest(folder);
      const { child, exited } = await startIndexing(host, folder);
      child.kill("SIGSTOP");
      try {
        assert.throws(
          () => record({ folder, steps: [], resume: true }),
          /"trialscope index" is at work here/,
        );
        assert.match(run("index", folder).stderr, /is writing here/);
      } finally {
        child.kill("SIGKILL");
      }
      await exited;
    });
  }

  test("waits for a segment that has yet to be copied, unless the event files have all of it", async (t) => {
    const whole = record({ steps: watchedSteps(0, 1030) });
    const folder = copyOf(whole, (path) => !path.endsWith(segmentsOf(whole)[0]));
    assert.match(run("index", folder).stderr, /the file is missing.*nowhere else/);
    cpSync(join(whole, segmentsOf(whole)[0]), join(folder, segmentsOf(whole)[0]));
    assert.deepEqual(await (await open(t, folder)).steps(), range(0, 1030));
  });

  test("does not take a changed timestamp for another run, at the cost of watched tensors", async (t) => {
    const folder = record({
      steps: [{ step: 0, tensors: [vector("w", [1, 2]), watched(scalar("loss", 3))] }],
    });
    flipByte(join(folder, eventsPath(0)), 15);
    assert.match(run("index", folder).stderr, /not the ones that the job wrote, at step 0/);
    const trial = await open(t, folder);
    assert.deepEqual(
      [[...(await trial.series("loss")).value], (await trial.verify()).records.damaged],
      [[3], 1],
    );
  });

  test("does not pass off a step that its job was killed within as whole", async (t) => {
    const steps = range(0, 2).map((step) => ({
      step,
      tensors: [scalar("w", 1), watched(scalar("loss", 1))],
    }));
    const folder = record({ steps, dies: true });
    truncateSync(join(folder, JOURNAL), statSync(join(folder, JOURNAL)).size - 1);
    output("index", folder, "--stopped");
    assert.deepEqual(await (await open(t, folder)).steps(), [0]);
  });

  test("finds a worker's step that has no index, beside another's that is in the digest", async (t) => {
    const folder = indexed(unpack("pytorch-ddp"));
    for (const path of [digestPath("", "worker_1"), indexPath(2, "worker_1")])
      rmSync(join(folder, path), { recursive: true });
    await assertTrial(await open(t, folder), expectedOf("pytorch-ddp"), {
      problems: /worker_1\/: this worker's digest is missing/,
    });
    await assertTrial(await open(t, indexed(folder)), expectedOf("pytorch-ddp"));
  });

  test("refuses what it cannot index, and leaves nothing there", () => {
    const blocked = unpack(CASE);
    writeFileSync(join(blocked, "digest"), "");
    const above = dirname(unpack(CASE));
    const cases = [
      [[blocked], /digest\/.*cannot be written/],
      [[above], /above a trial/],
      [[join(above, "absent")], /no such folder/],
      [["http://127.0.0.1:1/run"], /needs a local folder/],
      [[above, "--jobs", "0"], /from 1 to/],
    ];
    for (const [args, message] of cases) {
      const { status, stderr } = run("index", ...args);
      assert.equal(status, 2, stderr);
      assert.match(stderr, message);
    }
    assert.ok([...filesUnder(above).keys()].every((path) => path.startsWith(CASE)));
  });

  test("draws a progress bar on a terminal", () => {
    const script = "import pty, sys; pty.spawn(sys.argv[1:])";
    const { stdout } = spawnSync("python3", ["-c", script, CLI, "index", unpack(CASE)], { encoding: "utf8" });
    assert.match(stdout, /\rIndexing \[[#-]{24}\] \d\/8 steps.*Indexed 8 steps/s);
  });
});

describe("verify", () => {
  const records = Object.values(expectedOf(CASE).tensors).reduce((sum, { steps }) => sum + steps.length, 0);

  test("says which records had no checksum to be held to", () => {
    const folder = unpack(CASE);
    assert.deepEqual(json("verify", folder), {
      ok: true,
      records: { sound: 0, unchecked: records, damaged: 0 },
      digestSteps: 0,
      problems: [],
    });
    assert.match(output("verify", folder), /cannot be noticed.*trialscope index/);
    assert.equal(
      output("verify", indexed(folder)),
      `No damage found. Stored records: ${records} sound, 0 with no checksum, 0 damaged. Digest: 8 steps.\n`,
    );
    assert.equal(json("verify", unpack("checksums")).records.unchecked, 0);
  });

  test("fails a copy that lacks a worker's digest or the roster", () => {
    const whole = newFolder();
    for (const worker of ["a", "b"])
      record({ folder: whole, worker, workerCount: 2, steps: watchedSteps(0, 2) });
    assert.match(output("verify", whole), /Digest: 4 steps/);
    for (const left of ["workers/b", "roster"])
      assert.equal(
        run(
          "verify",
          copyOf(whole, (path) => !path.endsWith(left)),
        ).status,
        1,
      );
  });

  test("finds one changed bit in a value, a histogram or an index, and exits with 1", () => {
    const folder = indexed(unpack(CASE));
    const [segment] = segmentsOf(folder);
    flipByte(join(folder, eventsPath(3)), 1000);
    flipByte(join(folder, segment), Math.floor(Number(segment.split("-")[2]) * 0.6));
    truncateSync(join(folder, indexPath(5)), 30);
    const { status, stdout } = run("verify", folder, "--json");
    const verdict = JSON.parse(stdout);
    assert.deepEqual(
      [status, verdict.ok, verdict.records],
      [1, false, { sound: records - 1, unchecked: 0, damaged: 1 }],
    );
    assert.deepEqual(verdict.problems.map(({ file }) => file).toSorted(), [
      segment,
      eventsPath(3),
      indexPath(5),
    ]);
    assert.match(run("verify", folder).stdout, /does not match its checksum.*\n\n3 problems\./s);
  });
});
