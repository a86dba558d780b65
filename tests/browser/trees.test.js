// What a tree model and a classifier get on the first screen.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { legendOf, pixelAt, served, tableOf, visit } from "../support/browser.js";
import { record, scalar, vector } from "../support/writer.js";

test("features are ranked and predictions counted at the chosen step", async (t) => {
  const stepOf = (step, gains, predictions) => ({
    step,
    tensors: [
      scalar("train-error", 1 / (1 + step), "metrics"),
      ...Object.entries(gains).map(([feature, gain]) => scalar(`feature_importance/gain/${feature}`, gain)),
      vector("labels", [0, 0, 1, 1], "labels"),
      vector("predictions", predictions, "predictions"),
    ],
  });
  const steps = [
    stepOf(0, { age: 2, height: 1 }, [0.25, 0.75, 0.25, 0.25]),
    stepOf(10, { age: 2, height: 3, late: 4 }, [0.25, 0.25, 0.75, 0.75]),
  ];
  record({ folder: join(served, "forest"), steps });
  const page = await visit(t, "site/?trial=../forest");
  const cellsOf = async (heading) => (await tableOf(page, heading)).map((row) => Object.values(row).join());
  assert.deepEqual(await cellsOf("Feature importance at step 10"), ["late,4", "height,3", "age,2"]);
  assert.deepEqual(await cellsOf("Confusion matrix at step 10"), ["0,2,0", "1,0,2"]);

  await page.mouse.click(...(await pixelAt(page, "train-error", 1)));
  assert.deepEqual(await cellsOf("Feature importance at step 0"), ["age,2", "height,1"]);
  assert.deepEqual(await cellsOf("Confusion matrix at step 0"), ["0,1,1", "1,2,0"]);
  assert.match(await legendOf(page, "Confusion matrix at step 0"), /25% of 4 are right/);
});
