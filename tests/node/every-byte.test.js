// The bytes of a small trial are flipped, and its files cut at them: at every 13th, or with STRIDE=1 at every one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isWhollyTrusted, smallTrial, trustedAnswers, wrongAmong } from "../support/damage.js";
import { JOURNAL } from "../support/digest.js";
import { filesUnder, instantSource } from "../support/memory-source.js";

const STRIDE = Number(process.env.STRIDE ?? 13);

function* damagesTo(bytes, isCut) {
  for (let at = 0; at < bytes.length; at += STRIDE) {
    yield [`with byte ${at} flipped`, bytes.with(at, bytes[at] ^ (1 << (at % 8)))];
    if (isCut) yield [`cut to ${at} bytes`, bytes.subarray(0, at)];
  }
}

const TRIALS = {
  "that has ended": {},
  "whose job died": { dies: true },
  "with checksums and no digest": { checksums: true, noDigest: true },
};

for (const [name, options] of Object.entries(TRIALS)) {
  test(`a trial ${name} gives the right answer, or reports the damage`, async (t) => {
    const files = filesUnder(smallTrial(options));
    const right = await trustedAnswers(instantSource(files));
    assert.ok(isWhollyTrusted(right));
    const silent = [];
    const counts = { bytes: 0, cases: 0, reported: 0 };
    for (const [path, sound] of files) {
      counts.bytes += sound.length;
      for (const [damage, bytes] of damagesTo(sound, !(options.dies && path === JOURNAL))) {
        const answers = await trustedAnswers(instantSource(new Map(files).set(path, bytes)));
        const wrong = wrongAmong(answers, right);
        if (wrong.length > 0) silent.push(`${path} ${damage}: ${wrong.join(", ")}`);
        counts.cases++;
        counts.reported += !isWhollyTrusted(answers);
      }
    }
    t.diagnostic(JSON.stringify(counts));
    assert.deepEqual(silent, []);
  });
}

test("a running job's journal, cut, is right as far as it goes, and calls no later step complete", async (t) => {
  const files = filesUnder(smallTrial({ dies: true }));
  const journal = files.get(JOURNAL);
  const right = await trustedAnswers(instantSource(files));
  const lengths = new Set();
  for (let at = 0; at < journal.length; at += STRIDE) {
    const { timeline, series } = await trustedAnswers(
      instantSource(files.set(JOURNAL, journal.subarray(0, at))),
    );
    if (!timeline) continue;
    const length = timeline.complete.lastIndexOf(true) + 1;
    for (const [column, cells] of Object.entries(length > 0 ? series : {}))
      assert.deepEqual(cells.subarray(0, length), right.series[column].subarray(0, length), `cut to ${at}`);
    lengths.add(length);
  }
  t.diagnostic(`${journal.length} bytes`);
  assert.deepEqual([...lengths], [0, 1, 2]);
});
