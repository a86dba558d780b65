// What a TensorBoard log holds. log-changes.test.js has restarts, damage and files that change.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { findRuns } from "trialscope";
import { run } from "../support/cli.js";
import { newFolder, unpack } from "../support/files.js";
import {
  buckets,
  double,
  eventFile,
  expectedOfLog,
  float,
  LOG_CORPUS,
  pointsOf,
  range,
  scalar,
  scalars,
  sized,
  summary,
  tensor,
  unpackLog,
  whole,
  writeLog,
} from "../support/logs.js";
import { memorySource } from "../support/memory-source.js";
import { openInWasm, READERS } from "../support/readers.js";

const numbers = (points) =>
  points.map(([step, value]) => [step, { inf: Infinity, "-inf": -Infinity, nan: NaN }[value] ?? value]);
const rowsOf = ({ step, binStart, lower, upper, count }) =>
  Array.from(step, (_, row) =>
    range(binStart[row], binStart[row + 1]).map((at) => [lower[at], upper[at], count[at]]),
  );
const totalOf = (bins) => bins.reduce((sum, bin) => sum + bin[2], 0);
const logOf = (...records) => writeLog({ [eventFile()]: records });

async function assertFolder(trial, { scalars, histograms = {}, other = {} }, options) {
  for (const [tag, { points }] of Object.entries(scalars))
    assert.deepEqual(await pointsOf(trial, tag, options), numbers(points), tag);
  for (const [tag, totals] of Object.entries(histograms)) {
    const found = await trial.histograms(tag, options);
    assert.deepEqual(
      rowsOf(found).map((bins, row) => [found.step[row], totalOf(bins)]),
      totals,
      tag,
    );
  }
  const shown = Object.keys(other).filter((tag) => ["text", "images"].includes(other[tag]));
  assert.deepEqual(
    (await trial.tensorNames(options)).toSorted(),
    [...Object.keys(scalars), ...Object.keys(histograms), ...shown].toSorted(),
  );
  const { notShown, problems, format } = await trial.info();
  assert.deepEqual([format, problems], ["tensorboard", []]);
  for (const [tag, kind] of Object.entries(other))
    if (!shown.includes(tag) && kind !== "hparams")
      assert.ok(
        notShown.some((each) => each.kind === kind && each.names.includes(tag)),
        tag,
      );
}

/** By log and tensor: the subfolder and the tag that TensorBoard shows it under. */
const FOLDED = {
  pytorch: {
    "norms/fc1": ["norms_fc1", "norms"],
    "norms/fc2": ["norms_fc2", "norms"],
    "hparam/accuracy": ["hparams", "hparam/accuracy"],
  },
};

test("the corpus of logs is there", () => assert.ok(LOG_CORPUS.includes("keras")));

for (const [reader, open] of Object.entries(READERS)) {
  describe(reader, () => {
    for (const name of LOG_CORPUS) {
      test(`${name} reads as it does in TensorBoard`, async (t) => {
        const root = unpackLog(name);
        const { runs } = expectedOfLog(name);
        for (const [folder, expected] of Object.entries(runs)) {
          const trial = await open(t, join(root, folder));
          const parts = Object.entries(folder === "." ? (FOLDED[name] ?? {}) : {});
          const folded = parts.map(([tensor, [part, tag]]) => [tensor, runs[part].scalars[tag]]);
          await assertFolder(trial, {
            ...expected,
            scalars: { ...expected.scalars, ...Object.fromEntries(folded) },
          });
          assert.equal((await trial.verify()).ok, true);
          await trial.check();
        }
      });
    }

    test("Keras's train and validation folders are the modes of one run", async (t) => {
      const trial = await open(t, unpackLog("keras"));
      const { train, validation } = expectedOfLog("keras").runs;
      assert.deepEqual((await trial.info()).modes, ["TRAIN", "EVAL"]);
      await assertFolder(trial, train, { mode: "TRAIN" });
      await assertFolder(trial, validation, { mode: "EVAL" });
      const lossAt = async (mode) => (await trial.value("epoch_loss", 2, { mode })).data[0];
      const [trained, validated] = [train, validation].map((each) => each.scalars.epoch_loss.points[2][1]);
      assert.deepEqual(
        [await lossAt("TRAIN"), await lossAt("EVAL"), await lossAt()],
        [trained, validated, trained],
      );
      const { step, mode } = await trial.timeline();
      assert.deepEqual(
        [[...step.slice(0, 3)], mode.slice(0, 3)],
        [
          [0, 0, 1],
          ["TRAIN", "EVAL", "TRAIN"],
        ],
      );
      const traced = (await trial.trace(3)).tensors.map(({ name }) => name);
      assert.ok(traced.includes("epoch_learning_rate") && traced.includes("evaluation_loss_vs_iterations"));
    });

    test("PyTorch's text, image, hyperparameters and non-finite losses", async (t) => {
      const root = unpackLog("pytorch");
      const trial = await open(t, root);
      const kinds = Object.fromEntries((await trial.tensors()).map(({ name, kind }) => [name, kind]));
      assert.deepEqual(
        [kinds.sample, kinds["notes/text_summary"], kinds["fc1.weight"], kinds.lr],
        ["image", "text", "weight", "learning_rate"],
      );
      const [step] = await trial.storedSteps("sample");
      const [image] = await trial.images("sample", step);
      assert.deepEqual([image.type, image.width], ["image/png", Buffer.from(image.data).readUInt32BE(16)]);
      await assert.rejects(trial.value("sample", step), /Ask for its images/);
      await assert.rejects(trial.images("lr", 0), /is not an image/);
      await assert.rejects(trial.value("fc1.weight", 0), /only statistics were saved/);
      assert.deepEqual(await trial.tensorNames({ mode: "EVAL" }), ["Loss/test"]);
      const { findings } = (await trial.check({ rules: ["FirstNonFinite"] })).results[0];
      assert.deepEqual(
        findings.map((each) => [each.tensor, each.step, each.mode]),
        [40, 43].map((step) => ["Loss/train", step, "TRAIN"]),
      );
      const { step: steps, firstNonFinite } = await trial.timeline();
      assert.deepEqual([...steps.filter((_, row) => firstNonFinite[row])], [40, 41, 43]);
      const chosen = await (await open(t, join(root, "hparams"))).hyperparameters();
      assert.deepEqual(chosen, { lr: 0.001, optimizer: "sgd", nesterov: 1 });
      assert.deepEqual(await trial.hyperparameters(), chosen);
    });

    test("typed lists, which repeat their last value, and metadata that comes only once", async (t) => {
      const trial = await open(
        t,
        logOf(
          summary("floats", 0, tensor(1, [2, 3], sized(5, Float32Array.of(1, 2)))),
          summary("unpacked", 0, tensor(2, [3], Buffer.concat([double(6, 1), double(6, 2)]))),
          summary("integers", 0, tensor(9, [3], Buffer.concat([whole(10, -5), whole(10, 2n ** 60n)]))),
          summary("halves", 0, tensor(19, [2], whole(13, 0x3c00))),
          summary("zeros", 0, tensor(3, [2], Buffer.alloc(0))),
          summary("words", 0, tensor(7, [2], sized(8, "é"), "text")),
          summary("count", 0, tensor(3, [], whole(7, 7), "scalars")),
          summary("count", 1, tensor(3, [], whole(7, 8))),
        ),
      );
      const data = async (name, options) => [
        ...(await trial.value(name, 0, { widen: true, ...options })).data,
      ];
      assert.deepEqual(await data("floats"), [1, 2, 2, 2, 2, 2]);
      assert.deepEqual(await data("floats", { slice: [null, [0, 1]] }), [1, 2]);
      assert.deepEqual(await data("unpacked"), [1, 2, 2]);
      assert.deepEqual(await data("integers"), [-5n, 2n ** 60n, 2n ** 60n]);
      assert.deepEqual(
        [await data("halves"), await data("zeros"), await data("words")],
        [
          [1, 1],
          [0, 0],
          ["é", "é"],
        ],
      );
      assert.deepEqual(await pointsOf(trial, "count"), [
        [0, 7],
        [1, 8],
      ]);
      assert.deepEqual(
        [(await trial.series("floats")).max[0], totalOf(rowsOf(await trial.histograms("floats"))[0])],
        [2, 6],
      );
    });

    test("a histogram keeps its own buckets, and merged steps keep their total", async (t) => {
      const rows = [
        [
          [0, 1, 3],
          [1, 2, 0],
          [2, 3, 5],
        ],
        [
          [-1, 0.5, 7],
          [0.5, 2, 1],
        ],
        [[4, 4, 9]],
      ];
      const trial = await open(t, logOf(rows.map((each, step) => summary("w", step, buckets(each)))));
      assert.deepEqual(
        rowsOf(await trial.histograms("w")),
        rows.map((each) => each.filter((bin) => bin[2] > 0)),
      );
      const [merged] = rowsOf(await trial.histograms("w", { maxRows: 1 }));
      assert.deepEqual([totalOf(merged), merged[0][0], merged.at(-1)[1]], [25, -1, 4]);
      assert.ok(merged.every((bin, at) => at === 0 || merged[at - 1][1] <= bin[0]));
      const { count, min, max, mean, value } = await trial.series("w");
      assert.deepEqual(
        [[...count], [...min], [...max], mean[0], value],
        [[8, 8, 9], [0, -1, 4], [3, 2, 4], NaN, undefined],
      );
    });

    test("what cannot be shown is named, and a bad value costs only itself", async (t) => {
      const trial = await open(
        t,
        logOf(
          scalar("far", 2n ** 63n - 1n, 1),
          summary("sound", 0, sized(6, "RIFF")),
          summary("huge", 0, tensor(1, [2 ** 40], float(5, 1))),
          scalar(Buffer.from("bad\xff\0tag", "latin1"), 2 ** 40, 1),
        ),
      );
      const { notShown, problems } = await trial.info();
      assert.deepEqual(
        notShown.map(({ names }) => names),
        [["far"], ["sound"]],
      );
      assert.match(
        problems.map(({ cause }) => cause).join(),
        /^the record at byte \d+ does not hold the 1099511627776 float32/,
      );
      assert.deepEqual(await pointsOf(trial, "bad??tag"), [[2 ** 40, 1]]);
    });
  });
}

test("scalars are read from memory, and an image by its own bytes alone", async (t) => {
  const picture = (step) => summary("picture", step, sized(4, sized(4, Buffer.alloc(300_000, step))));
  const source = memorySource(
    logOf(
      range(0, 10)
        .map((step) => [picture(step), scalar("loss", step, 1)])
        .flat(),
    ),
  );
  const trial = await openInWasm(t, source);
  source.bytesRead = 0;
  assert.equal((await trial.series("loss")).step.length, 10);
  await trial.check();
  assert.equal(source.bytesRead, 0);
  assert.deepEqual((await trial.images("picture", 7))[0].data, new Uint8Array(300_000).fill(7));
  assert.ok(source.bytesRead < 301_000);
});

test("findRuns finds logs beside trials, and joins the folders of modes", async () => {
  const one = [scalar("loss", 0, 1)];
  const root = writeLog(
    Object.fromEntries(
      [
        "a",
        "b/train",
        "b/validation",
        "b/test",
        "b",
        "c/eval",
        "c/estimator",
        "c/estimator/eval",
        "d/TRAIN",
        "d/train/inner",
      ].map((path) => [`${path}/${eventFile()}`, one]),
    ),
  );
  writeLog(
    { [`e/.${eventFile()}.Xa3f`]: one, [`e/${eventFile()}.tmp`]: one, [`e/._${eventFile()}`]: one },
    root,
  );
  writeLog({ [eventFile()]: one }, unpack("dtypes", root));
  const runs = await findRuns(root);
  const found = [];
  for (const { path, format, open } of runs) {
    const trial = await open();
    assert.equal((await trial.info()).format, format);
    found.push([path, format, format === "smdebug" ? null : (await trial.timeline()).mode.join()]);
    await trial.close();
  }
  assert.deepEqual(found, [
    ["a", "tensorboard", "GLOBAL"],
    ["b", "tensorboard", "TRAIN,EVAL,GLOBAL"],
    ["c/estimator", "tensorboard", "TRAIN,EVAL"],
    ["c/eval", "tensorboard", "GLOBAL"],
    ["d", "tensorboard", "TRAIN"],
    ["d/train/inner", "tensorboard", "GLOBAL"],
    ["dtypes", "smdebug", null],
  ]);
});

test("a folder of logs names its runs, and `index` leaves a log alone", async (t) => {
  const root = newFolder();
  const folder = unpackLog("keras", root);
  await assert.rejects(openInWasm(t, root), /one level above a trial or a log.*: keras\./);
  const { status, stderr } = run("index", folder);
  assert.deepEqual([status, readdirSync(folder)], [2, ["train", "validation"]]);
  assert.match(stderr, /Only a trial takes a digest/);
});

describe("checks", () => {
  const fired = async (t, folder) =>
    (await (await openInWasm(t, folder)).check()).results.flatMap(({ rule, findings }) =>
      findings.map(({ tensor, step }) => [rule, tensor, step]),
    );
  /** Each epoch is 50 batches, and then an evaluation that is logged by the epoch. */
  const byEpoch = (training, validation) =>
    logOf(
      range(0, 12).flatMap((epoch) => [
        ...scalars("Loss/train", range(50 * epoch, 50 * epoch + 50), training),
        scalar("Loss/val", epoch, validation(epoch), 1.7e9 + 50 * epoch + 49.5),
      ]),
    );
  const falling = (step) => 2 * 0.99 ** step + 0.01 * Math.sin(step);

  test("the first NaN is the first in time, though an epoch's number is lower", async (t) => {
    const folder = byEpoch(
      (step) => (step < 320 ? falling(step) : NaN),
      (epoch) => (epoch < 6 ? falling(50 * epoch) : NaN),
    );
    assert.deepEqual(await fired(t, folder), [["FirstNonFinite", "Loss/train", 320]]);
  });

  test("a NaN point that the run got over does not hide one that lasts, nor stop the other rules", async (t) => {
    const withSpike = (step) => (step >= 250 && step < 253 ? 50 : falling(step));
    const folder = byEpoch(
      (step) => (step === 20 || step === 318 || step >= 320 ? NaN : withSpike(step)),
      (epoch) => (epoch >= 2 ? NaN : 1),
    );
    const { results } = await (await openInWasm(t, folder)).check();
    assert.deepEqual(
      results[0].findings.map(({ tensor, step, recovered }) => [tensor, step, recovered]),
      [
        ["Loss/train", 320, false],
        ["Loss/train", 20, true],
        ["Loss/val", 2, false],
        ["Loss/train", 318, true],
      ],
    );
    assert.equal(results.find(({ rule }) => rule === "LossSpike").outcome, "fired");
  });

  test("tags that go wrong together are one event, and hundreds do not crowd out the fatal one", async (t) => {
    const lossAt = (step) => (step % 3 === 1 || step >= 900 ? NaN : 1);
    const folder = logOf(
      range(0, 910).flatMap((step) => ["loss", "box_loss"].map((tag) => scalar(tag, step, lossAt(step)))),
    );
    const [{ findings, notes }] = (await (await openInWasm(t, folder)).check()).results;
    assert.deepEqual(
      findings.map(({ step }) => step),
      [900, ...range(0, 20).map((at) => 3 * at + 1)],
    );
    assert.match(notes[0], /more separate events/);
  });

  test("overfitting is found across the two axes, and a sound run is quiet", async (t) => {
    const [found, ...rest] = await fired(
      t,
      byEpoch(falling, (epoch) => 0.8 + 0.02 * (epoch - 4) ** 2),
    );
    assert.deepEqual([found.slice(0, 2), rest], [["Overfit", "Loss/val"], []]);
    assert.deepEqual(
      await fired(
        t,
        byEpoch(falling, (epoch) => falling(50 * epoch + 50) + 0.1),
      ),
      [],
    );
  });

  test("a gradient norm that overflows and recovers is a loss scaler's doing", async (t) => {
    const norms = (isBad) =>
      logOf(scalars("grad_norm", range(0, 40), (step) => (isBad(step) ? Infinity : 1)));
    assert.deepEqual(
      await fired(
        t,
        norms((step) => step === 3 || step === 39),
      ),
      [],
    );
    assert.deepEqual(
      await fired(
        t,
        norms((step) => step === 3 || step >= 30),
      ),
      [["FirstNonFinite", "grad_norm", 30]],
    );
  });

  test("a fault by the epoch does not hide what the batches did before it", async (t) => {
    const rising = (step) => (step < 200 ? falling(step) : step / 10);
    const found = await fired(
      t,
      byEpoch(rising, (epoch) => (epoch < 11 ? 1 : NaN)),
    );
    assert.deepEqual(
      found.slice(0, 2).map(([rule, name]) => [rule, name]),
      [
        ["FirstNonFinite", "Loss/val"],
        ["Divergence", "Loss/train"],
      ],
    );
  });

  test("a metric that turns to NaN for good is a warning, and one that is missing at times is none", async (t) => {
    const report = async (valueAt) =>
      (await openInWasm(t, logOf(scalars("psnr", range(0, 20), valueAt)))).check();
    const { ok, results } = await report((step) => (step < 10 ? 1 : NaN));
    assert.deepEqual([ok, results[0].level, results[0].findings[0].step], [true, "warning", 10]);
    for (const valueAt of [() => NaN, (step) => (step % 3 === 1 ? NaN : 1)])
      assert.equal((await report(valueAt)).results[0].outcome, "passed");
  });

  test("spikes are found in each of several losses and in Keras's batches, but not in a game", async (t) => {
    const spiking = (step) => (step >= 150 && step < 153 ? 50 : falling(step));
    const beside = (name, other) =>
      fired(t, logOf(scalars(other, range(0, 200), falling), scalars(name, range(0, 200), spiking)));
    assert.deepEqual(await beside("train/box_loss", "train/cls_loss"), [
      ["LossSpike", "train/box_loss", 150],
    ]);
    assert.deepEqual(await beside("batch_loss", "epoch_loss"), [["LossSpike", "batch_loss", 150]]);
    assert.deepEqual(
      [await beside("loss_G", "loss_D"), await beside("train/loss", "rollout/ep_rew_mean")],
      [[], []],
    );
  });

  test("a last evaluation of the best checkpoint does not hide overfitting", async (t) => {
    const folder = writeLog({
      [eventFile(0)]: [
        scalars("train/loss", range(1, 601), falling),
        scalars(
          "eval/loss",
          range(1, 13).map((at) => 50 * at),
          (step) => 0.8 + 0.02 * (step / 50 - 4) ** 2,
        ),
      ],
      [eventFile(1)]: [scalar("eval/loss", 600, 0.8, 1.8e9)],
    });
    assert.deepEqual(
      (await fired(t, folder)).map(([rule]) => rule),
      ["Overfit"],
    );
  });

  test("a NaN that a restart replaced is told of, and fails no check", async (t) => {
    const folder = writeLog({
      [eventFile(0)]: scalars("loss", range(0, 9), (step) => (step > 4 ? NaN : 1)),
      [eventFile(1)]: scalars("loss", range(3, 9), () => 1, 100),
    });
    const trial = await openInWasm(t, folder);
    const report = await trial.check({ rules: ["FirstNonFinite", "RecordingHealth"] });
    assert.ok(report.ok);
    assert.match(await trial.formatReport(report), /loss was not finite at step 5 of attempt 0/);
  });
});

test("a tag's words give its mode", async (t) => {
  const modes = {
    TRAIN: ["Loss/train", "train/q_val"],
    EVAL: ["eval/loss", "train/val_loss", "val_acc"],
    GLOBAL: ["std_dev"],
  };
  const trial = await openInWasm(
    t,
    logOf(Object.values(modes).flatMap((tags) => tags.map((tag) => scalar(tag, 0, 1)))),
  );
  for (const mode of ["TRAIN", "EVAL"]) assert.deepEqual(await trial.tensorNames({ mode }), modes[mode]);
});
