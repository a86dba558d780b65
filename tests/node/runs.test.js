import assert from "node:assert/strict";
import { cpSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { findRuns } from "trialscope";
import { indexed } from "../support/cli.js";
import { newFolder, unpack } from "../support/files.js";
import { memorySource } from "../support/memory-source.js";
import { startPythonServer, startUnlistedServer, startView, trialAddressIn } from "../support/servers.js";

const trial = unpack("unfinished");
const folder = newFolder();
const NAMES = ["bare", "lr 1%/seed-2", "lr 1%/seed-10", "project/events/launch"];
for (const name of [...NAMES, ".trash/old", "node_modules/sample", "lr 1%/seed-2/attempts/0"])
  cpSync(trial, join(folder, name), { recursive: true });
for (const part of ["index", "collections"]) rmSync(join(folder, "bare", part), { recursive: true });
mkdirSync(join(folder, "project/events/2024"));

async function stepsOf(run) {
  const opened = await run.open();
  return opened.steps({ incomplete: true }).finally(() => opened.close());
}

const [alone] = await findRuns(trial);
const steps = await stepsOf(alone);

test("finds and opens the runs under a folder, from each kind of source", async (t) => {
  assert.ok(steps.length > 0);
  const viewed = trialAddressIn(await startView(t, folder));
  for (const source of [folder, memorySource(folder), await startPythonServer(t, folder), viewed]) {
    const runs = await findRuns(source);
    assert.deepEqual(
      runs.map(({ name, format }) => [name, format]),
      NAMES.map((name) => [name, "smdebug"]),
    );
    for (const run of runs) assert.deepEqual(await stepsOf(run), steps);
  }
});

test("a trial is one run, named after its folder, for one request", async () => {
  assert.deepEqual([alone.name, alone.path], ["unfinished", ""]);
  assert.equal((await findRuns(`${trial}/.`))[0].name, "unfinished");
  const source = memorySource(trial);
  await findRuns(source);
  assert.deepEqual([source.listings, source.reads], [[""], []]);
});

test("a host with no listings gives the trial that has a digest", async (t) => {
  const hosted = newFolder();
  cpSync(indexed(unpack("unfinished")), join(hosted, "my run"), { recursive: true });
  const address = await startUnlistedServer(t, hosted);
  const [run] = await findRuns(`${address}my run`);
  assert.deepEqual([run.name, await stepsOf(run)], ["my run", steps]);
  await assert.rejects(findRuns(address), /no listing of this folder/);
});

test("an empty folder has no runs, and a missing one is an error", async () => {
  assert.deepEqual(await findRuns(newFolder()), []);
  await assert.rejects(findRuns(join(folder, "absent")), /absent: there is no such folder/);
});

test("loops end", async () => {
  const looped = newFolder();
  symlinkSync(trial, join(looped, "linked"));
  symlinkSync(".", join(looped, "again"));
  assert.deepEqual(
    (await findRuns(looped)).map(({ name }) => name),
    ["linked"],
  );
  const endless = {
    name: "endless",
    list: async () => ["a/", "b/"],
    read: async () => null,
    size: async () => null,
  };
  assert.deepEqual(await findRuns(endless), []);
});
