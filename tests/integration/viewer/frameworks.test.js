// A TensorFlow graph whose loss takes the logarithm of a softmax, and an XGBoost classifier.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { card, charted, legendOf, press, served, tableOf, textOf, visit } from "../../support/browser.js";
import { built, ROOT } from "../../support/files.js";

function openExample(t, name) {
  execFileSync(
    built("frameworks/bin/python"),
    [join(ROOT, `native/examples/${name}.py`), join(served, name)],
    { stdio: "pipe" },
  );
  return visit(t, `site/?trial=../${name}`);
}

test("the step trace has the Log op as the first infinity, and the product after it as the first NaN", async (t) => {
  const page = await openExample(t, "tensorflow_session");
  await page.getByText("Something went wrong").waitFor();
  await charted(page, "cross_entropy/Mean:0");
  assert.equal(await page.getByRole("heading", { name: /Const|Shape|Adam/ }).count(), 0);
  await press(page, "Step trace");
  assert.match(await textOf(card(page, "The run's first fault")), /cross_entropy\/Log:0 −inf/);
  assert.match(await textOf(card(page, "Its input")), /cross_entropy\/Softmax:0 min 0 /);
  assert.match(await textOf(card(page, "The first NaN")), /cross_entropy\/mul:0 NaN/);
});

test("a boosted model has its metrics together, its features ranked and its predictions counted", async (t) => {
  const page = await openExample(t, "xgboost_wine");
  assert.match(await legendOf(page, "mlogloss"), /train-mlogloss, step 29: .* validation-mlogloss: /);
  const gains = (await tableOf(page, "Feature importance at step 29")).map((row) =>
    Number(row["feature_importance/gain"]),
  );
  assert.ok(gains.length > 5);
  assert.deepEqual(
    gains,
    gains.toSorted((a, b) => b - a),
  );
  assert.match(await legendOf(page, "Confusion matrix at step 29"), /(9\d|100)[.\d]*% of \d+ are right/);
});
