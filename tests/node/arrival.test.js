// Trials as they really arrive, in Node and in Python.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { after, describe, test } from "node:test";
import { findRuns } from "trialscope";
import { tarOf, zipOf } from "../support/archives.js";
import { output, run } from "../support/cli.js";
import { range, removeDigest } from "../support/digest.js";
import { assertTrial } from "../support/expectations.js";
import { COLLECTIONS_PATH, copyOf, eventsPath, indexPath, newFolder } from "../support/files.js";
import { writeSparse } from "../support/forged.js";
import { startHosts } from "../support/hosts.js";
import { filesUnder } from "../support/memory-source.js";
import { Random } from "../support/random-trial.js";
import { openInWasm as open } from "../support/readers.js";
import { expectationOf, record, vector } from "../support/writer.js";

const stepsOf = (count) =>
  range(0, count).map((step) => ({ step, tensors: [vector("w", [0, step + 10], "weights")] }));
const JOB = { steps: stepsOf(3) };
const WHOLE = { ended: true, steps: [0, 1, 2], names: ["w"], values: [10, 11, 12], problems: [] };
const original = record(JOB);
const hosts = startHosts({ after });

async function assertFound(source, { problems = [], ...differences } = {}) {
  for (const host of hosts) {
    const found = await host.describe(source, "w");
    assert.deepEqual(
      { ...found, problems: [] },
      { ...WHOLE, ...differences },
      `${host.name}: ${JSON.stringify(found)}`,
    );
    assert.equal(found.problems.length, problems.length, `${host.name}: ${found.problems}`);
    problems.forEach((pattern, at) => assert.match(found.problems[at], pattern));
  }
}

const pathsUnder = (folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, path));
const foldersUnder = (folder) => [
  folder,
  ...pathsUnder(folder).filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory()),
];
const ifNothingYet = (error) => assert.equal(error.code, "not_a_trial");
const remove = (folder, path) => rmSync(join(folder, path), { recursive: true });

function litter(folder) {
  const folders = foldersUnder(folder);
  for (const path of pathsUnder(folder))
    for (const name of [`._${basename(path)}`, `${basename(path)}.tmp`, `.${basename(path)}.Xy12ab`])
      writeFileSync(join(dirname(path), name), "junk");
  for (const each of folders) {
    for (const name of [".DS_Store", "Thumbs.db", "@eaDir/x", ".ipynb_checkpoints/x"])
      writeSparse(join(each, name), ["junk"]);
    writeFileSync(Buffer.concat([Buffer.from(each), Buffer.from("/größe", "latin1")]), "junk");
  }
  writeSparse(join(folder, `${eventsPath(3)}.tmp`), ["half a step"]);
}

function resave(folder) {
  const sorted = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  for (const path of pathsUnder(folder).filter((each) => each.endsWith(".json")))
    writeFileSync(
      path,
      `\ufeff${JSON.stringify(JSON.parse(readFileSync(path)), sorted, 2)}\n`.replaceAll("\n", "\r\n"),
    );
}

function moveBehindLink(path) {
  const elsewhere = join(newFolder(), "kept");
  renameSync(path, elsewhere);
  symlinkSync(elsewhere, path);
}

function addLoops(folder) {
  for (const each of foldersUnder(folder))
    for (const [name, target] of Object.entries({ here: ".", up: "..", itself: "itself", dangling: "gone" }))
      symlinkSync(target, join(each, name));
  symlinkSync("../index", join(folder, "events/across"));
  symlinkSync("../events", join(folder, "index/across"));
}

/** Each changes a copy of the trial, and may give another path to it. */
const CHANGES = {
  "no index": [(folder) => remove(folder, "index")],
  "no collections": [(folder) => remove(folder, "collections"), { problems: [/no collections file/] }],
  "no end marker": [(folder) => remove(folder, "training_job_end.ts"), { ended: false }],
  "other programs' litter": [litter],
  "JSON with a BOM, CRLF and sorted keys": [resave],
  "folders that are links": [
    (folder) => ["events", "index", "."].forEach((name) => moveBehindLink(join(folder, name))),
  ],
  "files that are links, as DVC leaves them": [
    (folder) => [...filesUnder(folder).keys()].forEach((path) => moveBehindLink(join(folder, path))),
  ],
  "links that loop or dangle": [addLoops],
  "an awkward path": [
    (folder) => {
      const path = join(newFolder(), "lr 1%20 #2?", "größe 数 [a]&b.zip.d");
      mkdirSync(dirname(path));
      renameSync(folder, path);
      return path;
    },
  ],
};

for (const hasDigest of [true, false]) {
  describe(hasDigest ? "with a digest" : "with no digest", () => {
    const sound = copyOf(original);
    if (!hasDigest) removeDigest(sound);

    for (const [name, [change, differences]] of Object.entries(CHANGES)) {
      test(name, () => {
        const folder = copyOf(sound);
        return assertFound(change(folder) ?? folder, differences);
      });
    }

    test("a worker that died early", async () => {
      const options = { workerCount: 2, noDigest: !hasDigest };
      const folder = record({ ...options, worker: "worker_1", steps: stepsOf(2), dies: true });
      record({ ...options, ...JOB, folder });
      await assertFound(folder, { ended: false, steps: [0, 1], values: [10, 11] });
      assert.deepEqual(await hosts[0].describe(folder, "w"), await hosts[1].describe(folder, "w"));
    });

    test("a read-only folder, and a file that may not be read", async (t) => {
      const folder = copyOf(sound);
      t.after(() => execFileSync("chmod", ["-R", "u+rw", folder]));
      execFileSync("chmod", ["-R", "a-w", folder]);
      await assertFound(folder);
      chmodSync(join(folder, COLLECTIONS_PATH), 0);
      await assertFound(folder, {
        problems: [/collections\.json: .*permission denied.*Check its permissions/i],
      });
    });

    test("a copy in progress gives no wrong value, and a reader that follows it ends with the whole", async (t) => {
      const files = [...filesUnder(sound)];
      // As cp leaves a file, and as a downloader that sets room aside does.
      const halves = [(bytes) => [bytes.subarray(0, bytes.length >> 1)], (bytes) => [bytes.length]];
      for (let seed = 0; seed < 6; seed++) {
        const random = new Random(seed);
        const folder = newFolder();
        let follower;
        for (const [, path, bytes] of files.map((file) => [random.next(), ...file]).sort()) {
          for (const parts of [halves[seed % 2](bytes), [bytes]]) {
            writeSparse(join(folder, path), parts);
            follower ??= await open(t, folder).catch(ifNothingYet);
            await follower?.refresh().catch(ifNothingYet);
            for (const host of hosts) {
              const { steps = [], values = [] } = await host.describe(folder, "w");
              values.forEach((value, at) => assert.ok(typeof value === "string" || value === steps[at] + 10));
            }
          }
        }
        await assertTrial(follower, expectationOf([JOB]));
      }
    });
  });
}

test("archives of a littered trial", async () => {
  const folder = copyOf(original);
  litter(folder);
  await assertFound(tarOf(folder));
  await assertFound(zipOf(original, "finder"));
});

test("the commands pass over litter and loops", async () => {
  const folder = copyOf(original);
  removeDigest(folder);
  litter(folder);
  addLoops(folder);
  assert.equal((await findRuns(folder)).length, 1);
  output("index", folder);
  output("verify", folder);
  const packed = join(newFolder(), "run.zip");
  assert.equal(run("pack", folder, "-o", packed, "--with-data").status, 0);
  await assertFound(packed);
  assert.ok(!readFileSync(packed).includes("across/across"));
});

test("JSON that has been edited, or saved as UTF-16, says so", async () => {
  const folder = copyOf(original);
  removeDigest(folder);
  const edit = (path, change) =>
    writeFileSync(join(folder, path), change(readFileSync(join(folder, path), "utf8")));
  edit(COLLECTIONS_PATH, (text) => text.replaceAll("weights", "mine"));
  edit(indexPath(1), (text) => Buffer.from(`\ufeff${text}`, "utf16le"));
  await assertFound(folder, {
    problems: [/"checksum" \(delete that, if you have edited/, /UTF-16, and must be UTF-8/],
  });
  edit(COLLECTIONS_PATH, (text) => text.replace(/,"checksum":\d+/, ""));
  remove(folder, indexPath(1));
  await assertFound(folder);
});
