// TensorBoard logs and tfdbg dumps, as the real libraries have just written them, dropped on the page.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openTrial } from "trialscope";
import {
  barriersOn,
  card,
  charted,
  drop,
  press,
  rangeOf,
  settled,
  textOf,
  visit,
} from "../../support/browser.js";
import { json, output } from "../../support/cli.js";
import { built } from "../../support/files.js";
import { pointsOf } from "../../support/logs.js";

async function dropped(t, folder, options) {
  const page = await visit(t, "site/", options);
  await page.getByText("Drop a run here").waitFor();
  await drop(page, [built(`logs/${folder}`)]);
  await page.getByRole("navigation", { name: "Views" }).waitFor();
  return page;
}

/** On a linear scale, a chart's points are the values themselves. */
async function linesOn(page, heading) {
  await page.getByRole("combobox", { name: "Scale" }).selectOption("linear");
  return charted(page, heading);
}

const peakOf = (points) => points.reduce((peak, point) => (point[1] > peak[1] ? point : peak))[0];

test("Keras: train and validation share a chart, epochs keep their own axis, and the spike is found", async (t) => {
  const page = await dropped(t, "tensorflow/keras");
  const lines = await linesOn(page, "epoch_loss");
  const trial = await openTrial(built("logs/tensorflow/keras"));
  t.after(() => trial.close());
  for (const mode of ["TRAIN", "EVAL"])
    assert.deepEqual(lines[mode], await pointsOf(trial, "epoch_loss", { mode }));
  assert.ok([45, 46].includes(peakOf(lines.TRAIN)));
  assert.ok((await rangeOf(page, "epoch_loss"))[1] < 61);
  assert.ok((await rangeOf(page, "evaluation_loss_vs_iterations"))[1] > 200);
  await card(page, "sequential/dense/kernel/histogram").getByText("100% of elements").waitFor();
  await page.getByText(/not shown here:\s+graph_keras_model \(1\)/).waitFor();

  await page.getByRole("button", { name: /^epoch_loss spikes at TRAIN step 45/ }).click();
  await page.getByRole("tree").waitFor();
  await card(page, "epoch_loss").getByText("TRAIN step 45:").waitFor();
});

test("Hugging Face: both losses on one chart, the spike, the totals and the arguments", async (t) => {
  const page = await dropped(t, "torch/hugging_face", { colorScheme: "dark" });
  const lines = await linesOn(page, "loss");
  const logged = (name) => json("series", built("logs/torch/hugging_face"), name).runs[0];
  const { step, value } = logged("eval/loss");
  assert.deepEqual(
    lines["eval/loss"],
    step.map((each, row) => [each, value[row]]),
  );
  assert.ok([150, 151].includes(peakOf(lines["train/loss"])));
  await page.getByRole("button", { name: /^train\/loss spikes at TRAIN step 150/ }).waitFor();
  assert.match(await textOf(card(page, "Single values")), /train\/train_runtime \d/);
  assert.match(await textOf(card(page, "args/text_summary")), /"max_steps": 200/);
  assert.deepEqual(await barriersOn(page), []);
});

test("Lightning: the runs sort by a hyperparameter, and the sorted runs can be compared", async (t) => {
  const page = await dropped(t, "torch/lightning");
  await press(page, "Runs");
  await press(page, "lr");
  await settled(page);
  const rows = await card(page, "Runs").locator("tbody tr").allInnerTexts();
  assert.deepEqual(
    rows.map((row) =>
      row
        .trim()
        .replace(/\s[a-z\s-]+/, " ")
        .split(/\s+/)
        .slice(0, 4)
        .join(" "),
    ),
    ["version_1 50 0.003 32", "version_2 50 0.01 8", "version_0 50 0.03 16"],
  );
  await press(page, "Compare them");
  const lines = await charted(page, "val_loss, EVAL");
  assert.deepEqual(
    [0, 1, 2].map((at) => lines[`version_${at}`].length),
    [5, 5, 5],
  );
});

test("a dump: the finding names the op and its line, and the trace has the ops in order", async (t) => {
  const page = await dropped(t, "tensorflow/dumps/function-FULL_HEALTH");
  await page
    .getByRole("button", { name: /Log:0 is the first op to give -inf.*\.py:\d+: logs = tf\.math\.log/ })
    .waitFor();
  await press(page, "Trace this step");
  await settled(page);
  const rows = await page.getByRole("listbox").getByRole("option").allInnerTexts();
  assert.deepEqual(
    rows.slice(0, 5).map((row) => row.trim().split("\n").at(-2)),
    ["Softmax", "Log", "Mul", "Sum", "Neg"],
  );
  assert.match(await textOf(card(page, "Its input")), /Softmax:0.*\.py:\d+: chances = tf\.nn\.softmax/);
  assert.deepEqual(await barriersOn(page), []);
});

test("a dump is called neither NaN nor finite where its mode does not tell", async (t) => {
  const curt = await dropped(t, "tensorflow/dumps/function-CURT_HEALTH");
  await card(curt, "Health map").getByText("NaN or infinity").waitFor();
  await curt.getByText("with NaN or inf").waitFor();
  const shape = await dropped(t, "tensorflow/dumps/function-SHAPE");
  await card(shape, "Health map").getByText("does not tell which outputs were finite").waitFor();
  await press(shape, "Step trace");
  await shape.getByRole("heading", { name: "The dump does not tell which outputs were finite" }).waitFor();

  const tableOf = (mode) => output("series", built(`logs/tensorflow/dumps/eager-${mode}`), "Log:0");
  assert.match(tableOf("CURT_HEALTH"), /\(holds nan or inf\)$/m);
  assert.match(tableOf("CONCISE_HEALTH"), /^ +3 +2( +-){6} +0 +1 +-$/m);
});
