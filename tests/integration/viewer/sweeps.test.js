// A sweep from each real writer, dropped on the page: sorted, filtered, overlaid, averaged and packed.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { card, charted, drop, listedRuns, press, settled, textOf, visit } from "../../support/browser.js";
import { json, output } from "../../support/cli.js";
import { built, newFolder } from "../../support/files.js";

/** Its folder, its rate's name, how many trainings it had, and how many pairs of them are seeds. */
const SWEEPS = {
  SummaryWriter: ["logs/torch/sweep", "lr", 4, 0],
  tensorboardX: ["logs/tensorboardx/sweep", "lr", 4, 0],
  Keras: ["logs/tensorflow/sweep", "lr", 3, 0],
  Lightning: ["sweeps/latest/lightning", "lr", 5, 2],
  "the Trainer": ["sweeps/latest/trainer", "learning_rate", 5, 2],
  "Stable-Baselines3": ["sweeps/latest/sb3", "lr", 5, 2],
  "Ray Tune": ["sweeps/latest/ray", "optimizer.lr", 5, 2],
};

async function mainLines(page) {
  const chart = page.locator('[kind="main"]').getByRole("group").first();
  await chart.getByRole("img").waitFor();
  await settled(page);
  const lines = await charted(page, await chart.getAttribute("aria-label"));
  const labels = Object.keys(lines).filter((label) => !/, (dots|of all|least|greatest)$/.test(label));
  assert.ok(lines[labels[0]].length > 1, "the main chart is of a curve, and not of a final result");
  return labels;
}

const troublesOn = (page) => page.getByRole("region", { name: "What went wrong" }).getByRole("button");

for (const [writer, [path, rate, count, pairs]] of Object.entries(SWEEPS))
  test(writer, async (t) => {
    const folder = built(path);
    const { runs } = json("runs", folder);
    const ruined = runs.find(({ hyperparameters }) => hyperparameters[rate] > 1).run;
    const sound = runs.map(({ run }) => run).filter((name) => name !== ruined);
    const blame = new RegExp(`^1 of ${count} (diverged|turned non-finite), with (.* and )?${rate} = `);

    const page = await visit(t, "site/");
    await page.getByText("Drop a run here").waitFor();
    await drop(page, [folder]);
    assert.equal((await listedRuns(page)).length, count);
    const told = await textOf(troublesOn(page).first());
    assert.match(told, blame);

    await press(page, rate);
    await press(page, rate);
    assert.equal((await listedRuns(page))[0], ruined);
    await page.getByRole("searchbox", { name: "Filter runs" }).fill(`${rate} < 1`);
    await card(page, "Runs")
      .getByRole("heading", { name: `${count - 1} of ${count} runs` })
      .waitFor();

    await press(page, "Compare them");
    if (pairs > 0) {
      const means = await mainLines(page);
      assert.deepEqual(
        means.map((label) => label.replace(/.* \(/, "(")),
        Array(pairs).fill("(mean of 2)"),
      );
      await press(page, "Group seeds");
    }
    assert.deepEqual((await mainLines(page)).sort(), sound.sort());

    const report = join(newFolder(), "sweep.html");
    output("pack", folder, "-o", report);
    const packed = await visit(t, pathToFileURL(report), { offline: true });
    assert.equal((await listedRuns(packed)).length, count);
    assert.equal(await textOf(troublesOn(packed).first()), told);
  });
