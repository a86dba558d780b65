// One tensor at one step.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import {
  card,
  charted,
  choose,
  figuresOn,
  inTree,
  legendOf,
  pixelAt,
  press,
  saved,
  served,
  settled,
  tableOf,
  textOf,
  visit,
} from "../support/browser.js";
import { range, watched } from "../support/digest.js";
import { built, ROOT } from "../support/files.js";
import { startView } from "../support/servers.js";
import { record, scalar, vector } from "../support/writer.js";

const tensor = (name, shape, elementAt, more) => ({
  name,
  dtype: "float32",
  shape,
  data: new Float32Array(shape.reduce((a, b) => a * b, 1)).map((_, at) => elementAt(at)),
  ...more,
});

const tensorsAt = (step, worker) => [
  tensor("cube", [2, 3, 5], (at) => at + (at === 7 ? step + worker / 4 : 0)),
  tensor("wide", [200, 300], (at) => ({ [150 * 300 + 290]: NaN, 5: -Infinity })[at] ?? at),
  // The second picture is pure red, and the others are black.
  tensor("batch", [4, 3, 8, 8], (at) => (at >= 192 && at < 256 ? 1 : 0), { role: "input" }),
  tensor("kernel", [3, 3, 2, 70], (at) => at, { role: "weight" }),
  {
    name: "big",
    dtype: "int64",
    shape: [40],
    data: BigInt64Array.from(range(0, 40), (at) => 2n ** 62n + BigInt(at)),
  },
  { name: "words", dtype: "string", shape: [2], data: ["<b>bold</b>", "ç\n😀"] },
  { name: "half", dtype: "bfloat16", shape: [2], data: Uint16Array.of(0x3fc0, 0xff80) },
  { name: "wave", dtype: "complex64", shape: [2], data: Float32Array.of(3, -4, 0.1, 1) },
  { name: "none", dtype: "float32", shape: [0, 2], data: new Float32Array() },
  watched(scalar("loss", 0.1)),
  { ...vector("sometimes", [1, step]), statisticsOnly: step !== 2 },
];

for (const worker of [0, 1]) {
  const steps = [0, 1, 2].map((step) => ({ step, tensors: tensorsAt(step, worker) }));
  record({ folder: join(served, "runs/a"), worker: `worker_${worker}`, workerCount: 2, steps });
}
record({
  folder: join(served, "runs/b"),
  steps: [{ step: 2, tensors: [tensor("cube", [2, 3, 5], (at) => at)] }],
});

const inspect = (t, name, more = "") => visit(t, `site/?trial=../runs#view=inspector&tensor=${name}${more}`);
const grid = (page) => page.getByRole("grid", { name: "Values" });

async function cellsOn(page) {
  await grid(page).waitFor();
  await settled(page);
  return (await grid(page).locator("tbody td").allInnerTexts()).filter(Boolean);
}

async function chosenOn(page) {
  await cellsOn(page);
  return textOf(page.locator("trs-value-table").getByRole("status"));
}

test("any two axes are shown, with the others sliced, at the step on the slider", async (t) => {
  const page = await inspect(t, "cube");
  const { min, max, mean, elements, zeros } = await figuresOn(page);
  assert.deepEqual([min, max, mean, elements, zeros], ["0", "29", "14.56667", "30", "1"]);
  assert.deepEqual((await cellsOn(page)).slice(4, 9), ["4", "5", "6", "9", "8"]);
  await page.getByRole("slider", { name: "Step", exact: true }).fill("1");
  assert.deepEqual((await cellsOn(page)).slice(4, 9), ["4", "5", "6", "8", "8"]);

  await choose(page, "Rows", "axis 2");
  await choose(page, "Columns", "axis 0");
  await page.getByRole("slider", { name: "Axis 1" }).fill("2");
  assert.deepEqual(
    await cellsOn(page),
    range(10, 15)
      .flatMap((at) => [at, at + 15])
      .map(String),
  );
  await page.mouse.click(...(await pixelAt(page, "Heat map", 1, 3)));
  assert.equal(await chosenOn(page), "[1, 2, 3] 28");
  await grid(page).press("ArrowUp");
  assert.equal(await chosenOn(page), "[1, 2, 2] 27");
});

test("it jumps to the first NaN and the first infinity, on whichever page they are", async (t) => {
  const page = await inspect(t, "wide");
  await press(page, "First NaN");
  await page.getByText("This is the part [128:200, 256:300].").waitFor();
  assert.equal(await chosenOn(page), "[150, 290] NaN");
  await press(page, "First infinity");
  await page.getByText("This is the part [0:128, 0:256].").waitFor();
  assert.equal(await chosenOn(page), "[0, 5] −inf");
});

test("it shows the difference from another step, worker and run", async (t) => {
  const page = await inspect(t, "cube", "&at=0,1,2");
  const cases = { "step 1": ["8", 1], worker_1: ["9.25", -0.25], b: ["7", 2] };
  for (const [other, [theirs, difference]] of Object.entries(cases)) {
    await settled(page);
    await choose(page, "Compare with", other);
    assert.match(
      await legendOf(page, `Difference from ${other}`),
      new RegExp(`1 of the 15 shown differ, by up to ${Math.abs(difference)}\\.`),
    );
    assert.equal(
      await chosenOn(page),
      `[0, 1, 2] 9 here, ${theirs} in ${other}: a difference of ${difference}`,
    );
  }
  assert.equal((await figuresOn(page)).mean, "14.56667 14.5 0.0667");
  await press(page, "Previous step");
  await page.getByRole("alert").getByText("b has no step 1.").waitFor();
});

test("images and filters are shown as pictures, and lead to their values", async (t) => {
  const page = await inspect(t, "batch");
  await charted(page, "Images");
  const colours = await card(page, "Images")
    .getByRole("img")
    .evaluate((canvas) =>
      [1, 3, 5].map((eighths) =>
        canvas
          .getContext("2d")
          .getImageData((canvas.width * eighths) / 8, 20, 1, 1)
          .data.join(),
      ),
    );
  assert.deepEqual(colours, ["0,0,0,255", "255,0,0,255", "0,0,0,255"]);

  await inTree(page, "kernel").click();
  await charted(page, "Filters 0 to 63 of 70");
  await page.getByRole("slider", { name: "Axis 3" }).fill("69");
  assert.deepEqual((await tableOf(page, "Filters 64 to 69 of 70")).at(-1), {
    picture: "69",
    y: "2",
    x: "2",
    channel: "0",
    value: "1189",
  });
  await page.mouse.click(...(await pixelAt(page, "Filters 64 to 69 of 70", 5, 5)));
  assert.deepEqual(
    await cellsOn(page),
    range(0, 9).map((at) => String(64 + 140 * at)),
  );
});

test("every dtype's values are exact, strings stay text, and numpy reads the download", async (t) => {
  const page = await inspect(t, "loss");
  const cases = {
    loss: [["0.1"], "float32 () 0.10000000149011612"],
    big: [["4611686018427387904", "4611686018427387905"], `int64 (40,) ${2n ** 62n + 39n}`],
    words: [["<b>bold</b>", "ç\n😀"], "<U11 (2,) ç\n😀"],
    half: [["1.5", "−inf"], "float32 (2,) -inf"],
    wave: [["3-4j", "0.1+1j"], "complex64 (2,) (0.10000000149011612+1j)"],
    cube: [["0", "1"], "float32 (2, 3, 5) 29.0"],
  };
  const load =
    "import io, sys, numpy; a = numpy.load(io.BytesIO(sys.stdin.buffer.read())); print(a.dtype, a.shape, a.flat[-1].item())";
  for (const [name, [cells, loaded]] of Object.entries(cases)) {
    await inTree(page, name).click();
    assert.deepEqual((await cellsOn(page)).slice(0, 2), cells);
    const file = await saved(page, page.getByRole("button", { name: "Download .npy" }));
    assert.equal(file.name, `a_${name}_step_2_worker_0.npy`);
    assert.equal(
      execFileSync(join(ROOT, ".venv/bin/python"), ["-c", load], {
        input: file.bytes,
        encoding: "utf8",
      }).trim(),
      loaded,
    );
  }
  await inTree(page, "none").click();
  await page.getByText("This tensor has no elements.").waitFor();
});

test("where only statistics were kept it says so, and offers the nearest stored step", async (t) => {
  const page = await inspect(t, "sometimes", "&step=0");
  await page.getByText("Only its statistics were kept at this step").waitFor();
  assert.deepEqual(
    (await tableOf(page, "Histogram")).map(({ lower, count }) => [lower, count]),
    [
      ["0", "1"],
      ["1", "1"],
    ],
  );
  await press(page, "Go to step 2, the nearest stored");
  assert.deepEqual(await cellsOn(page), ["1", "2"]);
});

test("a large tensor opens by the slice on screen, and downloads whole", async (t) => {
  const folder = join(served, "large");
  const elements = 9 << 20;
  execFileSync(built("tests/bench/write"), ["values", folder, "1", "1", String(elements)]);
  const page = await visit(t, "site/");
  let bytes = 0;
  page
    .context()
    .on(
      "response",
      (response) =>
        response.url().endsWith(".tfevents") &&
        response.request().method() === "GET" &&
        (bytes += Number(response.headers()["content-length"])),
    );
  await page.goto(`${await startView(t, folder)}#view=inspector&at=${elements - 1}`);
  const last = Number((await cellsOn(page)).at(-1));
  assert.ok(bytes > 0 && bytes < elements / 20, `${bytes} bytes`);
  const file = await saved(page, page.getByRole("button", { name: "Download .npy" }));
  assert.deepEqual(
    [file.bytes.length, file.bytes.readFloatLE(file.bytes.length - 4)],
    [128 + 4 * elements, Math.fround(last)],
  );
});
