// Real models, fine-tuned by real trainers under `watch`, and opened in the page that Python serves.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { openTrial } from "trialscope";
import { charted, visit } from "../support/browser.js";
import { built, newFolder, ROOT } from "../support/files.js";
import { startPythonViewer } from "../support/servers.js";

const LAYERS = {
  distilgpt2: ["GPT2LMHeadModel_transformer.h.3.mlp.c_fc.weight", "transformer.h.3.mlp.act_output_0"],
  resnet18: ["DigitReader_resnet.layer2.0.conv1.weight", "resnet.layer2.0.act1_output_0"],
};

// Each step maps a gigabyte afresh, which takes far fewer page faults in huge pages.
const env = { ...process.env, THP_MEM_ALLOC_ENABLE: "1" };

// In one process, since the imports take as long as the training.
const parent = newFolder();
const script = join(ROOT, "tests/python/pytorch/scripts/fine_tune.py");
const output = execFileSync(built("torch/bin/python"), [script, parent], { env, stdio: "pipe" });
const LOSSES = JSON.parse(String(output).trim().split("\n").at(-1));

for (const [model, [weight, activation]] of Object.entries(LAYERS)) {
  test(`a fine-tune of ${model}`, async (t) => {
    const [folder, losses] = [join(parent, model), LOSSES[model]];
    const trial = await openTrial(folder);
    const { ended, problems, modes } = await trial.info();
    assert.deepEqual({ ended, problems, modes }, { ended: true, problems: [], modes: ["TRAIN", "EVAL"] });
    assert.deepEqual(await trial.steps({ mode: "EVAL" }), [0, 1]);
    assert.equal((await trial.collections()).evidence, undefined);
    // Six steps may be too few to judge the loss's trend.
    assert.match((await trial.check({ strict: true })).summary, /^(Passed|Incomplete: 1 rule on the loss)/);
    const derived = [`gradient/${weight}`, `update_ratio/${weight}`, `dead_units/${activation}`];
    for (const name of [weight, activation, ...derived, "optimizer/gradient_norm"]) {
      const { max } = await trial.series(name, { mode: "TRAIN" });
      assert.equal(max.filter(Number.isFinite).length, losses.length, name);
    }

    const page = await visit(t, `${await startPythonViewer(t, folder)}#tensor=loss`);
    const { TRAIN, EVAL } = await charted(page, "loss");
    assert.equal(EVAL.length, 2);
    const shown = TRAIN.map(([, loss]) => loss).filter(Number.isFinite);
    assert.equal(shown.length, losses.length);
    shown.forEach((loss, step) => assert.ok(Math.abs(loss - losses[step]) < 1e-3, `${loss} at ${step}`));
  });
}
