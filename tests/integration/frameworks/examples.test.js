// Each framework's example makes a trial that the viewer opens.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { card, charted, legendOf, press, served, tableOf, textOf, visit } from "../../support/browser.js";
import { built, ROOT } from "../../support/files.js";

// Several in one process, since the imports take longer than the training.
const RUN_EACH = `
import runpy, sys
for name in sys.argv[2:]:
    runpy.run_path(f"{name}.py")["main"](f"{sys.argv[1]}/{name}")
`;
const EXAMPLES = {
  frameworks: {
    tensorflow_session: /cross_entropy\/Log:0 is the first/,
    watch_keras: /passed/i,
    xgboost_wine: /passed/i,
    jax_flax: /passed/i,
  },
  mxnet: { mxnet_gluon: /passed/i },
};

for (const [environment, verdicts] of Object.entries(EXAMPLES)) {
  execFileSync(built(`${environment}/bin/python`), ["-c", RUN_EACH, served, ...Object.keys(verdicts)], {
    cwd: join(ROOT, "native/examples"),
    env: { ...process.env, KERAS_BACKEND: "tensorflow", JAX_PLATFORMS: "cpu" },
    stdio: "pipe",
  });
  for (const [name, verdict] of Object.entries(verdicts))
    test(`${name} opens on its verdict and a chart`, async (t) => {
      const page = await visit(t, `site/?trial=/${name}/`);
      await page.getByRole("region", { name: "Findings" }).getByText(verdict).first().waitFor();
      await page
        .getByRole("img", { name: /^Chart of / })
        .first()
        .waitFor();
      assert.equal(await page.getByRole("alert").count(), 0);
    });
}

test("the step trace has the Log op as the first infinity, and the product after it as the first NaN", async (t) => {
  const page = await visit(t, "site/?trial=/tensorflow_session/");
  await page.getByText("Something went wrong").waitFor();
  await charted(page, "cross_entropy/Mean:0");
  assert.equal(await page.getByRole("heading", { name: /Const|Shape|Adam/ }).count(), 0);
  await press(page, "Step trace");
  assert.match(await textOf(card(page, "The run's first fault")), /cross_entropy\/Log:0 −inf/);
  assert.match(await textOf(card(page, "Its input")), /cross_entropy\/Softmax:0 min 0 /);
  assert.match(await textOf(card(page, "The first NaN")), /cross_entropy\/mul:0 NaN/);
});

test("a boosted model has its metrics together, its features ranked and its predictions counted", async (t) => {
  const page = await visit(t, "site/?trial=/xgboost_wine/");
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
