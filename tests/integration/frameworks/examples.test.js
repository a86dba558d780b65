// Each framework's example makes a trial that the viewer opens.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { served, visit } from "../../support/browser.js";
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
