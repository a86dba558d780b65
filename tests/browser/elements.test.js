// The elements in someone else's page.
import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  card,
  charted,
  choose,
  figuresOn,
  legendOf,
  pixelAt,
  press,
  served,
  settled,
  visit,
} from "../support/browser.js";
import { unpack } from "../support/files.js";
import { unpackLog } from "../support/logs.js";
import { record, scalar } from "../support/writer.js";

unpack("pytorch-blowup", served);
let pages = 0;

function host(t, body) {
  const name = `host-${pages++}.html`;
  writeFileSync(
    join(served, name),
    `<!doctype html><meta charset="utf-8"><script type="module" src="site/elements.js"></script>${body}`,
  );
  return visit(t, name);
}

const listen = (page) =>
  page.evaluate(() =>
    addEventListener("trialscope-select", ({ target, detail }) =>
      (window.heard ??= []).push([target.localName, JSON.parse(JSON.stringify(detail))]),
    ),
  );
const heard = (page) => page.evaluate(() => window.heard?.splice(0) ?? []);

test("attributes and properties choose what is shown, and only a user's choice is an event", async (t) => {
  const page = await host(
    t,
    '<trialscope-chart src="pytorch-blowup" tensor="Net_input_0" stat="max" mode="EVAL" step="0"></trialscope-chart>',
  );
  await listen(page);
  const chart = page.locator("trialscope-chart");
  assert.match(await legendOf(page, "Net_input_0: max"), /^EVAL step 0:/);
  await chart.evaluate((element) => Object.assign(element, { mode: "TRAIN", step: 4, stat: "l2" }));
  assert.match(await legendOf(page, "Net_input_0: L2 norm"), /^TRAIN step 4:/);
  assert.deepEqual(await heard(page), []);

  await chart.evaluate((element) => element.setAttribute("mode", "EVAL"));
  await page.mouse.click(...(await pixelAt(page, "Net_input_0: L2 norm", 0)));
  assert.deepEqual(await heard(page), [
    ["trialscope-chart", { tensor: "Net_input_0", step: 0, mode: "EVAL" }],
  ]);
  assert.equal(await chart.evaluate((element) => element.step), 0);
  await chart.evaluate((element) => element.setAttribute("stat", "median"));
  await page.getByRole("alert").getByText('"median" is no statistic').waitFor();
});

test("a host can link the findings to the viewer", async (t) => {
  const page = await host(
    t,
    '<trialscope-findings src="pytorch-blowup"></trialscope-findings><trialscope-viewer src="pytorch-blowup/"></trialscope-viewer>',
  );
  await listen(page);
  await page
    .locator("trialscope-findings")
    .evaluate((findings) =>
      findings.addEventListener("trialscope-select", ({ detail }) =>
        Object.assign(document.querySelector("trialscope-viewer"), detail),
      ),
    );
  await page
    .locator("trialscope-findings")
    .getByRole("button", { name: /is the first to hold/ })
    .click();
  assert.deepEqual(await heard(page), [["trialscope-findings", { tensor: "log_output_0", step: 1 }]]);
  await press(page, "Inspect at TRAIN step 1");
  assert.notEqual((await figuresOn(page))["inf count"], "0");
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await heard(page), [["trialscope-viewer", { tensor: "log_output_0", step: 2 }]]);

  // The same finding again brings the viewer back.
  await page
    .locator("trialscope-findings")
    .getByRole("button", { name: /is the first to hold/ })
    .click();
  assert.deepEqual(await heard(page), [["trialscope-findings", { tensor: "log_output_0", step: 1 }]]);
  await page.locator('[aria-valuetext="TRAIN step 1"]').waitFor();
});

test("a new src keeps what was chosen only where it has that too, and an image tag shows its image", async (t) => {
  const runs = { "one/a": "x", "one/b": "y", "two/a": "x", "two/b": "y", "three/c": "z" };
  for (const [path, name] of Object.entries(runs))
    record({
      folder: join(served, path),
      steps: [0, 1].map((step) => ({ step, tensors: [scalar("loss", 1), scalar(name, 1)] })),
    });
  const page = await host(t, '<trialscope-viewer src="one" run="a"></trialscope-viewer>');
  const viewer = page.locator("trialscope-viewer");
  const shownFrom = async (src, heading) => {
    await viewer.evaluate((element, src) => element.setAttribute("src", src), src);
    await charted(page, heading);
    assert.equal(await page.getByRole("alert").count(), 0);
    return viewer.evaluate(({ run, tensor }) => [run, tensor]);
  };
  await choose(page, "Run", "b");
  await press(page, "Tensors");
  await page.getByRole("tree").getByTitle("y", { exact: true }).click();
  assert.deepEqual(await shownFrom("two", "y"), ["b", "y"]);
  assert.deepEqual(await shownFrom("three", "loss"), [undefined, undefined]);

  unpackLog("pytorch", served);
  await page.evaluate(
    () => (document.body.innerHTML = '<trialscope-chart src="one" run="b" tensor="loss"></trialscope-chart>'),
  );
  await charted(page, "loss");
  await page
    .locator("trialscope-chart")
    .evaluate((chart) => Object.assign(chart, { src: "pytorch", tensor: "sample" }));
  await page.getByRole("img", { name: /^sample at step/ }).waitFor();

  for (const run of ["a", "b"])
    cpSync(join(served, "pytorch"), join(served, "pictures", run), { recursive: true });
  await page.goto(new URL("site/?trial=../pictures#view=compare&tensor=sample", page.url()).href);
  for (const run of ["a", "b"])
    await card(page, run)
      .getByRole("img", { name: /^sample at step/ })
      .waitFor();
});

test("elements on one trial share a worker and their reads, and let go when the last is removed", async (t) => {
  const chart = '<trialscope-chart src="pytorch-blowup" tensor="Net_fc1.weight"></trialscope-chart>';
  const page = await host(t, chart);
  // A hidden page does not ask for news, which would count among the requests.
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  await charted(page, "Net_fc1.weight: mean");
  const requests = [];
  page.context().on("request", (request) => requests.push(request.url()));
  await page.evaluate(
    (html) => document.body.insertAdjacentHTML("beforeend", html),
    chart.replace("></", ' stat="std"></'),
  );
  await page.evaluate(() => document.body.append(document.querySelector("trialscope-chart")));
  await charted(page, "Net_fc1.weight: std");
  await charted(page, "Net_fc1.weight: mean");
  assert.deepEqual([page.workers().length, requests], [1, []]);

  const closed = new Promise((resolve) => page.workers()[0].once("close", resolve));
  await page.evaluate(() =>
    (window.removed = [...document.querySelectorAll("trialscope-chart")]).forEach((each) => each.remove()),
  );
  await closed;
  await page.evaluate(() => document.body.append(window.removed[0]));
  assert.equal((await charted(page, "Net_fc1.weight: std")).TRAIN.length, 6);
});

test("styles pass neither way, but variables and the theme attribute do", async (t) => {
  const page = await host(
    t,
    `<style>* { color: rgb(1, 2, 3); letter-spacing: 9px; text-align: right; --text: red; --trialscope-surface: rgb(9, 8, 7) }</style>
     <p class="card">ours</p><trialscope-findings src="pytorch-blowup" theme="dark"></trialscope-findings>`,
  );
  await page.getByText("Something went wrong").waitFor();
  const styleOf = (locator) =>
    locator.evaluate((element) =>
      ["color", "letterSpacing", "textAlign", "backgroundColor"].map(
        (name) => getComputedStyle(element)[name],
      ),
    );
  assert.deepEqual(await styleOf(page.getByRole("region", { name: "Findings" })), [
    "rgb(228, 234, 240)",
    "normal",
    "start",
    "rgb(9, 8, 7)",
  ]);
  assert.deepEqual(await styleOf(page.getByText("ours")), [
    "rgb(1, 2, 3)",
    "9px",
    "right",
    "rgba(0, 0, 0, 0)",
  ]);
});

test("a host can give request headers, or a source of its own", async (t) => {
  const page = await host(t, "<trialscope-chart></trialscope-chart>");
  await page.getByText("No trial is set.").waitFor();
  const tokens = new Set();
  page
    .context()
    .on(
      "request",
      (request) => request.url().includes("blowup") && tokens.add(request.headers().authorization),
    );
  const chart = page.locator("trialscope-chart");
  await chart.evaluate((element) =>
    Object.assign(element, { src: "pytorch-blowup", headers: { Authorization: "Bearer x" } }),
  );
  await charted(page, "NaiveLoss_output_0");
  assert.deepEqual([...tokens], ["Bearer x"]);

  await chart.evaluate(
    (element) =>
      (element.source = {
        name: "mine",
        list: async () => ["notes.txt"],
        read: async () => null,
        size: async () => null,
      }),
  );
  await page
    .getByRole("alert")
    .getByText(/^mine: /)
    .waitFor();
  await settled(page);
  assert.equal(await card(page, "NaiveLoss_output_0").count(), 0);
});
