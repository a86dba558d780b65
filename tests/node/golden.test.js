// What users have stored must open, whole, in every later release.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRoundedHistograms, assertTrial } from "../support/expectations.js";
import { unpack } from "../support/files.js";
import { GOLDEN_ATTEMPTS } from "../support/golden.js";
import { openInWasm, READERS } from "../support/readers.js";
import { expectationOf, record, scalar } from "../support/writer.js";

/** Leaves out most of the loss's samples, each of which would read its whole series again. */
function expectedAt(attempt) {
  const expected = expectationOf(GOLDEN_ATTEMPTS[attempt]);
  const { loss } = expected.tensors;
  loss.samples = loss.samples.filter(({ step }) => step % 100 === 0 || step > 1020);
  return expected;
}

for (const [build, open] of Object.entries(READERS)) {
  test(`the golden trial of version 1, ${build}`, async (t) => {
    const folder = unpack("golden-1");
    for (const attempt of GOLDEN_ATTEMPTS.keys())
      await assertTrial(await open(t, folder, { attempt }), expectedAt(attempt));
    const trial = await open(t, folder);
    assert.deepEqual(await trial.verify(), {
      ok: true,
      records: { sound: 24, unchecked: 0, damaged: 0 },
      digestSteps: 1045,
      problems: [],
    });
    const { role, module } = await trial.tensorInfo("fc.weight");
    assert.deepEqual([role, module], ["weight", "fc"]);
    assert.equal((await trial.timeline()).firstNonFinite[1036], "gradient");
    const { high } = await trial.overview("max", { maxPoints: 8, worker: "worker_0" });
    assert.deepEqual([high[1][0], high[1][1]], [1, Math.fround(1 / 145)]);
  });
}

test("its bins are those of its values", async (t) => {
  const [worker] = GOLDEN_ATTEMPTS[1];
  const stored = worker.steps.flatMap(({ step, tensors }) => {
    const kept = tensors.filter(({ name }) => name === "fc.weight" || name === "gradient");
    return { step, tensors: kept.map((tensor) => ({ ...tensor, statisticsOnly: false })) };
  });
  const [golden, plain] = [
    await openInWasm(t, unpack("golden-1")),
    await openInWasm(t, record({ steps: stored, noDigest: true })),
  ];
  for (const name of ["fc.weight", "gradient"]) {
    assertRoundedHistograms(
      await golden.histograms(name, { worker: "worker_0" }),
      await plain.histograms(name),
    );
  }
});

test("it can be resumed", async (t) => {
  const folder = unpack("golden-1");
  record({ folder, workerCount: 2, resume: true, steps: [{ step: 2000, tensors: [scalar("loss", 5)] }] });
  const { step } = await (await openInWasm(t, folder)).series("loss", { worker: "worker_0" });
  assert.deepEqual([step.length, step.at(-1)], [1043, 2000]);
});
