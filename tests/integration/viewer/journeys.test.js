// What people come to the viewer for, on real PyTorch runs.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import {
  barriersOn,
  card,
  charted,
  choose,
  dragAcross,
  figuresOn,
  legendOf,
  pixelAt,
  press,
  rangeOf,
  served,
  settled,
  tableOf,
  textOf,
  visit,
} from "../../support/browser.js";
import { built, ROOT } from "../../support/files.js";
import { startView } from "../../support/servers.js";

const job = spawn(built("torch/bin/python"), [join(ROOT, "tests/integration/viewer/runs.py"), served]);
after(() => job.kill());
let messages = "";
job.stderr.on("data", (text) => (messages += text));
const lines = createInterface({ input: job.stdout })[Symbol.asyncIterator]();
const nextAnswer = async () => JSON.parse((await lines.next()).value ?? assert.fail(messages));
const measured = await nextAnswer();

const open = async (t, run) => visit(t, await startView(t, join(served, run)));
const findings = (page) => page.getByRole("region", { name: "Findings" });
const assertNear = (shown, expected, digits) =>
  assert.ok(Math.abs(Number(shown) / expected - 1) < 10 ** (1 - digits), `${shown} for ${expected}`);

test("the origin of a NaN is on the first screen, and a few clicks lead to its op, its element and its input", async (t) => {
  const page = await open(t, "blow-up");
  const [, step] = /first -inf at TRAIN step (\d+), in log_output_0/.exec(messages);
  await findings(page).getByRole("heading", { name: "Something went wrong" }).waitFor();
  assert.match(await legendOf(page, "loss"), /NaN at 1 step/);
  assert.match(await legendOf(page, "Health map"), /NaN .*infinity/);

  assert.match(await textOf(findings(page).locator("mark")), /log/);
  await findings(page)
    .getByRole("button", { name: /first appeared at TRAIN step/ })
    .click();
  assert.match(await textOf(page.locator("#chosen")), /^log origin watch_pytorch.py:\d+ float32 \[128, 3\]/);
  const showTensors = () => card(page, "List").getByRole("button", { name: "Tensors" }).click();
  await showTensors();
  await press(page, "log_output_0");
  await page.getByRole("heading", { name: "log_output_0", exact: true }).waitFor();
  const figures = await figuresOn(page);
  assert.equal(await page.getByRole("spinbutton", { name: "Step number" }).inputValue(), step);
  assert.deepEqual(
    [figures.elements, figures["NaN count"], Number(figures["inf count"]) > 0],
    ["384", "0", true],
  );

  await press(page, "First infinity");
  await page.locator("trs-value-table").getByRole("status").getByText("−inf").waitFor();

  await press(page, "Trace this step");
  await showTensors();
  assert.match(
    await textOf(card(page, "The run's first fault")),
    new RegExp(`log_output_0 −inf in ${figures["inf count"]} of 384`),
  );
  assert.match(
    await textOf(card(page, "Its input")),
    new RegExp(`log_input_0 min 0 max 1 .* zeros ${figures["inf count"]} `),
  );
  assert.match(
    await textOf(page.getByRole("option", { selected: true }).and(page.locator("div"))),
    /^log_output_0 first −inf/,
  );
  assert.deepEqual(await barriersOn(page), []);
});

// Playwright needs a patched Firefox, and Puppeteer drives the one that people have.
test("and in Firefox", async (t) => {
  const executablePath = execFileSync(join(ROOT, "scripts/find-firefox.sh"), { encoding: "utf8" }).trim();
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath,
    defaultViewport: { width: 1280, height: 800 },
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  // Its waits do not see changes within shadow roots, unless they poll.
  const find = async (selector) => {
    for (const end = Date.now() + 60_000; Date.now() < end; await setTimeout(100)) {
      const found = await page.$(`trs-page >>> ${selector}`);
      if (found) return found;
    }
    return assert.fail(`${selector} did not appear`);
  };
  const textIn = async (selector) =>
    (await (await find(selector)).evaluate((found) => found.innerText)).replace(/\s+/g, " ");
  const click = async (text) => (await find(`button::-p-text(${text})`)).click();

  await page.goto(await startView(t, join(served, "blow-up")));
  assert.match(await textIn('[aria-label="loss"][aria-busy="false"] ul'), /NaN at 1 step/);
  assert.match(await textIn('[aria-label="Health map"][aria-busy="false"] ul'), /NaN .*infinity/);
  await click("first appeared at");
  assert.match(await textIn("#chosen"), /log origin/);
  const showTensors = async () => (await find('[aria-label="List"] button:last-of-type')).click();
  await showTensors();
  await (await find('[aria-label="The run\'s first fault"] button')).click();
  assert.match(await textIn('[aria-label="Statistics"]'), /holds −inf .* elements 384 .* NaN count 0/);
  await click("First infinity");
  assert.equal(await textIn('td.fault[aria-selected="true"]'), "−inf");
  await click("Trace this step");
  await showTensors();
  assert.match(await textIn('[aria-label="Its input"]'), /log_input_0 min 0 max 1/);
  assert.deepEqual(errors, []);
});

test("a vanishing gradient darkens the health map towards the first layer, and a cell leads to it", async (t) => {
  const page = await open(t, "vanishing");
  await findings(page).getByRole("heading", { name: "Vanishing gradient" }).waitFor();
  await page.getByRole("searchbox", { name: "Filter layers" }).fill("gradient weight");
  await settled(page);
  const last = (await tableOf(page, "Health map")).filter((row) => row["first global step"] === "59");
  assert.equal(last.length, 13);
  for (const row of last)
    assertNear(row["greatest RMS"], measured.gradients[row.tensor.replace("gradient/Sequential_", "")], 5);

  const lightness = [];
  for (const row of last.keys()) {
    const place = await pixelAt(page, "Health map", 59, 21 + 18 * (row + 0.5));
    lightness.push(
      await card(page, "Health map")
        .getByRole("img")
        .evaluate((canvas, [x, y]) => {
          const { left, top } = canvas.getBoundingClientRect();
          const [red, green, blue] = canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data;
          return 0.21 * red + 0.72 * green + 0.07 * blue;
        }, place),
    );
  }
  assert.deepEqual(
    lightness,
    lightness.toSorted((a, b) => b - a),
  );
  assert.ok(lightness[0] - lightness.at(-1) > 100, String(lightness));

  await page.mouse.click(...(await pixelAt(page, "Health map", 59, 21 + 18 * 12.5)));
  await page.getByRole("heading", { name: "gradient/Sequential_0.weight", exact: true }).waitFor();
  assertNear((await figuresOn(page)).RMS, measured.gradients["0.weight"], 5);
});

test("the odd worker is named, and stands apart from the step at which it parted", async (t) => {
  const page = await open(t, "replicas");
  await findings(page)
    .getByRole("button", {
      name: /Sequential_0.weight differs from 2 other replicas at TRAIN step 12 on worker_2/,
    })
    .waitFor();
  await press(page, "Compare the workers");
  const norms = await charted(page, "Sequential_0.weight: L2 norm, TRAIN");
  assert.deepEqual(norms.worker_0, norms.worker_1);
  assert.deepEqual(norms.worker_2.slice(0, 12), norms.worker_0.slice(0, 12));
  assertNear(norms.worker_2[12][1], 1.5 * norms.worker_0[12][1], 6);
  await press(page, "Inspect the difference");
  assert.match(await legendOf(page, "Histogram"), /worker_0/);
  const [ours, theirs] = (await figuresOn(page))["L2 norm"].split(" ");
  assertNear(ours, 1.5 * theirs, 6);
});

test("two learning rates are compared, as groups of seeds or run by run", async (t) => {
  const page = await open(t, "sweep");
  await press(page, "Compare");
  const rows = await tableOf(page, "loss, TRAIN");
  for (const rate of ["lr-0.03", "lr-0.3"]) {
    const ends = [0, 1, 2].map((seed) => measured.losses[`${rate}/seed-${seed}`].at(-1));
    const { value, least, greatest } = rows.findLast(({ line }) =>
      line.endsWith(`${rate.slice("lr-".length)} (mean of 3)`),
    );
    assertNear(value, (ends[0] + ends[1] + ends[2]) / 3, 9);
    assert.deepEqual([Number(least), Number(greatest)], [Math.min(...ends), Math.max(...ends)]);
  }

  await press(page, "Group seeds");
  await page.getByRole("checkbox", { name: "lr-0.03/seed-1" }).uncheck();
  const drawn = await charted(page, "loss, TRAIN");
  assert.deepEqual(
    drawn["lr-0.3/seed-2"].map(([, y]) => y),
    measured.losses["lr-0.3/seed-2"],
  );
  assert.equal(drawn["lr-0.03/seed-1"], undefined);

  await choose(page, "Baseline", "lr-0.3/seed-0");
  await page
    .getByText("optimizer/lr parts from the baseline at TRAIN step 0: its value is 0.03, against 0.3.")
    .waitFor();
  assert.deepEqual(await barriersOn(page), []);
});

test("a live run is followed to its end, and the zoom stays", async (t) => {
  const advance = () => job.stdin.write("\n") && nextAnswer();
  await advance();
  const page = await open(t, "live");
  await dragAcross(page, "loss", 2, 8);
  await advance();
  await card(page, "the timeline")
    .getByText(/^2[01]$/)
    .waitFor();
  assert.deepEqual(await rangeOf(page, "loss"), [2, 8]);

  const losses = await advance();
  job.stdin.end();
  await page.getByText("following").waitFor({ state: "detached" });
  await press(page, "Reset zoom");
  assert.deepEqual(
    (await charted(page, "loss")).TRAIN.map(([, y]) => y),
    losses,
  );
});
