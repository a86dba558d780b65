// Boxes, keys, labels and downloads, as they are met in use.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  barriersOn,
  card,
  choose,
  figuresOn,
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
import { range } from "../support/digest.js";
import { unpack } from "../support/files.js";
import { record, scalar, startJob, vector } from "../support/writer.js";

const box = (page, name = "Step number") => page.getByRole("spinbutton", { name });
const fieldOf = (page, name) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get(name);
const shaped = (name, shape, numbers) => ({ ...vector(name, numbers), shape });

async function go(page, fragment) {
  await page.evaluate((hash) => (location.hash = hash), fragment);
  await settled(page);
}

async function enter(page, text, name) {
  await box(page, name).fill(text);
  await box(page, name).press("Enter");
  await settled(page);
  return box(page, name).inputValue();
}

test("a classifier with two modes", async (t) => {
  unpack("pytorch-cnn", served);
  const page = await visit(
    t,
    "site/?trial=../pytorch-cnn#view=inspector&tensor=conv_output_0&as=values&step=4",
  );
  const place = async () => [
    await page.getByRole("slider", { name: "Step", exact: true }).getAttribute("aria-valuetext"),
    await box(page).inputValue(),
  ];

  await t.test("a box shows the number in force, whatever was typed", async () => {
    assert.deepEqual([await enter(page, "3"), await enter(page, "")], ["4", "4"]);
    assert.deepEqual([await enter(page, "999"), await enter(page, "999")], ["22", "22"]);
    for (const typed of ["99", "98"]) assert.equal(await enter(page, typed, "Index along axis 0"), "7");
    await box(page).fill("5");
    await box(page).press("Escape");
    assert.deepEqual(await place(), ["TRAIN step 22", "22"]);
  });

  await t.test("its arrows go to the next step that there is", async () => {
    await box(page).press("ArrowDown");
    await settled(page);
    assert.deepEqual(await place(), ["TRAIN step 20", "20"]);
  });

  await t.test("either mode's numbers can be reached from the other's", async () => {
    await go(page, "view=trace&step=7");
    assert.deepEqual(await place(), ["EVAL step 1", "1"]);
    await enter(page, "12");
    assert.deepEqual(await place(), ["TRAIN step 12", "12"]);
    await choose(page, "Counted in", "EVAL step");
    await enter(page, "2");
    assert.deepEqual(await place(), ["EVAL step 2", "2"]);
    await choose(page, "Counted in", "TRAIN step");
    await enter(page, "2");
    assert.deepEqual(await place(), ["TRAIN step 2", "2"]);
  });

  await t.test("an error has the page's names for the run and the step, and no idle button", async () => {
    await go(page, "view=inspector&tensor=gradient/Net_fc.weight&step=8&against=step:14");
    assert.match(await textOf(page.getByRole("alert")), /^pytorch-cnn: .* not recorded .*at any EVAL step/);
    await go(page, "view=tensors&tensor=absent");
    assert.match(await textOf(page.getByRole("alert")), /^pytorch-cnn has no tensor named "absent"/);
    assert.equal(await page.getByRole("button", { name: "Try again" }).count(), 0);
  });

  await t.test("the loss's inputs give a confusion matrix", async () => {
    await go(page, "view=overview");
    const heading = "Confusion matrix at EVAL step 7";
    assert.match(await legendOf(page, heading), /of 8 are right.*CrossEntropyLoss_input_0/);
    assert.equal((await tableOf(page, heading)).length, 10);
  });
});

test("a loss's scores are read along their classes' axis, and its logits by their sign", async (t) => {
  const cases = {
    // Two classes, at two places in each of two sequences.
    CrossEntropyLoss: [shaped("", [2, 2, 2], [9, 8, 1, 2, 1, 2, 9, 8]), shaped("", [2, 2], [0, 0, 1, 1])],
    BCEWithLogitsLoss: [vector("", [-3, -0.2, 0.2, 7]), vector("", [0, 0, 1, 1])],
  };
  for (const [loss, inputs] of Object.entries(cases)) {
    const tensors = inputs.map((input, at) => ({ ...input, name: `${loss}_input_${at}` }));
    record({ folder: join(served, "losses", loss), steps: [{ step: 0, tensors }] });
  }
  const page = await visit(t, "site/?trial=../losses");
  for (const loss of Object.keys(cases)) {
    await go(page, `view=overview&run=${loss}`);
    assert.match(
      await legendOf(page, "Confusion matrix at step 0"),
      new RegExp(`100% of 4 are right.*${loss}`),
    );
  }
});

test("a job with two workers", async (t) => {
  const folder = join(served, "workers");
  const numbers = range(0, 200 * 300);
  const stepOf = (step, ...more) => ({
    step,
    mode: "TRAIN",
    modeStep: step - 100,
    tensors: [vector("v", numbers.slice(0, 2100)), ...more],
  });
  const jobs = [0, 1].map((rank) => startJob(t, { folder, worker: `worker_${rank}`, workerCount: 2 }));
  await jobs[0].write([stepOf(100), stepOf(101), stepOf(102)]);
  await jobs[1].write([stepOf(100), stepOf(101, shaped("m", [200, 300], numbers)), stepOf(102)]);
  const page = await visit(t, "site/?trial=../workers#view=inspector&tensor=v");

  await t.test("a refresh leaves typing alone", async () => {
    await figuresOn(page);
    await box(page).fill("1");
    for (const job of jobs) await job.write([stepOf(103)]);
    await page.locator('[aria-valuetext="TRAIN step 3"]').waitFor();
    assert.equal(await box(page).inputValue(), "1");
    await box(page).press("Enter");
    await page.locator('[aria-valuetext="TRAIN step 1"]').waitFor();
  });

  await t.test("arrows cross the edges of the values that are loaded, and keep the step", async () => {
    const walks = [
      ["v", "2047", ["ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft", "ArrowLeft"], "2046"],
      ["m", "127,255", ["ArrowRight", "ArrowDown", "ArrowRight"], String(128 * 300 + 257)],
    ];
    for (const [tensor, at, keys, value] of walks) {
      await go(page, `view=inspector&tensor=${tensor}&step=101&at=${at}`);
      await page.getByRole("grid").focus();
      for (const key of keys) await page.keyboard.press(key);
      await settled(page);
      assert.equal(await page.getByRole("gridcell", { selected: true }).innerText(), value);
      assert.equal(fieldOf(page, "step"), "101");
    }
  });

  await t.test("the table fills its room, and says how much more there is", async () => {
    await go(page, "view=inspector&tensor=m&step=101");
    await page.getByText(/^Columns 0 to \d\d of 300/).waitFor();
    const shown = await page.getByRole("grid").getByRole("columnheader", { name: /\d/ }).count();
    await press(page, "Later columns");
    await press(page, "Later rows");
    await page.getByText("Rows 12 to 23 of 200").waitFor();
    assert.equal(await page.getByRole("gridcell", { selected: true }).innerText(), String(12 * 300 + shown));
    assert.deepEqual(await barriersOn(page), []);
  });

  await t.test("downloads are named by tensor, mode step and worker", async () => {
    const nameOf = async (within, name) =>
      (await saved(page, within.getByRole("button", { name }).last())).name;
    await go(page, "view=inspector&tensor=m&step=101");
    const names = [await nameOf(page, "Download .npy")];
    for (const heading of ["Histogram", "Heat map", "m: mean"])
      names.push(await nameOf(card(page, heading), "CSV"));
    await go(page, "view=tensors&tensor=v&mode=TRAIN");
    for (const heading of ["Distribution", "Quantiles"]) names.push(await nameOf(card(page, heading), "PNG"));
    await go(page, "view=trace&step=102&worker=worker_1");
    names.push(await nameOf(page, "CSV"));
    assert.deepEqual(names, [
      "m_TRAIN_step_1_worker_1.npy",
      "m_histogram_TRAIN_step_1_worker_1.csv",
      "m_heat_map_0-128_0-256_TRAIN_step_1_worker_1.csv",
      "m_mean_worker_1.csv",
      "v_distribution_TRAIN_worker_0.png",
      "v_quantiles_TRAIN_worker_0.png",
      "trace_TRAIN_step_2_worker_1.csv",
    ]);
  });
});

test("a deep model that is recorded now and then", async (t) => {
  const nameOf = (layer, part) =>
    `gradient/GPT_transformer.h.${layer}.attention.projection_${"abcdefghijklmnopqrstuvwxyzAB"[part]}.weight`;
  const gradients = range(0, 12)
    .reverse()
    .flatMap((layer) => range(0, 28).map((part) => vector(nameOf(layer, part), [1, 2], "gradients")));
  const tensorsAt = (step) => [
    scalar("loss", 1 / (1 + step)),
    ...(step % 10 === 0 ? gradients : []),
    ...(step % 4 === 0 ? [vector("fourth", [1, 2], "weights")] : []),
    ...(step < 10 || step >= 30 ? [vector("lapsed", [1, 2], "weights")] : []),
  ];
  record({
    folder: join(served, "deep"),
    steps: range(0, 40).map((step) => ({ step, tensors: tensorsAt(step) })),
  });
  const page = await visit(t, "site/?trial=../deep");

  /** The texts that are painted on canvases meanwhile. */
  async function paintedBy(action) {
    await page.evaluate(() => {
      const { prototype } = CanvasRenderingContext2D;
      window.fillText ??= prototype.fillText;
      window.painted = new Set();
      prototype.fillText = function (text, ...rest) {
        window.painted.add(text);
        window.fillText.call(this, text, ...rest);
      };
    });
    await action();
    await settled(page);
    return page.evaluate(() => [...window.painted]);
  }

  await t.test("the health map is blank only where a tensor lapsed", async () => {
    const blankSteps = async (layers) => {
      await go(page, `layers=${layers}`);
      const [[left, y], [right]] = [
        await pixelAt(page, "Health map", 0, 30),
        await pixelAt(page, "Health map", 39),
      ];
      const isPainted = await card(page, "Health map")
        .getByRole("img")
        .evaluate(
          (canvas, [places, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            const alphaAt = (x) => canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data[3];
            return places.map((x) => alphaAt(x) === 255);
          },
          [range(0, 40).map((step) => left + ((right - left) * step) / 39), y],
        );
      return range(0, 40).filter((step) => !isPainted[step]);
    };
    assert.deepEqual(await blankSteps(nameOf(3, 3)), []);
    assert.deepEqual(await blankSteps("fourth"), []);
    assert.deepEqual(await blankSteps("lapsed"), range(10, 30));
    await go(page, `layers=${nameOf(3, 3)}`);
    const rows = await tableOf(page, "Health map");
    assert.deepEqual(
      rows.map((row) => row["first global step"]),
      ["0", "10", "20", "30"],
    );
    await page.mouse.click(...(await pixelAt(page, "Health map", 18, 30)));
    await figuresOn(page);
    assert.equal(fieldOf(page, "step"), "10");
  });

  await t.test("a search puts the very layer before those whose numbers begin with its own", async () => {
    await go(page, "view=tensors");
    await page.getByRole("searchbox", { name: "Search tensors" }).fill("h.1");
    await page.keyboard.press("Enter");
    assert.equal(fieldOf(page, "tensor"), nameOf(1, 0));
    await go(page, "layers=h.1");
    const rows = await tableOf(page, "Health map");
    assert.deepEqual([...new Set(rows.map(({ tensor }) => /\d+/.exec(tensor)[0]))], ["1"]);
  });

  await t.test("every name means every name", async () => {
    await go(page, "view=overview");
    const painted = await paintedBy(() => press(page, "Every name"));
    assert.equal(painted.filter((text) => text.endsWith(".weight")).length, gradients.length);
  });

  await t.test("on a phone, labels keep their layer's number", async () => {
    const painted = await paintedBy(async () => {
      await page.setViewportSize({ width: 390, height: 800 });
      await page.waitForFunction(() => window.painted.has("lapsed"));
    });
    const layers = painted.filter((text) => text.endsWith("weight")).map((text) => /\d+/.exec(text)?.[0]);
    assert.deepEqual([...new Set(layers)], range(0, 12).reverse().map(String));

    await go(page, "view=trace&step=10");
    const row = page.getByRole("option").and(page.getByTitle(nameOf(11, 0), { exact: true }));
    await row.scrollIntoViewIfNeeded();
    const [number, name] = [
      await row.locator('[data-text="11"]').boundingBox(),
      await row.locator(".name").boundingBox(),
    ];
    assert.ok(number.width > 0 && number.x >= name.x && number.x + number.width <= name.x + name.width);
  });
});
