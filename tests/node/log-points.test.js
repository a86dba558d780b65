// No point of a log is hidden, whatever its step, unless the log shows a restart.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { json, output, run } from "../support/cli.js";
import { newFolder } from "../support/files.js";
import {
  buckets,
  clock,
  eventFile,
  header,
  pointsOf,
  range,
  restartAt,
  scalar,
  sized,
  summary,
  tensor,
  writeLog,
} from "../support/logs.js";
import { openInWasm, READERS } from "../support/readers.js";

const [FIRST, SECOND, THIRD, FOURTH] = [0, 1, 2, 3].map(eventFile);
const now = clock();
/** Each step has a point of each tag, whose value is `mark`. */
const loop = (tags, steps, mark = 0) =>
  steps.flatMap((step) => tags.map((tag) => scalar(tag, step, mark, now())));
const marked = (steps, mark = 0) => steps.map((step) => [step, mark]);
const attemptsOf = async (trial) => (await trial.info()).attempts;

/** The step of each of 240 points. */
const COUNTS = {
  "no step": () => 0,
  "the epoch": (at) => Math.floor(at / 40),
  "a count within the epoch": (at) => at % 40,
  "steps below 0": (at) => at - 300,
  "a last point at step 0": (at) => (at < 239 ? at : 0),
  "a point at step 0 half way": (at) => (at === 100 ? 0 : at),
  "falling steps": (at) => 240 - at,
  nanoseconds: (at) => 2 ** 60 + 1024 * at,
};
const falling = (at) => Math.fround(2 * 0.98 ** at + 0.2 + 0.01 * Math.sin(at));
const logged = (stepOf, valueAt = falling) =>
  writeLog({ [FIRST]: range(0, 240).map((at) => scalar("loss", stepOf(at), valueAt(at), now())) });
const firedIn = async (trial, options) =>
  (await trial.check(options)).results.flatMap(({ rule, findings }) =>
    findings.map(({ step }) => [rule, step]),
  );

for (const [reader, open] of Object.entries(READERS)) {
  describe(`one file, in ${reader}`, () => {
    for (const [count, stepOf] of Object.entries(COUNTS))
      test(`with ${count}, the series and the checks have every point, in order`, async (t) => {
        const trial = await open(t, logged(stepOf));
        const written = range(0, 240).map((at) => [stepOf(at), falling(at)]);
        assert.deepEqual([await pointsOf(trial, "loss"), await attemptsOf(trial)], [written, 1]);
        const steps = [...new Set(written.map(([step]) => step))].sort((a, b) => a - b);
        assert.deepEqual([await trial.steps(), [...(await trial.timeline()).step]], [steps, steps]);
        const there = written.filter(([step]) => step === stepOf(0)).map(([, value]) => value);
        const valueOf = async (repeat) => (await trial.value("loss", stepOf(0), { repeat })).data[0];
        assert.deepEqual([await valueOf(0), await valueOf()], [there[0], there.at(-1)]);
        await assert.rejects(valueOf(there.length), /repeats count from 0/);

        assert.deepEqual(await firedIn(trial), []);
        const altered = (value) =>
          open(
            t,
            logged(stepOf, (at) => (at >= 130 && at < 133 ? value : falling(at))),
          );
        const [withNan, withSpike] = [await altered(NaN), await altered(50)];
        assert.deepEqual(await firedIn(withNan), [["FirstNonFinite", stepOf(130)]]);
        assert.deepEqual(await firedIn(withSpike), [["LossSpike", stepOf(130)]]);
        const { step, nanTensors } = await withNan.timeline();
        assert.equal(nanTensors[step.indexOf(stepOf(130))], 1);
        assert.deepEqual(await firedIn(trial, { baseline: logged(stepOf) }), []);
        assert.equal((await trial.check({ baseline: withSpike })).ok, false);
      });

    test("a test loss at step 0 is no spike, but fails the check if it is NaN", async (t) => {
      for (const [value, fired] of [
        [3, []],
        [NaN, [["FirstNonFinite", 0]]],
      ]) {
        const folder = logged(COUNTS["a last point at step 0"], (at) => (at < 239 ? falling(at) : value));
        assert.deepEqual(await firedIn(await open(t, folder)), fired);
      }
    });

    test("equal points are all kept, and so is a second kind under one tag", async (t) => {
      const records = [
        loop(["lr"], [0, 0, 0], 1),
        summary("lr", 0, buckets([[0, 1, 4]])),
        loop(["lr"], [1], 1),
      ];
      const trial = await open(t, writeLog({ [FIRST]: records }));
      assert.deepEqual(await pointsOf(trial, "lr"), marked([0, 0, 0, 1], 1));
      assert.deepEqual([...(await trial.histograms("lr (histogram)")).count], [4]);
    });

    test("histograms, images and text at a repeated step", async (t) => {
      const records = [3, 3, -1].flatMap((step, at) => [
        summary("w", step, buckets([[0, 1, at + 1]])),
        summary("picture", step, sized(4, sized(4, Buffer.of(at)))),
        summary("notes", step, tensor(7, [], sized(8, `note ${at}`), "text")),
      ]);
      const trial = await open(t, writeLog({ [FIRST]: records }));
      const { step, count } = await trial.histograms("w");
      assert.deepEqual([...step, ...count], [3, 3, -1, 1, 2, 3]);
      assert.deepEqual([...(await trial.histograms("w", { rows: [1, 9] })).count], [2, 3]);
      for (const [at, [step, repeat]] of [
        [3, 0],
        [3, undefined],
        [-1, 0],
      ].entries()) {
        assert.deepEqual([...(await trial.images("picture", step, { repeat }))[0].data], [at]);
        assert.deepEqual((await trial.value("notes", step, { repeat })).data, [`note ${at}`]);
      }
    });

    test("overfitting is found with no step at all", async (t) => {
      const records = range(0, 12).flatMap((epoch) => [
        ...range(0, 20).map((at) => scalar("train/loss", 0, falling(20 * epoch + at), now())),
        scalar("val/loss", 0, 0.8 + 0.02 * (epoch - 4) ** 2, now()),
      ]);
      assert.deepEqual(await firedIn(await open(t, writeLog({ [FIRST]: records }))), [["Overfit", 0]]);
    });
  });

  describe(`a second file, in ${reader}`, () => {
    const NO_RESTARTS = {
      "one point at step 0": ["loss", [0]],
      "one point at step 0 with Keras's name, outside train/": ["epoch_loss", [0]],
      "one point at the best step": ["loss", [4]],
      "points with no step": ["loss", [0, 0, 0]],
      "an evaluation of each checkpoint": ["val/loss", [2, 4, 6]],
      "a metric of each checkpoint": ["accuracy", [2, 4, 6]],
    };
    for (const [what, [tag, steps]] of Object.entries(NO_RESTARTS))
      test(`${what} is no restart`, async (t) => {
        const first = loop(["loss", "epoch_loss", "val/loss", "accuracy"], range(0, 10));
        const trial = await open(t, writeLog({ [FIRST]: first, [SECOND]: loop([tag], steps, 1) }));
        assert.deepEqual(await pointsOf(trial, tag), [...marked(range(0, 10)), ...marked(steps, 1)]);
        assert.deepEqual([await attemptsOf(trial), (await trial.info()).replaced], [1, undefined]);
      });

    test("a job that resumes keeps its past, though it logs a point at step 0 or counts within the epoch", async (t) => {
      for (const [first, second] of [
        [range(0, 10), [0, 10, 11, 12]],
        [
          [0, 1, 2, 0, 1, 2],
          [0, 1, 2],
        ],
      ]) {
        const folder = writeLog({ [FIRST]: loop(["loss"], first), [SECOND]: loop(["loss"], second, 1) });
        assert.deepEqual(await pointsOf(await open(t, folder), "loss"), [
          ...marked(first),
          ...marked(second, 1),
        ]);
      }
    });

    test("ranks that write at once are merged, before and after a restart, with markers or none", async (t) => {
      for (const hasMarkers of [false, true]) {
        const ranks = (steps, marks) => {
          const files = marks.map(() => [header(now()), ...(hasMarkers ? [restartAt(steps[0], now())] : [])]);
          for (const step of steps)
            marks.forEach((mark, rank) => files[rank].push(...loop(["loss"], [step], mark)));
          return files;
        };
        const [a, b] = ranks(range(0, 6), [0, 1]);
        const [c, d] = ranks(range(3, 5), [2, 3]);
        const folder = writeLog({ [FIRST]: a, [SECOND]: b, [THIRD]: c, [FOURTH]: d });
        const valuesAt = async (attempt) =>
          [...(await (await open(t, folder, { attempt })).series("loss")).value].join("");
        assert.deepEqual(
          [await valuesAt(0), await valuesAt(1), await valuesAt()],
          ["010101010101", "0101012323", "0101012323"],
        );
      }
    });

    test("a marker spares what an evaluator logs after it", async (t) => {
      const [first, early] = [loop(["loss"], range(0, 10)), loop(["accuracy"], [4, 8])];
      const second = [restartAt(5, now()), loop(["loss"], range(5, 10), 1)];
      const evaluator = [early, loop(["accuracy"], [8], 1)];
      const trial = await open(t, writeLog({ [FIRST]: first, [SECOND]: evaluator, [THIRD]: second }));
      assert.deepEqual(await pointsOf(trial, "accuracy"), [...marked([4]), ...marked([8], 1)]);
    });

    test("a writer that was opened while another still wrote is no restart", async (t) => {
      const opened = header(now());
      const folder = writeLog({
        [FIRST]: loop(["loss"], [0, 1]),
        [SECOND]: [opened, loop(["loss"], [0, 1], NaN)],
      });
      const trial = await open(t, folder);
      assert.deepEqual([...(await trial.series("loss")).value], [0, 0, NaN, NaN]);
      assert.deepEqual(await firedIn(trial), [["FirstNonFinite", 0]]);
    });

    test("a restart takes the abandoned epochs' validation with it, and no more", async (t) => {
      const epochs = range(0, 5).map((epoch) => [
        ...loop(["loss"], range(10 * epoch, 10 * epoch + 10)),
        ...loop(["val/loss", "own_count"], [epoch]),
      ]);
      const resumed = [loop(["loss"], range(30, 35), 1), loop(["own_count"], [0, 1], 1)];
      const folder = writeLog({ [FIRST]: epochs.flat(), [SECOND]: resumed });
      const trial = await open(t, folder);
      assert.deepEqual(await pointsOf(trial, "loss"), [...marked(range(0, 30)), ...marked(range(30, 35), 1)]);
      assert.deepEqual(await pointsOf(trial, "val/loss"), marked([0, 1, 2]));
      assert.deepEqual(await pointsOf(trial, "own_count"), [...marked([0, 1, 2]), ...marked([0, 1], 1)]);
      const before = await open(t, folder, { attempt: 0 });
      assert.deepEqual(await pointsOf(before, "loss"), marked(range(0, 50)));
      assert.deepEqual(await pointsOf(before, "val/loss"), marked(range(0, 5)));
    });

    /** Each job is the epochs that it runs, and counts its batches from 0. */
    for (const [what, jobs, kept] of [
      ["a resume with the batch counter reset", [range(0, 5), range(5, 8)], "00000111"],
      ["such a resume from an earlier epoch", [range(0, 5), range(3, 7)], "0001111"],
      ["a writer for each epoch", [[0], [1], [2]], "012"],
      ["a shorter run from the start", [range(0, 5), range(0, 2)], "11"],
    ])
      test(`after ${what}, each epoch has its latest metrics`, async (t) => {
        const files = jobs.map((epochs, job) =>
          epochs.flatMap((epoch, at) => [
            ...loop(["loss"], range(10 * at, 10 * at + 10), job),
            ...loop(["val_loss", "train_acc", "train_loss"], [epoch], job),
          ]),
        );
        const folder = writeLog({ [FIRST]: files[0] });
        const followed = await open(t, folder);
        for (const job of range(1, files.length))
          for (const record of files[job]) {
            writeLog({ [eventFile(job)]: [record] }, folder);
            await followed.refresh();
          }
        const expected = [...kept].map((job, epoch) => [epoch, Number(job)]);
        for (const trial of [followed, await open(t, folder)])
          for (const tag of ["val_loss", "train_acc", "train_loss"])
            assert.deepEqual(await pointsOf(trial, tag), expected, tag);
      });

    test("batches under their epoch carry on in the last epoch, and restart from an earlier one", async (t) => {
      const first = [0, 0, 0, 1, 1, 1, 2];
      for (const [second, kept] of [
        [[2, 2, 3, 3, 3, 4], first],
        [
          [1, 1, 1, 2, 2],
          [0, 0, 0],
        ],
      ]) {
        const tags = ["loss", "lr"];
        const trial = await open(
          t,
          writeLog({ [FIRST]: loop(tags, first), [SECOND]: loop(tags, second, 1) }),
        );
        for (const tag of tags)
          assert.deepEqual(await pointsOf(trial, tag), [...marked(kept), ...marked(second, 1)]);
      }
    });

    /** In Keras's order, with headers whose times are rounded down. */
    function fit(name, epochs, mark, validates = true) {
      const start = header(Math.floor(now()));
      const [train, validation] = [[start], [start]];
      for (const epoch of epochs) {
        if (validates) validation.push(...loop(["evaluation_loss_vs_iterations"], [7 * epoch + 7], mark));
        train.push(...loop(["epoch_loss"], [epoch], mark));
        if (validates) validation.push(...loop(["epoch_loss"], [epoch], mark));
      }
      return { [`train/${name}`]: train, ...(validates && { [`validation/${name}`]: validation }) };
    }

    for (const [epochs, validates] of [
      [[0, 1], true],
      [[0], true],
      [[3], true],
      [[0, 1], false],
      [[3], false],
    ])
      test(`a Keras refit of epochs ${epochs}, ${validates ? "with" : "without"} validation, keeps none of the old from there on`, async (t) => {
        const folder = writeLog(fit(FIRST, range(0, 6), 0));
        const followed = await open(t, folder);
        for (const [path, records] of Object.entries(fit(SECOND, epochs, 1, validates)).reverse())
          for (const record of records) {
            writeLog({ [path]: [record] }, folder);
            await followed.refresh();
          }
        const expected = [...marked(range(0, epochs[0])), ...marked(validates ? epochs : [], 1)];
        for (const trial of [followed, await open(t, folder)]) {
          assert.deepEqual(
            [await pointsOf(trial, "epoch_loss", { mode: "EVAL" }), await attemptsOf(trial)],
            [expected, 2],
          );
          assert.deepEqual(
            await pointsOf(trial, "evaluation_loss_vs_iterations").catch(() => []),
            expected.map(([epoch, mark]) => [7 * epoch + 7, mark]),
          );
        }
        const before = await open(t, folder, { attempt: 0 });
        assert.deepEqual(await pointsOf(before, "epoch_loss", { mode: "EVAL" }), marked(range(0, 6)));
        assert.equal((await pointsOf(before, "evaluation_loss_vs_iterations")).length, 6);
      });

    test("in random logs, some attempt has each point, and following gives what opening does", async (t) => {
      let state = 1;
      const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
      const TAGS = ["loss", "val/loss", "lr"];
      const contentOf = async (trial) =>
        Promise.all((await trial.tensorNames()).toSorted().map((name) => pointsOf(trial, name)));
      for (let round = 0; round < 25; round++) {
        const folders = round % 2 ? [""] : ["train/", "validation/"];
        const folder = writeLog({ [folders[0] + FIRST]: loop(["loss"], [0]) });
        const followed = await open(t, folder);
        let [file, step, count] = [0, 0, 1];
        while (count < 60) {
          if (below(12) === 0) file++;
          step = below(8) === 0 ? below(12) - 2 : step + below(2);
          const path = folders[below(folders.length)] + eventFile(Math.max(0, file - (below(15) === 0)));
          const record =
            below(25) === 0 ? restartAt(step, now()) : scalar(TAGS[below(3)], step, count++, now());
          writeLog({ [path]: [record] }, folder);
          if (below(3) === 0) await followed.refresh();
        }
        await followed.refresh();
        const opened = await open(t, folder);
        assert.deepEqual(
          [await contentOf(followed), await followed.info()],
          [await contentOf(opened), await opened.info()],
          `round ${round}`,
        );
        const seen = new Set();
        for (const attempt of range(0, await attemptsOf(opened))) {
          const trial = await open(t, folder, { attempt });
          for (const [, value] of (await contentOf(trial)).flat()) seen.add(value);
          await trial.close();
        }
        assert.equal(seen.size, count, `round ${round}`);
        assert.equal((await contentOf(opened)).flat().length + ((await opened.info()).replaced ?? 0), count);
      }
    });
  });
}

describe("the commands", () => {
  const steps = [-1, -1, 0, 1, 0, 1];
  const folder = writeLog({
    [FIRST]: steps.map((step, at) => [
      scalar("loss", step, at, now()),
      summary("w", step, buckets([[0, 1, at + 1]]), now()),
    ]),
  });
  const exported = (...options) =>
    output("export", folder, "-o", "-", "--format", "jsonl", "--regex", "loss", ...options)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .map(({ step, value }) => [step, value]);
  const written = steps.map((step, at) => [step, at]);

  test("a table and a log have every point, in order", async (t) => {
    assert.deepEqual(
      [exported(), exported("--steps", "-1:0")],
      [written, written.filter(([step]) => step < 1)],
    );
    const copy = join(newFolder(), "copy");
    output("export", folder, "-o", copy, "--format", "tensorboard");
    const trial = await openInWasm(t, copy);
    const { step, count } = await trial.histograms("w");
    assert.deepEqual([await pointsOf(trial, "loss"), [...step], [...count]], [written, steps, range(1, 7)]);
  });

  test("value takes a step below 0, and a repeat", () => {
    const valueOf = (...options) => json("value", folder, "loss", "--step", "-1", ...options).data;
    assert.deepEqual([valueOf(), valueOf("--repeat", "0")], [[1], [0]]);
  });

  test("export says what a restart replaced, and how to get it", () => {
    const resumed = writeLog({ [FIRST]: loop(["loss"], range(0, 10)), [SECOND]: loop(["loss"], [4, 5]) });
    assert.match(
      run("export", resumed, "-o", "-").stderr,
      /leaves out 6 points that a restart replaced.*--attempt 0\./,
    );
    assert.equal(output("export", resumed, "-o", "-", "--attempt", "0").trim().split("\n").length, 11);
  });
});
