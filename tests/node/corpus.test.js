import assert from "node:assert/strict";
import { cpSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { indexed } from "../support/cli.js";
import { digestPath, flipByte, removeDigest, segmentsOf } from "../support/digest.js";
import { assertRoundedHistograms, assertTrial } from "../support/expectations.js";
import { copyOf, CORPUS, expectedOf, unpack } from "../support/files.js";
import { READERS } from "../support/readers.js";

test("the corpus has a trial from each framework", () => {
  for (const name of ["pytorch-cnn", "tf-session", "xgboost"]) assert.ok(CORPUS.includes(name), name);
});

const removeIndex = (folder) => rmSync(join(folder, "index"), { recursive: true });

/** The digest was made when the last step had not been written. */
function lagging(name, { all_steps: steps }) {
  const folder = unpack(name);
  const early = copyOf(folder, (path) => !path.includes(String(steps.at(-1)).padStart(12, "0")));
  cpSync(join(indexed(early), "digest"), join(folder, "digest"), { recursive: true });
  return folder;
}

function lackOf({ all_steps: steps, step_modes: modes }) {
  const step = steps.at(-1);
  const [mode, number] = modes[step];
  const words = number === step ? `step ${step}` : `${mode} step ${number} \\(global step ${step}\\)`;
  return new RegExp(`the digest lacks ${words}\\.`);
}

for (const name of CORPUS) {
  describe(name, () => {
    const expected = expectedOf(name);
    const digested = indexed(unpack(name));
    const changed = (change) => () => {
      const folder = copyOf(digested);
      change(folder);
      return folder;
    };
    const worker = expected.workers.toSorted()[0];
    const segmentIn = (folder) => join(folder, segmentsOf(folder, worker)[0]);
    const forms = {
      "as smdebug wrote it": [changed(removeDigest)],
      "with no index": [
        changed((folder) => [removeDigest(folder), removeIndex(folder)]),
        { hasShapes: false },
      ],
      "with a digest": [() => digested],
      "with a digest and no index": [changed(removeIndex)],
      "with a digest that lags": [() => lagging(name, expected), { problems: lackOf(expected) }],
      "with damaged rows": [
        changed((folder) => flipByte(segmentIn(folder), 20)),
        { problems: /segment: the record at byte 0 is damaged/ },
      ],
      "with a segment cut short": [
        changed((folder) => truncateSync(segmentIn(folder), 100)),
        { problems: /segment: the file is cut short/ },
      ],
      "with no journal": [
        changed((folder) => rmSync(join(folder, digestPath("journal", worker)))),
        { problems: /journal: its start is damaged or missing/ },
      ],
    };
    for (const [form, [make, options]] of Object.entries(forms)) {
      test(form, async (t) => {
        const folder = make();
        for (const open of Object.values(READERS))
          await assertTrial(await open(t, folder), expected, options);
      });
    }

    test("gives the same traces, overviews, types and bins with a digest as without", async (t) => {
      const [plain, quick] = [await READERS.wasm(t, unpack(name)), await READERS.wasm(t, digested)];
      assert.deepEqual([(await plain.info()).digest, (await quick.info()).digest], ["none", "whole"]);
      const exactly = async (ask) => assert.deepEqual(await ask(quick), await ask(plain));
      await exactly((trial) => trial.overview("max"));
      for (const step of expected.all_steps)
        await exactly(async (trial) =>
          (await trial.trace(step)).tensors.map(({ name, min, saved, flags }) => [name, min, saved, flags]),
        );
      for (const tensor of await plain.tensorNames()) {
        await exactly((trial) => trial.tensorInfo(tensor));
        assertRoundedHistograms(await quick.histograms(tensor), await plain.histograms(tensor));
      }
    });
  });
}
