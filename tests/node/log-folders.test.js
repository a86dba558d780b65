// Which folders make one run of a TensorBoard log. tests/integration/logs/ has those of the real writers.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { findRuns } from "trialscope";
import { run } from "../support/cli.js";
import {
  double,
  event,
  eventFile,
  header,
  pointsOf,
  range,
  scalar,
  scalars,
  sized,
  summary,
  writeLog,
} from "../support/logs.js";
import { openInWasm, READERS } from "../support/readers.js";

const hparams = (name, content) =>
  summary(`_hparams_/${name}`, 0, sized(9, sized(1, sized(1, "hparams"), sized(2, content))));
const experiment = hparams("experiment", sized(2, ""));
const session = (lr, name = "lr") =>
  hparams("session_start_info", sized(3, sized(1, sized(1, name), sized(2, double(2, lr)))));
/** As add_hparams writes them, after the training. */
const results = (lr, metrics = { accuracy: 0.9 }, time = 1.8e9) => [
  experiment,
  session(lr),
  hparams("session_end_info", sized(4, "")),
  ...Object.entries(metrics).map(([tag, value]) => scalar(tag, 0, value, time)),
];
const falling = (step) => 1 / (1 + step);
const line = (tag, valueAt = falling) => scalars(tag, range(0, 40), valueAt);
const training = [...line("loss"), ...line("accuracy")];

/** Each folder's file begins with a header. */
const logs = (folders, root) =>
  writeLog(
    Object.fromEntries(
      Object.entries(folders).map(([path, records]) => [
        join(path, eventFile()),
        [header(1.6e9), ...records],
      ]),
    ),
    root,
  );

async function tensorsByRun(root) {
  const found = {};
  for (const { path, open } of await findRuns(root)) {
    const trial = await open();
    found[path] = (await trial.tensorNames()).toSorted();
    await trial.close();
  }
  return found;
}

const BOTH = ["accuracy", "loss"];
const LAYOUTS = {
  "lines of either writer, and results at any depth": [
    {
      a: [],
      "a/x_y_k/1": line("x/y"),
      "a/loss/train": line("loss"),
      "a/loss/train/raw": line("loss/train"),
      "a/é (s)/val": line("é__s_"),
      "a/runs/a": results(1),
    },
    { a: ["accuracy", "loss/train", "loss/train/raw", "x/y/k/1", "é__s_/val"] },
  ],
  "real runs under a log, whatever their names": [
    { "": training, loss_focal: training, other: line("loss"), 1712.5: [session(1), ...training] },
    { "": BOTH, 1712.5: BOTH, loss_focal: BOTH, other: ["loss"] },
  ],
  "runs that look like lines, with no writer above": [
    { loss_a: line("loss"), loss_b: line("loss") },
    { loss_a: ["loss"], loss_b: ["loss"] },
  ],
  "a sweep's description, with a run that has recorded nothing": [
    { "": [experiment], "run-0": [session(1), scalar("accuracy", 1, 1)], "run-1": [] },
    { "run-0": ["accuracy"], "run-1": [] },
  ],
  "results go to the nearest writer": [
    { "": [], a: [], "a/1.5": results(1), b: [], "b/1.5": results(1) },
    { a: ["accuracy"], b: ["accuracy"] },
  ],
  "many results of one writer": [
    {
      differ: training,
      "differ/1": results(1),
      "differ/2": results(2),
      epochs: line("loss"),
      "epochs/1": results(1),
      "epochs/2": results(1),
      seeds: [],
      "seeds/1": results(1),
      "seeds/2": results(1),
    },
    {
      differ: BOTH,
      "differ/1": ["accuracy"],
      "differ/2": ["accuracy"],
      epochs: BOTH,
      "seeds/1": ["accuracy"],
      "seeds/2": ["accuracy"],
    },
  ],
  "results that add to one another": [
    { a: line("loss"), "a/1": results(1), "a/2": results(2).with(1, session(2, "batch")) },
    { a: BOTH },
  ],
  "a second evaluation keeps its folder's name": [
    {
      "a/train": line("loss"),
      "a/val": line("loss"),
      "a/test": [...training, ...line("test_f1")],
      "a/test/top_1": line("top"),
      "b/training": line("loss"),
      "b/validation": line("loss"),
      "c/training": line("loss"),
    },
    {
      a: ["loss", "test/accuracy", "test/loss", "test/top/1", "test_f1"],
      b: ["loss"],
      "c/training": ["loss"],
    },
  ],
  "a writer for each mode, and others beside them": [
    {
      "a/train": line("loss"),
      "a/train/top_1": line("top"),
      "a/val": line("loss"),
      "a/val/top_1": line("top"),
      "a/metrics": [...line("lr"), ...line("loss")],
      "a/baseline": training,
      b: line("loss"),
      "b/val": line("loss"),
    },
    { a: ["loss", "lr", "metrics/loss", "top/1"], "a/baseline": BOTH, b: ["loss"] },
  ],
};

for (const [about, [folders, expected]] of Object.entries(LAYOUTS))
  test(about, async () => assert.deepEqual(await tensorsByRun(logs(folders)), expected));

for (const [reader, open] of Object.entries(READERS))
  describe(reader, () => {
    test("a live run takes up new folders, and names its tensors as a fresh load does", async (t) => {
      const root = logs({ "": [], loss_val: [], 1.5: results(1, { accuracy: 7 }) });
      const trial = await open(t, root);
      const stages = [
        [{ [`loss_val/${eventFile()}`]: line("loss") }, ["accuracy", "loss/val"]],
        [{ [eventFile()]: line("accuracy") }, ["accuracy", "hparam/accuracy", "loss/val"]],
        [
          { [`loss_train/${eventFile()}`]: line("loss") },
          ["accuracy", "hparam/accuracy", "loss/train", "loss/val"],
        ],
        [{ [`2.5/${eventFile()}`]: results(2) }, ["accuracy", "loss/train", "loss/val"]],
      ];
      for (const [files, names] of stages) {
        writeLog(files, root);
        await trial.refresh();
        const fresh = await open(t, root);
        assert.deepEqual((await trial.tensorNames()).toSorted(), names);
        assert.deepEqual(await trial.hyperparameters(), await fresh.hyperparameters());
        for (const name of names) assert.deepEqual(await pointsOf(trial, name), await pointsOf(fresh, name));
      }
    });
  });

test("results and placeholders at step 0 mislead no rule", async (t) => {
  const blown = line("loss", (step) => (step < 30 ? falling(step) : NaN));
  const rising = line("Loss/val", (step) => 0.5 + Math.abs(step - 5) / 20);
  const findings = async (folders) => {
    const { results } = await (await openInWasm(t, logs(folders))).check();
    return results.flatMap(({ rule, findings }) => findings.map((each) => ({ rule, ...each })));
  };
  const plain = await findings({ "": blown });
  assert.deepEqual([plain[0].rule, plain[0].step], ["FirstNonFinite", 30]);
  assert.deepEqual(await findings({ "": blown, end: results(1, { final_loss: 0.1 }) }), plain);
  assert.deepEqual(await findings({ "": [...blown, ...results(1, { loss: 0.1 })] }), plain);
  assert.deepEqual(await findings({ "": line("loss"), start: results(1, { test_loss: NaN }, 1.65e9) }), []);
  const levelled = line("val_loss", (step) => 0.5 + falling(step));
  for (const placeholder of [0, -1]) {
    const first = ["hp_metric", "val_loss"].map((tag) => scalar(tag, 0, placeholder, 1.65e9));
    assert.deepEqual(await findings({ "": [...first, ...line("loss"), ...levelled] }), []);
  }
  const reserving = results(1, { loss: NaN, val_loss: Infinity }, 1.65e9);
  const later = scalars("val_loss", range(1, 40), falling);
  assert.deepEqual(await findings({ "": [...reserving, ...line("loss"), ...later] }), []);
  const startsBadly = line("loss", (step) => (step === 0 ? Infinity : falling(step)));
  assert.equal((await findings({ "": [session(1), ...startsBadly] }))[0].rule, "FirstNonFinite");
  const validated = { train: line("loss"), val: line("loss", (step) => 0.5 + Math.abs(step - 5) / 20) };
  assert.equal((await findings({ ...validated, test: line("loss") }))[0].rule, "Overfit");
  const [overfit] = await findings({
    "": [...line("train_loss"), ...rising],
    end: results(1, { val_loss: 1 }),
  });
  assert.deepEqual([overfit.rule, overfit.tensor], ["Overfit", "Loss/val"]);
});

test("`check` fails no folder for having no curves, and tells of one that has nothing", () => {
  const root = logs({
    real: training,
    settings: [session(1)],
    graph: [event(0, sized(4, "graph"))],
    embeddings: [],
    nothing: [],
  });
  writeFileSync(join(root, "embeddings/projector_config.pbtxt"), "embeddings {}");
  const { status, stdout } = run("check", root, "--format", "json");
  const fired = JSON.parse(stdout).runs.flatMap(({ run, results }) =>
    results.filter(({ outcome }) => outcome === "fired").map(({ rule, level }) => [run, rule, level]),
  );
  assert.deepEqual([status, fired], [0, [["nothing", "RecordingHealth", "warning"]]]);
});

test("--run still takes a folder that is part of a run, and a search tells of what it skips", async () => {
  const deep = "d/".repeat(13);
  const root = logs({ a: [], "a/loss_val": line("loss"), b: training, [deep]: training });
  const namesOf = (wish) => run("tensors", root, "--run", wish).stdout.match(/^loss\S*/gm);
  assert.deepEqual(["a", "a/loss_val", "_val$"].map(namesOf), [["loss/val"], ["loss"], ["loss"]]);
  const warnings = [run("info", root).stderr];
  await findRuns(root, { onWarning: (message) => warnings.push(message) });
  const tells = (text) => text.includes(`runs may be missing. ${deep} was not searched`);
  assert.deepEqual(warnings.map(tells), [true, true]);
});
