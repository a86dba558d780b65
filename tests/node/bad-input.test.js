import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { RowFlag } from "trialscope";
import { assertTrial } from "../support/expectations.js";
import { COLLECTIONS_PATH, eventsPath, expectedOf, indexPath, newFolder, unpack } from "../support/files.js";
import { openInWasm, READERS } from "../support/readers.js";

const CASE = "pytorch-blowup";
const ALL_STEPS = [0, 1, 2, 3, 4, 5, 6, 7];
const FIRST_TENSOR = "Net_fc1.weight";
const LAST_TENSOR = "gradient/Net_fc1.weight";

function edit(file, change) {
  writeFileSync(file, change(readFileSync(file)));
}

function editJson(file, change) {
  edit(file, (bytes) => {
    const json = JSON.parse(bytes);
    change(json);
    return JSON.stringify(json);
  });
}

function folderWith(...files) {
  const folder = newFolder();
  for (const file of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), "");
  }
  return folder;
}

async function assertOneProblem(trial, file, cause, remedy) {
  const { problems } = await trial.info();
  assert.deepEqual(
    problems.map((problem) => problem.file),
    [file],
  );
  assert.match(problems[0].cause, cause);
  assert.match(problems[0].remedy, remedy);
  assert.equal(problems[0].message, `${file}: ${problems[0].cause}. ${problems[0].remedy}`);
}

const unreadableSteps = ({ step, flags }) => [...step.filter((_, row) => flags[row] & RowFlag.unreadable)];

for (const [build, open] of Object.entries(READERS)) {
  describe(`the wrong folder, ${build}`, () => {
    const cases = {
      "a path that does not exist": [() => join(newFolder(), "absent"), /no such folder\. Check the path/],
      "an empty folder": [() => folderWith(".DS_Store"), /is empty.*try again/],
      "one level too high": [() => dirname(unpack(CASE)), /above a trial.*: pytorch-blowup\./],
      "the events folder": [() => join(unpack(CASE), "events"), /inside a trial\. Open its parent/],
      "the index folder": [() => join(unpack(CASE), "index"), /inside a trial\. Open its parent/],
      "a step's folder": [() => dirname(join(unpack(CASE), eventsPath(1))), /two levels up/],
      "a project with a folder named index": [
        () => folderWith("index/notes.md", "train.py"),
        /not a trial\. Open the folder/,
      ],
      "a run that saved nothing": [() => folderWith("training_job_end.ts"), /nothing has been recorded/],
    };
    for (const [name, [make, message]] of Object.entries(cases)) {
      test(name, async (t) => {
        const folder = make();
        await assert.rejects(open(t, folder), (error) => {
          assert.equal(error.code, "not_a_trial");
          assert.ok(error.message.startsWith(`${folder}: `), error.message);
          assert.match(error.message, message);
          return true;
        });
      });
    }
  });

  describe(`a damaged trial, ${build}`, () => {
    test("a cut event file is reported before it is read, and loses only its last records", async (t) => {
      const folder = unpack(CASE);
      truncateSync(join(folder, eventsPath(2)), 8000);
      const trial = await open(t, folder);
      await assertOneProblem(trial, eventsPath(2), /cut short: it has 8000 bytes/, /Copy the file again/);
      assert.deepEqual(unreadableSteps(await trial.series(FIRST_TENSOR)), []);
      const series = await trial.series(LAST_TENSOR);
      assert.deepEqual(unreadableSteps(series), [2]);
      assert.deepEqual([...series.count], [768, 768, NaN, 768, 768, 768]);
      await assert.rejects(trial.value(LAST_TENSOR, 2), {
        code: "damaged",
        message: /000000000002_worker_0\.tfevents: .*cut short.*Copy/,
      });
      await assertOneProblem(trial, eventsPath(2), /cut short/, /Copy/);
    });

    test("a cut event file with no index keeps the records before the cut", async (t) => {
      const folder = unpack(CASE);
      truncateSync(join(folder, eventsPath(2)), 8000);
      rmSync(join(folder, "index"), { recursive: true });
      const trial = await open(t, folder);
      await assertOneProblem(trial, eventsPath(2), /cut short, within the record at byte \d+/, /Copy/);
      assert.deepEqual([...(await trial.series(FIRST_TENSOR)).step], ALL_STEPS);
      assert.deepEqual([...(await trial.series(LAST_TENSOR)).step], [0, 1, 3, 4, 5]);
    });

    test("a missing event file", async (t) => {
      const folder = unpack(CASE);
      rmSync(join(folder, eventsPath(3)));
      const trial = await open(t, folder);
      await assertOneProblem(trial, eventsPath(3), /missing/, /Copy/);
      assert.deepEqual(unreadableSteps(await trial.series(FIRST_TENSOR)), [3]);
    });

    test("a pipe in place of a file does not make the reader wait", async (t) => {
      const folder = unpack(CASE);
      rmSync(join(folder, eventsPath(3)));
      execFileSync("mkfifo", [join(folder, eventsPath(3))]);
      assert.deepEqual(unreadableSteps(await (await open(t, folder)).series(FIRST_TENSOR)), [3]);
    });

    test("a damaged header is reported once it is met", async (t) => {
      const folder = unpack(CASE);
      edit(join(folder, eventsPath(1)), (bytes) => bytes.fill(0xff, 0, 4));
      const trial = await open(t, folder);
      assert.deepEqual(unreadableSteps(await trial.series(FIRST_TENSOR)), [1]);
      assert.deepEqual(unreadableSteps(await trial.series(LAST_TENSOR)), []);
      await assertOneProblem(trial, eventsPath(1), /record at byte 0 has a damaged header/, /Copy/);
    });

    test("a record that fails smdebug's own checksum", async (t) => {
      const folder = unpack("checksums");
      edit(join(folder, eventsPath(1)), (bytes) => bytes.fill(1, 70, 71));
      const trial = await open(t, folder);
      await assert.rejects(trial.value("x", 1), { code: "damaged", message: /checksum/ });
      await assertOneProblem(trial, eventsPath(1), /checksum/, /Copy/);
    });

    const badIndexes = {
      "invalid JSON": [(file) => truncateSync(file, 100), /invalid JSON at byte \d+/],
      "nested without end": [(file) => writeFileSync(file, "[".repeat(100_000)), /limit of 100 levels/],
      "pointing above the trial": [
        (file) => editJson(file, ({ meta }) => (meta.event_file_name = `../${CASE}/${eventsPath(1)}`)),
        /outside the trial/,
      ],
      "pointing to an absolute path": [
        (file) => editJson(file, ({ meta }) => (meta.event_file_name = file)),
        /outside the trial/,
      ],
    };
    for (const [name, [damage, cause]] of Object.entries(badIndexes)) {
      test(`an index that is ${name} gives way to the events`, async (t) => {
        const folder = unpack(CASE);
        const whole = await (await open(t, folder)).series(FIRST_TENSOR);
        damage(join(folder, indexPath(2)));
        const trial = await open(t, folder);
        await assertOneProblem(trial, indexPath(2), cause, /event file instead/);
        assert.deepEqual(await trial.series(FIRST_TENSOR), whole);
      });
    }

    test("an index that points past the end of its file", async (t) => {
      const folder = unpack(CASE);
      editJson(join(folder, indexPath(2)), (index) => (index.tensor_payload[0].start_idx = 2 ** 40));
      const trial = await open(t, folder);
      await assertOneProblem(
        trial,
        eventsPath(2),
        /index points up to byte 1099511630982/,
        /delete this step's index/,
      );
      assert.deepEqual(unreadableSteps(await trial.series(FIRST_TENSOR)), [2]);
    });

    test("an index that points to another tensor's record", async (t) => {
      const folder = unpack(CASE);
      editJson(join(folder, indexPath(0)), ({ tensor_payload: [first, second] }) =>
        Object.assign(first, second, { tensorname: first.tensorname }),
      );
      await assert.rejects((await open(t, folder)).value(FIRST_TENSOR, 0), {
        code: "damaged",
        message: /index promises "Net_fc1.weight"/,
      });
    });

    test("collections that are invalid or missing leave the tensors readable", async (t) => {
      const folder = unpack(CASE);
      writeFileSync(join(folder, COLLECTIONS_PATH), "{ nope");
      await assertOneProblem(await open(t, folder), COLLECTIONS_PATH, /invalid JSON/, /Tensors can be read/);
      rmSync(join(folder, "collections"), { recursive: true });
      const trial = await open(t, folder);
      await assertOneProblem(trial, "collections/", /no collections file/, /Tensors can be read/);
      assert.deepEqual([await trial.steps(), await trial.collections()], [ALL_STEPS, {}]);
    });

    test("a pattern that cannot be used is named", async (t) => {
      const folder = unpack(CASE);
      editJson(
        join(folder, COLLECTIONS_PATH),
        ({ collections }) => (collections.weights.include_regex = ["("]),
      );
      const trial = await open(t, folder);
      await assertOneProblem(trial, "collections/", /pattern "\(" of "weights"/, /by name/);
      assert.deepEqual((await trial.collections()).weights, ["Net_fc1.weight", "Net_fc2.weight"]);
    });

    test("problems go away when a copy completes", async (t) => {
      const folder = unpack(CASE);
      truncateSync(join(folder, eventsPath(1)), 10);
      truncateSync(join(folder, eventsPath(2)), 4000);
      truncateSync(join(folder, indexPath(2)), 10);
      rmSync(join(folder, "collections"), { recursive: true });
      const trial = await open(t, folder);
      assert.equal((await trial.info()).problems.length, 4);
      cpSync(unpack(CASE), folder, { recursive: true });
      await trial.refresh();
      assert.deepEqual((await trial.info()).problems, []);
      await assertTrial(trial, expectedOf(CASE));
    });

    test("following a remedy and refreshing clears the problem", async (t) => {
      const folder = unpack(CASE);
      truncateSync(join(folder, indexPath(1)), 10);
      editJson(join(folder, indexPath(2)), (index) => (index.tensor_payload[0].start_idx = 2 ** 40));
      const trial = await open(t, folder);
      assert.equal((await trial.info()).problems.length, 2);
      for (const step of [1, 2]) rmSync(join(folder, indexPath(step)));
      await trial.refresh();
      await assertTrial(trial, expectedOf(CASE));
    });

    test("an empty event file with no index", async (t) => {
      const folder = unpack(CASE);
      truncateSync(join(folder, eventsPath(2)), 0);
      rmSync(join(folder, indexPath(2)));
      await assertOneProblem(await open(t, folder), eventsPath(2), /empty/, /Copy/);
    });

    test("another step's file in this one's place", async (t) => {
      const folder = unpack(CASE);
      cpSync(join(folder, eventsPath(1)), join(folder, eventsPath(2)));
      const trial = await open(t, folder);
      await trial.series(FIRST_TENSOR);
      await assertOneProblem(trial, eventsPath(2), /written at step 1, and is shown for step 2/, /Copy/);
    });

    test("stray files, a BOM and CRLF are no damage", async (t) => {
      const folder = unpack(CASE);
      const strays = [
        `${indexPath(8)}.tmp`,
        "index/.DS_Store",
        "events/notes.txt",
        "collections/000000000/._worker_0_collections.json",
        "claim.smd",
      ];
      for (const stray of strays) writeFileSync(join(folder, stray), "junk");
      for (const file of [indexPath(0), COLLECTIONS_PATH]) {
        edit(join(folder, file), (bytes) =>
          `\ufeff${JSON.stringify(JSON.parse(bytes), null, 2)}\n`.replaceAll("\n", "\r\n"),
        );
      }
      await assertTrial(await open(t, folder), expectedOf(CASE));
    });
  });
}

test("a config that is empty or not quite JSON says what is there", async (t) => {
  const trial = await openInWasm(t, unpack(CASE));
  await assert.rejects(trial.check({ config: "\r\n" }), /it is empty\. For the default rules/);
  await assert.rejects(trial.check({ config: '{\n"strict": NaN,\n"rules": {}}' }), /line 2, near 'NaN'/);
});

test("a file in place of a folder", async (t) => {
  await assert.rejects(openInWasm(t, join(folderWith("model.pt"), "model.pt")), {
    code: "not_a_trial",
    message: /model\.pt: this is a file.*Open the folder/,
  });
});
