// The address, the keyboard, the tree, the themes, narrow screens and accessibility.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  barriersOn,
  card,
  charted,
  choose,
  figuresOn,
  inTree,
  legendOf,
  press,
  rangeOf,
  saved,
  served,
  settled,
  textOf,
  visit,
} from "../support/browser.js";
import { range, watched } from "../support/digest.js";
import { unpack } from "../support/files.js";
import { record, scalar, vector } from "../support/writer.js";

for (const name of ["pytorch-blowup", "pytorch-ddp"]) unpack(name, join(served));
const BLOWUP = "site/?trial=../pytorch-blowup";
const VIEWS = ["Overview", "Tensors", "Inspector", "Step trace", "Compare"];

const fieldsOf = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));
const leaves = (page) =>
  page
    .locator('[role="treeitem"]:not([aria-expanded])')
    .evaluateAll((items) => items.map((item) => item.title));

test("the address restores the view, and Back undoes a change or a whole drag of a slider", async (t) => {
  const page = await visit(t, BLOWUP);
  for (const name of ["TRAIN", "Tensors"]) await press(page, name);
  await inTree(page, "relu_output_0").click();
  await choose(page, "Statistic", "zeros");
  await press(page, "Pin");
  for (const place of ["1", "2", "3"]) await page.getByRole("slider", { name: "Smoothing" }).fill(place);
  await page.waitForURL(/smooth=0.8/);
  await page.reload();
  assert.ok("TRAIN, unsmoothed" in (await charted(page, "relu_output_0: zeros")));
  assert.equal(await page.getByRole("group", { name: "relu_output_0: zeros" }).count(), 2);
  await page.goBack();
  assert.deepEqual(fieldsOf(page), {
    view: "tensors",
    mode: "TRAIN",
    tensor: "relu_output_0",
    stat: "zeros",
    pin: "zeros:relu_output_0",
  });
  await page.goBack();
  await page.goBack();
  await charted(page, "relu_output_0: mean");
});

test("an address with nonsense in it still opens, and a wrong name is explained", async (t) => {
  const page = await visit(
    t,
    `${BLOWUP}#view=inspector&tensor=Net_fc1.weight&step=999&zoom=5,a&mode=X&worker=w&at=99,99,99&axes=7,7&smooth=2`,
  );
  await page.getByText("This is the nearest step that has it.").waitFor();
  await page.getByText('This run has no worker named "w".').waitFor();
  await page.getByRole("grid").waitFor();
  await page.goto(page.url().replace(/#.*/, "#run=none"));
  await page.getByText('There is no run named "none". The runs: pytorch-blowup.').waitFor();
  await page.goto(page.url().replace(/#.*/, "#tensor=Net_fc1.wieght"));
  await page
    .getByRole("alert")
    .getByText(/The nearest names: Net_fc1.weight/)
    .waitFor();
});

test("the keyboard reaches findings, steps, search, zoom and the health map", async (t) => {
  const page = await visit(t, BLOWUP);
  await page.getByText("Something went wrong").waitFor();
  const type = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key).then(() => settled(page));
  };
  await type("?");
  assert.match(await textOf(page.getByRole("dialog")), /n N Next or previous finding/);
  await type("Escape", "n");
  assert.deepEqual(fieldsOf(page), { view: "inspector", tensor: "log_output_0", step: "1" });
  await type("ArrowLeft");
  assert.equal((await figuresOn(page))["inf count"], "0");

  await type("/");
  await page.keyboard.type("FC2 bias");
  await type("ArrowDown", "ArrowDown", "Enter", "2", "p", "+");
  assert.deepEqual(await rangeOf(page, "gradient/Net_fc2.bias: mean"), [0, 3]);
  assert.equal(fieldsOf(page).pin, "mean:gradient/Net_fc2.bias");

  await type("0", "1");
  await card(page, "Health map").getByRole("img").focus();
  await type("ArrowDown", "ArrowRight", "ArrowRight");
  assert.match(await textOf(card(page, "Health map").getByRole("status")), /^\S+, TRAIN step 2: RMS/);
  await type("Enter");
  assert.deepEqual([fieldsOf(page).view, fieldsOf(page).step], ["inspector", "2"]);
});

test("the tree groups by module or collection, and searches by words or a pattern", async (t) => {
  const page = await visit(t, `${BLOWUP}#view=tensors`);
  const search = page.getByRole("searchbox");
  await search.fill("BIAS fc1");
  assert.deepEqual(await leaves(page), ["Net_fc1.bias", "gradient/Net_fc1.bias"]);
  await press(page, "collection");
  await page.getByRole("treeitem", { name: /^gradients/ }).click();
  assert.deepEqual(await leaves(page), ["Net_fc1.bias"]);
  await press(page, "module");
  await press(page, "Regular expression");
  await search.fill("^(log|softmax)_out");
  assert.deepEqual((await leaves(page)).sort(), ["log_output_0", "softmax_output_0"]);
  await inTree(page, "log_output_0").getByRole("img", { name: "holds NaN or inf" }).waitFor();
  await search.fill("(");
  await page
    .getByRole("alert")
    .getByText(/is not a valid pattern/)
    .waitFor();
});

test("of 20,000 names only those in sight are in the page, and the last can be reached", async (t) => {
  const tensors = range(0, 20000).map((at) =>
    watched({ ...vector(`blocks.${Math.floor(at / 10)}.w${at % 10}`, [at, 1]), role: "weight" }),
  );
  record({ folder: join(served, "many"), steps: [{ step: 0, tensors }] });
  const page = await visit(t, "site/?trial=../many#view=tensors&search=w");
  await page.getByText("20,000 of 20,000").waitFor();
  await page.getByRole("tree").press("End");
  await page.keyboard.press("Enter");
  assert.match(await legendOf(page, "blocks.1999.w9: mean"), /step 0: 10000 /);
  assert.ok((await page.getByRole("treeitem").count()) < 60);
});

test("names from a trial stay text, in the page, in CSV files and in their names", async (t) => {
  const name = '=../<img src=x onerror="throw 1">&amp;#%:,';
  const tensors = [
    { ...vector(name, [2, NaN], "b<i>"), role: "weight", module: "<i>m" },
    scalar("loss", NaN),
  ];
  record({ folder: join(served, "<i>"), worker: "<i>", steps: [{ step: 0, tensors }] });
  const page = await visit(t, "site/?trial=../%253Ci%253E");
  await page.getByRole("region", { name: "Findings" }).getByRole("button", { name }).first().click();
  await page.reload();
  await page.getByRole("heading", { name, exact: true }).waitFor();
  for (const view of VIEWS) {
    await press(page, view);
    await settled(page);
    assert.equal(await page.locator("img:not([alt]), i").count(), 0);
  }
  await press(page, "Overview");
  const { bytes } = await saved(page, card(page, "Health map").getByRole("button", { name: "CSV" }));
  assert.ok(bytes.includes(`"'${name.replaceAll('"', '""')}",0,0`));
  await press(page, "Tensors");
  const file = await saved(page, card(page, `${name}: mean`).getByRole("button", { name: "PNG" }));
  assert.equal(file.name, "img_src_x_onerror_throw_1_amp_mean.png");
});

test("the theme follows the system until it is chosen, and charts are drawn again", async (t) => {
  const page = await visit(t, BLOWUP);
  const picture = async () => {
    await charted(page, "NaiveLoss_output_0");
    return card(page, "NaiveLoss_output_0")
      .getByRole("img")
      .evaluate((canvas) => canvas.toDataURL());
  };
  const light = await picture();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await picture(), light);
  await press(page, "Light theme");
  await page.reload();
  assert.equal(await picture(), light);
});

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 400],
]) {
  test(`every view is accessible and fits, ${colorScheme} and ${width} px wide`, async (t) => {
    const page = await visit(t, "site/", { colorScheme, viewport: { width, height: 800 } });
    assert.deepEqual(await barriersOn(page), []);
    await page.goto(
      `${page.url()}?trial=../pytorch-blowup&trial=../pytorch-ddp#view=overview&tensor=log_output_0&step=1`,
    );
    for (const view of VIEWS) {
      await press(page, view);
      assert.deepEqual(await barriersOn(page), [], view);
      const spills = await page
        .locator(".frame, .content, trs-workspace")
        .evaluateAll((boxes) => boxes.map((box) => box.scrollWidth - box.clientWidth));
      assert.deepEqual(spills, [0, 0, 0], view);
    }
  });
}
