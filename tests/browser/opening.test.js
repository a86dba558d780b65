// Every way into the page ends at the same chart.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { zipOf } from "../support/archives.js";
import { charted, choose, drop, inTree, press, served, server, tableOf, visit } from "../support/browser.js";
import { assertClose, numberOf } from "../support/expectations.js";
import { built, expectedOf, newFolder, ROOT, unpack } from "../support/files.js";
import { startHandler, startPythonServer, startView } from "../support/servers.js";

const CASE = "pytorch-ddp";
const folder = unpack(CASE, served);
const expected = expectedOf(CASE);

const LOSS = "CrossEntropyLoss_output_0";

async function assertChart(page, tensor, mode, worker, stat) {
  const quantity = { l2: "L2 norm" }[stat] ?? stat;
  const rows = await tableOf(page, stat === "value" ? tensor : `${tensor}: ${quantity}`);
  assert.deepEqual(
    rows.map((row) => Number(row["mode step"])),
    expected.steps[mode],
  );
  const samples = expected.tensors[tensor].samples.filter(
    (sample) => sample.worker === worker && expected.step_modes[sample.step][0] === mode,
  );
  assert.ok(samples.length > 0);
  for (const { step, stats } of samples) {
    const row = rows.find((each) => Number(each["global step"]) === step);
    assertClose(
      Number(row[quantity]),
      numberOf(stats[stat === "value" ? "mean" : stat]),
      `${tensor} at ${step}`,
    );
  }
}

async function explore(page) {
  await press(page, "EVAL");
  await assertChart(page, LOSS, "EVAL", "worker_0", "value");
  await press(page, "TRAIN");
  await choose(page, "Worker", "worker_1");
  await assertChart(page, LOSS, "TRAIN", "worker_1", "value");
  await press(page, "Tensors");
  await inTree(page, "gradient/Net_fc1.weight").click();
  await choose(page, "Statistic", "L2 norm");
  await assertChart(page, "gradient/Net_fc1.weight", "TRAIN", "worker_1", "l2");
  assert.equal(page.workers().length, 1);
}

async function visitEmpty(t) {
  const page = await visit(t, "site/");
  await page.getByText("Drop a run here").waitFor();
  return page;
}

describe("a trial from smdebug", () => {
  test("by URL", async (t) => explore(await visit(t, `site/?trial=${server}${CASE}`)));

  test("through trialscope view", async (t) => explore(await visit(t, await startView(t, folder))));

  test("by picking its folder", async (t) => {
    const page = await visitEmpty(t);
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Choose a folder…")]);
    await chooser.setFiles(folder);
    await explore(page);
    assert.equal(await page.title(), `${CASE} · trialscope`);
  });

  test("by dropping its folder", async (t) => {
    const page = await visitEmpty(t);
    await drop(page, [folder]);
    await explore(page);
  });

  test("by dropping what is in its folder", async (t) => {
    const page = await visitEmpty(t);
    await drop(
      page,
      readdirSync(folder).map((name) => join(folder, name)),
    );
    await explore(page);
  });
});

test("the sample opens from a host that lists no folders and knows no wasm type", async (t) => {
  const { address } = await startHandler(t, (request, response) => {
    const path = join(built("site"), new URL(request.url, server).pathname);
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return response.writeHead(403).end();
    const type =
      { js: "text/javascript", html: "text/html", css: "text/css" }[path.split(".").at(-1)] ??
      "application/octet-stream";
    response.writeHead(200, { "Content-Type": type }).end(readFileSync(path));
  });
  const page = await visit(t, `${address}index.html`);
  await page.getByRole("link", { name: /blows up/ }).click();
  const rows = await tableOf(page, "loss");
  const of = (mode) => rows.filter(({ line }) => line === mode);
  assert.deepEqual([of("TRAIN").length, of("EVAL").length, of("TRAIN").at(-1).value], [300, 36, "nan"]);
  assert.equal(await page.getByText(/problems? in this trial/).count(), 0);
});

test("opening shows its progress, and can be cancelled and tried again", async (t) => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const { address } = await startHandler(t, async (request, response) => {
    if (request.url.endsWith("6_worker_1.json")) await held;
    const answer = await fetch(new URL(request.url, server));
    response
      .writeHead(answer.status, { "Content-Type": answer.headers.get("Content-Type") })
      .end(Buffer.from(await answer.arrayBuffer()));
  });
  const page = await visit(t, `${address}site/?trial=../${CASE}/`);
  await page.getByText(/Opening pytorch-ddp \d+ of \d+/).waitFor();
  assert.ok(await page.getByRole("progressbar").evaluate(({ value }) => value > 0));
  await press(page, "Cancel");
  await page.getByRole("alert").getByText("Cancelled.").waitFor();
  release();
  await press(page, "Try again");
  await charted(page, LOSS);
  assert.equal(await page.getByRole("progressbar").count(), 0);
});

test("several addresses can be switched between, and a tab keeps the focus as a run opens", async (t) => {
  unpack("unfinished", served);
  const page = await visit(t, "about:blank");
  const tab = (name) => page.getByRole("button", { name, exact: true });
  await page.context().route(
    "**/*6_worker_1.json",
    async (route) => {
      await tab("Compare").focus();
      await route.continue();
    },
    { times: 1 },
  );
  await page.goto(`${server}site/?trial=../${CASE}&trial=../unfinished`);
  await tab("Inspector").waitFor();
  assert.ok(await tab("Compare").evaluate((button) => button.matches(":focus")));
  await press(page, "Tensors");
  await choose(page, "Run", "unfinished");
  await charted(page, "w: mean");
});

test("a dropped folder of runs lists them, and leaves out what is no run", async (t) => {
  const runs = newFolder();
  for (const name of ["old/a", "notes"]) mkdirSync(join(runs, name), { recursive: true });
  unpack("unfinished", join(runs, "old/a"));
  unpack(CASE, runs);
  const page = await visitEmpty(t);
  await drop(page, [runs]);
  await choose(page, "Run", CASE);
  await charted(page, LOSS);
  const names = await page.getByRole("combobox", { name: "Run" }).getByRole("option").allInnerTexts();
  assert.deepEqual(
    names.map((name) => name.trim()),
    ["old/a/unfinished", CASE],
  );
});

test("an archive can be chosen", async (t) => {
  const page = await visitEmpty(t);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Choose an archive…")]);
  await chooser.setFiles(join(ROOT, `tests/fixtures/${CASE}.tar.gz`));
  await charted(page, LOSS);
});

describe("what cannot be opened says why", () => {
  const alertOf = (page) => page.getByRole("alert").textContent();

  test("a folder one level too low, after which the right one opens", async (t) => {
    const page = await visitEmpty(t);
    await drop(page, [join(folder, "events")]);
    assert.match(await alertOf(page), /events: this folder is inside a trial/);
    await drop(page, [folder]);
    await charted(page, LOSS);
    await page.evaluate(() => (location.hash = "view=tensors&tensor=Net_fc1.weight"));
    await charted(page, "Net_fc1.weight: mean");
    await page.evaluate(() => history.go(-2));
    assert.match(await alertOf(page), /inside a trial/);
    await page.goBack();
    await page.getByText("Drop a run here").waitFor();
  });

  test("a file", async (t) => {
    const page = await visitEmpty(t);
    await drop(page, [join(folder, "training_job_end.ts")]);
    assert.match(await alertOf(page), /training_job_end.ts: this is a file/);
  });

  test("a wrong archive, after which another can be chosen, and is not said to be followed", async (t) => {
    const page = await visitEmpty(t);
    const pick = async (button, path) => {
      const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, button)]);
      await chooser.setFiles(path);
    };
    const wrong = join(newFolder(), "wrong.zip");
    writeFileSync(wrong, "no archive");
    await pick("Choose an archive…", wrong);
    assert.match(await alertOf(page), /wrong.zip: this is no zip/);
    assert.doesNotMatch(await alertOf(page), /Try again/);

    const assertUnfollowed = async () => {
      await page.getByTitle("this copy cannot change").waitFor();
      assert.equal(await page.getByText("following").count(), 0);
    };
    const archive = join(ROOT, "tests/fixtures/unfinished.tar.gz");
    await pick("Choose an archive…", archive);
    await assertUnfollowed();
    await pick("Open an archive", wrong);
    await pick("Choose a folder…", unpack("unfinished"));
    await assertUnfollowed();
    await page.goto(await startView(t, archive));
    await assertUnfollowed();
  });

  test("a zip that cannot be unpacked, and a picked file that has changed, which no retry helps", async (t) => {
    zipOf(folder, "bzip2", join(served, "bzip2.zip"));
    const page = await visit(t, "site/?trial=../bzip2.zip#view=inspector&tensor=Net_fc1.weight");
    assert.match(await alertOf(page), /not deflate/);
    assert.doesNotMatch(await alertOf(page), /Try again/);

    const archive = zipOf(join(built("site"), "samples/healthy"), "stored");
    const [chooser] = await Promise.all([
      page.waitForEvent("filechooser"),
      press(page, "Choose an archive…"),
    ]);
    await chooser.setFiles(archive);
    await charted(page, "loss");
    utimesSync(archive, 1, 1);
    await press(page, "Step trace");
    await page
      .getByText(/since it was opened: choose it again/)
      .first()
      .waitFor({ state: "attached" });
    assert.equal(await page.getByRole("button", { name: "Try again" }).count(), 0);
  });

  test("a wrong address", async (t) => {
    const page = await visit(t, "site/?trial=absent");
    assert.match(await page.getByRole("alert").innerText(), /\nabsent: .*HTTP 404/);
    assert.doesNotMatch(await page.getByRole("alert").innerText(), /http:|Try again/);
    assert.ok((await alertOf(page)).includes(`${server}site/absent`));
  });

  test("a server that does not allow the page", async (t) => {
    assert.match(
      await alertOf(await visit(t, `site/?trial=${await startPythonServer(t, newFolder())}`)),
      /CORS/,
    );
  });
});
