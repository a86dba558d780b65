// TensorBoard logs that were restarted or damaged, and files that change while they are open.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { DUMPS } from "../fuzz/logs.js";
import {
  buckets,
  eventFile,
  expectedOfLog,
  pointsOf,
  range,
  record,
  restartAt,
  scalar,
  scalars,
  sized,
  summary,
  unpackLog,
  writeLog,
} from "../support/logs.js";
import { memorySource } from "../support/memory-source.js";
import { openInWasm, READERS } from "../support/readers.js";

const [FIRST, SECOND, THIRD] = [0, 1, 2].map(eventFile);
const stepsOf = async (trial, name = "loss", options = {}) => [...(await trial.series(name, options)).step];
const causesOf = async (trial) => (await trial.info()).problems.map(({ cause }) => cause);
const attemptsOf = async (trial) => (await trial.info()).attempts;
/** As a job would write them that began after the first had ended. */
const later = (tag, steps, delay = 100) => scalars(tag, steps, undefined, delay);
const SIZE = scalar("loss", 1, 1).length;

for (const [reader, open] of Object.entries(READERS)) {
  describe(`restarts, in ${reader}`, () => {
    test("an earlier attempt still has what a purge removed", async (t) => {
      const folder = unpackLog("resumed");
      const { written } = expectedOfLog("resumed").runs["."].scalars.loss;
      const trial = await open(t, folder);
      assert.equal(await attemptsOf(trial), 2);
      assert.deepEqual(
        [...(await trial.timeline()).attempt],
        range(0, 50).map((step) => Number(step >= 20)),
      );
      assert.deepEqual(await pointsOf(await open(t, folder, { attempt: 0 }), "loss"), written.slice(0, 30));
      await assert.rejects(open(t, folder, { attempt: 2 }), /has no attempt 2/);
    });

    test("a marker purges every tag, and with none each goes back by itself, in one attempt", async (t) => {
      const before = [...scalars("loss", range(0, 10)), ...scalars("lr", range(0, 10)), scalar("rare", 8, 1)];
      const after = [...later("loss", [5, 6]), ...later("lr", [5, 6])];
      for (const [marker, names] of [
        [[restartAt(5)], ["loss", "lr"]],
        [[], ["loss", "lr", "rare"]],
      ]) {
        const trial = await open(t, writeLog({ [FIRST]: before, [SECOND]: [marker, after] }));
        assert.deepEqual(
          [await stepsOf(trial, "lr"), await trial.tensorNames(), await attemptsOf(trial)],
          [range(0, 7), names, 2],
        );
      }
    });

    test("a new file that goes on is a restart, unless it only evaluates", async (t) => {
      const first = [scalar("loss", 0, 1), scalar("epoch", 0, 0), scalar("val_loss", 0, 1)];
      const attempts = async (second) =>
        attemptsOf(await open(t, writeLog({ [FIRST]: first, [SECOND]: second })));
      assert.equal(await attempts([scalar("loss", 1, 1)]), 2);
      assert.equal(await attempts([scalar("epoch", 1, 1), scalar("val_loss", 1, 1)]), 1);
    });

    test("an attempt of training ends its validation too", async (t) => {
      const files = ["train", "validation"].flatMap((mode) => [
        [`${mode}/${FIRST}`, scalars("loss", range(0, 4))],
        [`${mode}/${SECOND}`, later("loss", range(4, 8))],
      ]);
      const trial = await open(t, writeLog(Object.fromEntries(files)), { attempt: 0 });
      assert.deepEqual(await stepsOf(trial, "loss", { mode: "EVAL" }), range(0, 4));
    });

    test("a marker also purges what an earlier file gains later", async (t) => {
      const folder = writeLog({ [FIRST]: scalars("loss", range(0, 5)), [SECOND]: [restartAt(7)] });
      const trial = await open(t, folder);
      writeLog({ [FIRST]: scalars("loss", range(5, 10)) }, folder);
      await trial.refresh();
      assert.deepEqual(await stepsOf(trial), range(0, 7));
    });

    test("training and validation restart together", async (t) => {
      const files = ["train", "validation"].flatMap((mode) => [
        [`${mode}/${FIRST}`, scalars("loss", range(0, 6))],
        [`${mode}/${SECOND}`, later("loss", range(3, 5))],
      ]);
      const trial = await open(t, writeLog(Object.fromEntries(files)));
      assert.deepEqual(
        [await stepsOf(trial, "loss", { mode: "EVAL" }), await attemptsOf(trial)],
        [range(0, 5), 2],
      );
    });
  });

  describe(`damage, in ${reader}`, () => {
    const records = scalars("loss", range(1, 9));
    const without = (...lost) => range(1, 9).filter((step) => !lost.includes(step));

    test("junk, lost bytes and a record that is no event", async (t) => {
      const long = summary("picture", 0, sized(4, sized(4, Buffer.alloc(5000, 1))));
      const cases = [
        [Buffer.alloc(3_000_000), /has a damaged header, so 3000000 bytes were skipped/],
        [long.subarray(0, 100), /is cut short, so 100 bytes were skipped/],
        [records[0].subarray(0, 20), /does not match its checksum, so 20 bytes were skipped/],
        [record(Buffer.from([0xff])), /is not a valid event/],
      ];
      for (const [bytes, cause] of cases) {
        const trial = await open(t, writeLog({ [FIRST]: [records.slice(0, 4), bytes, records.slice(4)] }));
        assert.deepEqual(await stepsOf(trial), without());
        const [found, ...rest] = await causesOf(trial);
        assert.match(found, cause);
        assert.deepEqual(
          [found.includes(`at byte ${4 * SIZE} `), rest, (await trial.verify()).ok],
          [true, [], false],
        );
      }
    });

    test("much damage is counted, and not listed", async (t) => {
      const trial = await open(
        t,
        writeLog({ [FIRST]: scalars("loss", range(0, 50)).map((each) => [Buffer.alloc(3), each]) }),
      );
      const causes = await causesOf(trial);
      assert.deepEqual(
        [causes.length, (await stepsOf(trial)).length, (await trial.verify()).records.damaged],
        [21, 50, 50],
      );
      assert.match(causes.at(-1), /damaged in 30 more places/);
    });

    test("damage goes away when a better copy comes, or a copy fills the room it made", async (t) => {
      const whole = Buffer.concat(records);
      const flipped = Buffer.from(whole);
      flipped[2 * SIZE + 20] ^= 1;
      for (const [bytes, steps] of [
        [flipped, without(3)],
        [Buffer.from(whole).fill(0, 2 * SIZE), [1, 2]],
      ]) {
        const folder = writeLog({ [FIRST]: [bytes] });
        const trial = await open(t, folder);
        await trial.refresh();
        assert.deepEqual([await stepsOf(trial), (await causesOf(trial)).length], [steps, 1]);
        writeFileSync(join(folder, FIRST), whole);
        await trial.refresh();
        assert.deepEqual([await stepsOf(trial), await causesOf(trial)], [without(), []]);
      }
    });
  });

  describe(`refreshing, in ${reader}`, () => {
    test("files that grow, shrink, are replaced, come out of turn and vanish", async (t) => {
      const folder = writeLog({ [SECOND]: scalars("loss", range(1, 5)) });
      const trial = await open(t, folder);
      const after = async (change) => {
        change();
        await trial.refresh();
        assert.deepEqual(await causesOf(trial), []);
        const points = await pointsOf(trial, "loss");
        assert.deepEqual(points, await pointsOf(await openInWasm(t, folder), "loss"));
        return points.map(([, value]) => value);
      };
      const path = join(folder, SECOND);
      const fifth = scalar("loss", 5, 5);
      assert.deepEqual(await after(() => appendFileSync(path, fifth.subarray(0, 20))), [1, 2, 3, 4]);
      assert.deepEqual(await after(() => appendFileSync(path, fifth.subarray(20))), [1, 2, 3, 4, 5]);
      assert.deepEqual(await after(() => truncateSync(path, 3 * SIZE)), [1, 2, 3]);
      assert.deepEqual(
        await after(() => writeFileSync(path, Buffer.concat(scalars("loss", [1, 2, 3], (step) => -step)))),
        [-1, -2, -3],
      );
      assert.deepEqual(
        await after(() => writeLog({ [THIRD]: later("loss", [3, 4]) }, folder)),
        [-1, -2, 3, 4],
      );
      assert.deepEqual(
        await after(() => writeLog({ [FIRST]: later("loss", [0, 1, 2], -100) }, folder)),
        [0, -1, -2, 3, 4],
      );
      assert.deepEqual(await after(() => rmSync(path)), [0, 1, 2, 3, 4]);
      rmSync(folder, { recursive: true });
      await assert.rejects(trial.refresh(), /there is no such folder/);
      assert.deepEqual(await stepsOf(trial), range(0, 5));
    });

    test("a histogram whose file was replaced is read afresh, with no refresh", async (t) => {
      const of = (count) => [
        summary("w", 0, buckets([[0, 1, count]])),
        scalar("loss", 0, 1),
        scalar("loss", 1, 1),
      ];
      const folder = writeLog({ [FIRST]: of(1) });
      const trial = await open(t, folder);
      writeFileSync(join(folder, FIRST), Buffer.concat(of(2)));
      assert.deepEqual([...(await trial.histograms("w")).count], [2]);
    });
  });
}

test("a refresh reads only what is new, and an outage loses nothing", async (t) => {
  const source = memorySource(writeLog({ [FIRST]: scalars("loss", range(0, 5000)) }));
  const trial = await openInWasm(t, source);
  source.files.set(FIRST, Buffer.concat([source.files.get(FIRST), scalar("loss", 5000, 1)]));
  const { read } = source;
  source.read = () => Promise.reject(new Error("offline"));
  await trial.refresh();
  assert.deepEqual(
    [(await stepsOf(trial)).length, await causesOf(trial)],
    [5000, ["it cannot be read (offline)"]],
  );
  Object.assign(source, { read, bytesRead: 0 });
  await trial.refresh();
  assert.deepEqual([(await stepsOf(trial)).length, await causesOf(trial)], [5001, []]);
  assert.ok(source.bytesRead < 200);
});

test("at every byte, a flip costs one record and is reported, and a cut is no damage", async (t) => {
  const folder = writeLog({ [FIRST]: scalars("loss", range(1, 5)) });
  const whole = readFileSync(join(folder, FIRST));
  const source = memorySource(folder);
  const read = async (bytes) => {
    source.files.set(FIRST, bytes);
    const trial = await openInWasm(t, source);
    const found = [await trial.steps(), await causesOf(trial)];
    await trial.close();
    return found;
  };
  for (let at = 0; at < whole.length; at++) {
    const hit = Math.floor(at / SIZE) + 1;
    assert.deepEqual(await read(whole.subarray(0, at)), [range(1, hit), []]);
    const [steps, [cause]] = await read(whole.map((byte, index) => (index === at ? byte ^ 0x10 : byte)));
    assert.deepEqual(
      steps,
      range(1, 5).filter((step) => step !== hit),
    );
    assert.match(
      cause,
      new RegExp(`^the record at byte ${(hit - 1) * SIZE} .*, so ${SIZE} bytes were skipped$`),
    );
  }
});

for (const [reader, open] of Object.entries(READERS))
  test(`a refresh passes a folder to another loader and back, in ${reader}`, async (t) => {
    const folder = writeLog({ [FIRST]: scalars("loss", range(0, 3)) });
    const trial = await open(t, folder);
    const refreshed = async () => {
      await trial.refresh();
      const { format, notShown } = await trial.info();
      return [
        format,
        notShown,
        (await trial.tensorNames()).includes("loss"),
        (await trial.revision()).replacements,
      ];
    };
    for (const [path, bytes] of DUMPS[0]) writeFileSync(join(folder, path), bytes);
    assert.deepEqual(await refreshed(), ["tfdbg", [{ kind: "TensorBoard files", names: [FIRST] }], false, 1]);
    for (const [path] of DUMPS[0]) rmSync(join(folder, path));
    assert.deepEqual(await refreshed(), ["tensorboard", [], true, 2]);
  });
