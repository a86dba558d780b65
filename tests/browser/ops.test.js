// The op and the line that made a NaN, on the first screen and in the step's trace.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { barriersOn, card, press, saved, served, settled, textOf, visit } from "../support/browser.js";
import { output, run } from "../support/cli.js";
import { newFolder, ROOT } from "../support/files.js";

execFileSync(join(ROOT, ".venv/bin/python"), [join(ROOT, "tests/tools/write_traced_trials.py"), served]);

const traceOf = (t, trial) => visit(t, `site/?trial=../${trial}#view=trace&step=2`);
const findings = (page) => page.getByRole("region", { name: "Findings" });
const ops = (page) => page.getByRole("listbox", { name: "Ops in execution order" });
const tensors = (page) => page.getByRole("listbox", { name: "Tensors in execution order" });
const chosen = (page) => ops(page).getByRole("option", { selected: true });

async function rowsOf(page) {
  await ops(page).waitFor();
  await settled(page);
  return Promise.all((await ops(page).locator(".line").all()).map(textOf));
}

async function assertInSight(locator) {
  const share = await locator.evaluate(
    (element) =>
      new Promise((resolve) =>
        new IntersectionObserver(([{ intersectionRatio }]) => resolve(intersectionRatio)).observe(element),
      ),
  );
  assert.ok(share > 0.99, `${share} of ${locator} is in sight`);
}

test("the first screen has what check says, with the line among its neighbours and the replay", async (t) => {
  const [{ advice, findings: found }] = JSON.parse(
    run("check", join(served, "masked"), "--json").stdout,
  ).results;
  const page = await visit(t, "site/?trial=../masked", {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  for (const text of [found[0].message, found[0].details[0], advice, "the weights (2.1 GB)"])
    await assertInSight(findings(page).getByText(text).first());
  const code = findings(page).getByRole("figure");
  assert.match(
    await textOf(code),
    /^nets\/model.py:12 in attend 10 def attend.* 14 loss = .* torch\/nn\/functional.py:2140 in softmax ret = /,
  );
  assert.match(await textOf(code.locator("mark")), /^12 weights = scores.softmax\(-1\)/);

  await press(page, "Copy");
  await card(page, "Replay it").getByText("Copied").waitFor();
  assert.match(
    await page.evaluate(() => navigator.clipboard.readText()),
    /^trialscope.replay\(model, ".+"\)$/,
  );

  await press(page, found[0].message);
  assert.match(await textOf(chosen(page)), /^softmax origin /);
});

test("ops stand under their passes, modules and lines, and only those with a part are marked", async (t) => {
  const page = await traceOf(t, "masked");
  assert.deepEqual(await rowsOf(page), [
    "Forward",
    "encoder loss = cross_entropy(model(batch), labels)",
    "linear model.py:14 float32 [3, 2] 1 to 6",
    "attention scores = scores.masked_fill(mask, -math.inf)",
    "masked_fill model.py:11 float32 [3, 2] 1 to 6 3 −inf",
    "masked_fill masked its input model.py:11 float32 [3, 2] 1 to 6 3 −inf",
    'weights = scores.softmax(-1) # </script><img src=x onerror="throw 1">',
    "softmax origin model.py:12 float32 [3, 2] 0 to 1 2 NaN",
    "return weights @ values",
    "matmul model.py:13 float32 [3, 2] 0 to 1 2 NaN",
    "outside the model loss = cross_entropy(model(batch), labels)",
    "cross_entropy model.py:14 float32 scalar – 1 NaN",
    "Backward",
    "outside the model loss = cross_entropy(model(batch), labels)",
    "cross_entropy model.py:14 float32 [3, 2] 0 to 1 2 NaN",
  ]);
  assert.match(
    await textOf(card(page, "The origin")),
    /softmax\(dim=-1\) forward attention nets\/model.py:12/,
  );
  assert.match(
    await textOf(card(page, "Its input")),
    /3 −inf, the first at \[0, 1\] found in 0, 1 along axis 0 rows all −inf 1, the first at \[1\]/,
  );
  const { bytes } = await saved(page, page.getByRole("button", { name: "CSV" }).last());
  assert.match(
    bytes.toString(),
    /^matmul,forward,attention,nets\/model.py,13,.*,float32,3x2,0,1,1,2,0,0\r$/m,
  );
});

test("the keys and the address choose an op, a filter narrows them, and the tensors are still there", async (t) => {
  const page = await traceOf(t, "masked");
  await ops(page).press("ArrowDown");
  await page.waitForURL(/op=4/);
  await page.reload();
  assert.match(await textOf(card(page, "Chosen").locator("mark")), /^13 return weights/);
  await press(page, "Back to the origin");
  await card(page, "The origin").getByRole("button", { name: "masked_fill" }).click();
  assert.match(await textOf(chosen(page)), /masked its input/);

  await page.getByRole("searchbox", { name: "Filter ops" }).fill("NaN outside");
  await page.getByText("2 of 7 ops").waitFor();
  await ops(page).press("End");
  await card(page, "Chosen").getByText("backward").waitFor();

  await card(page, "List").getByRole("button", { name: "Tensors" }).click();
  await tensors(page).getByRole("option", { name: "attention_output_0 first NaN" }).waitFor();
  await press(page, "Previous step");
  await page.getByText("No NaN or infinity in this step").waitFor();
  await press(page, "Ops");
  assert.match(await textOf(chosen(page)), /^softmax origin /);
  assert.match(page.url(), /step=2/);
});

test("a long step opens at its origin, keeps few rows in the page, and says what was left out", async (t) => {
  const page = await traceOf(t, "long");
  await page
    .getByText("2,000 ops in execution order. Left out: 1,202 earlier ops and 304 later ops")
    .waitFor();
  assert.ok((await rowsOf(page)).length < 60);
  assert.match(await textOf(chosen(page)), /^softmax origin /);
  await assertInSight(chosen(page));
  await ops(page).press("Home");
  await assertInSight(chosen(page).filter({ hasText: "linear" }));
});

test("a value from outside blames no op", async (t) => {
  const page = await traceOf(t, "batch");
  assert.match((await rowsOf(page)).at(-1), /^linear first used it /);
  assert.match(
    await textOf(card(page, "What came from outside: batch")),
    /2 NaN, the first at \[1, 0\] found in example 1 /,
  );
});

test("a rerun that was not made, went well or is damaged says so, above the step's tensors", async (t) => {
  const page = await traceOf(t, "refused");
  await page.getByText("This step could not be run again: FSDP would have to gather the weights.").waitFor();
  await tensors(page).waitFor();

  await page.goto(page.url().replace("refused", "workers"));
  await page.getByText("This step was run again, and did not give the same failure.").waitFor();
  await tensors(page).waitFor();
  await press(page, "Go to the run's first fault");
  await card(page, "The origin").waitFor();
  assert.match(page.url(), /worker=worker_1/);

  const traces = join(served, "damaged/traces/worker_0");
  cpSync(join(served, "batch"), join(served, "damaged"), { recursive: true });
  for (const file of readdirSync(traces)) writeFileSync(join(traces, file), "{}");
  await page.goto(page.url().replace(/workers#.*/, "damaged#view=trace&step=2"));
  await page
    .getByRole("alert")
    .getByText(/traces\//)
    .waitFor();
  await tensors(page).waitFor();
});

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 400],
]) {
  test(`a packed report shows the line as text, accessibly, ${colorScheme} and ${width} px wide`, async (t) => {
    const path = join(newFolder(), "report.html");
    output("pack", join(served, "masked"), "-o", path, "--with-data");
    const options = { offline: true, colorScheme, viewport: { width, height: 800 } };
    const page = await visit(t, pathToFileURL(path), options);
    const errors = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.reload();
    for (const view of ["Overview", "Step trace"]) {
      await press(page, view);
      await page.locator("mark").getByText("</script><img src=x").waitFor();
      assert.deepEqual(await barriersOn(page), [], view);
      const spills = await page
        .locator(".frame, .content, figure, [role=listbox]")
        .evaluateAll((boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length);
      assert.equal(spills, 0, view);
    }
    assert.ok(await chosen(page).evaluate((row) => row.scrollHeight <= row.clientHeight), "a row wraps");
    assert.deepEqual(errors, []);
  });
}
