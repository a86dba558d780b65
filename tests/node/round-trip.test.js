// Written by the native library, read by wasm.
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { indexed } from "../support/cli.js";
import { removeDigest } from "../support/digest.js";
import { assertRoundedHistograms, assertTrial } from "../support/expectations.js";
import { eventsPath, newFolder } from "../support/files.js";
import { randomWorkers } from "../support/random-trial.js";
import { openInWasm, READERS } from "../support/readers.js";
import { DTYPES, numbersOf } from "../support/reference.js";
import { expectationOf, record, scalar } from "../support/writer.js";

const SEEDS = Number(process.env.SEEDS ?? 12);
const removeIndex = (folder) => rmSync(join(folder, "index"), { recursive: true, force: true });

describe("random trials", () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    test(`seed ${seed}`, async (t) => {
      const workers = randomWorkers(seed);
      const storing = workers.map(({ steps, ...worker }) => ({
        ...worker,
        steps: steps.map((step) => ({
          ...step,
          tensors: step.tensors.map((each) => ({ ...each, statisticsOnly: false })),
        })),
      }));
      const [watchedFolder, folder] = [workers, storing].map((all) => {
        const folder = newFolder();
        for (const worker of all) record({ folder, ...worker });
        return folder;
      });
      const digested = await READERS[seed % 2 ? "wasm" : "native"](t, watchedFolder);
      await assertTrial(digested, expectationOf(workers));
      assert.deepEqual((await digested.verify()).problems, []);

      const expected = expectationOf(storing);
      removeDigest(folder);
      await assertTrial(await openInWasm(t, folder), expected);
      removeIndex(folder);
      const [wasm, native] = [await READERS.wasm(t, folder), await READERS.native(t, folder)];
      await assertTrial(wasm, expected);
      for (const name of await wasm.tensorNames()) {
        assert.deepEqual(await native.series(name), await wasm.series(name), name);
        assertRoundedHistograms(await digested.histograms(name), await wasm.histograms(name));
      }
    });
  }
});

test("every bit pattern of every narrow float widens to its number", async (t) => {
  const tensors = Object.entries(DTYPES)
    .filter(([, { decode }]) => decode)
    .map(([dtype, { array }]) => {
      const data = array.from({ length: 256 ** array.BYTES_PER_ELEMENT }, (_, bits) => bits);
      return { name: dtype, dtype, shape: [data.length], data };
    });
  const trial = await openInWasm(t, record({ steps: [{ step: 0, tensors }] }));
  assert.equal(tensors.length, 4);
  for (const { dtype, data } of tensors) {
    assert.deepEqual([...(await trial.value(dtype, 0, { widen: true })).data], numbersOf(dtype, data));
  }
});

describe("records larger than one read", () => {
  const data = Float64Array.from({ length: 2_300_000 }, (_, i) =>
    i % 100_000 === 7 ? NaN : 1000 + Math.sin(i),
  );
  const strings = Array.from({ length: 9 }, (_, i) => String(i).repeat(1 << 20));
  const medium = Float32Array.from({ length: 40_000 }, (_, i) => i);
  const tensors = [
    scalar("before", 1),
    { name: "large", dtype: "float64", shape: [data.length], data },
    ...[1, 2, 3].map((i) => ({ name: `medium${i}`, dtype: "float32", shape: [medium.length], data: medium })),
    { name: "strings", dtype: "string", shape: [strings.length], data: strings },
    scalar("after", 2),
  ];
  const worker = { checksums: true, steps: [{ step: 4, mode: "EVAL", modeStep: 1, tensors }] };

  test("come back whole, with a digest and with no index, and alike in both builds", async (t) => {
    const folder = record(worker);
    const expected = expectationOf([worker]);
    await assertTrial(await openInWasm(t, folder), expected);
    removeDigest(folder);
    removeIndex(folder);
    const [wasm, native] = [await READERS.wasm(t, folder), await READERS.native(t, folder)];
    await assertTrial(wasm, expected);
    assert.deepEqual(await native.series("large"), await wasm.series("large"));
    await assertTrial(await openInWasm(t, indexed(folder)), expected);
  });

  test("are held to their checksum", async (t) => {
    const file = join(record(worker), eventsPath(4));
    const bytes = readFileSync(file);
    bytes[10_000_000] ^= 1;
    writeFileSync(file, bytes);
    const trial = await openInWasm(t, join(file, "../../.."));
    await assert.rejects(trial.value("large", 4), { code: "damaged", message: /checksum/ });
    assert.deepEqual([...(await trial.value("after", 4)).data], [2]);
  });
});
