// Seeded changes to zips and tars, in Node and in Python. MUTATIONS=5000 tries more of each.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { tarOf, zipOf } from "../support/archives.js";
import { range } from "../support/digest.js";
import { startHosts } from "../support/hosts.js";
import { Random } from "../support/random-trial.js";
import { record, vector } from "../support/writer.js";

const MUTATIONS = Number(process.env.MUTATIONS ?? 60);
const folder = record({
  steps: range(0, 2).map((step) => ({ step, tensors: [vector("w", [0, step + 10])] })),
});
const hosts = startHosts({ after });

/** Most of a tar is padding, so places are chosen near bytes that are not 0. */
function mutated(bytes, random) {
  const places = [...bytes.keys()].filter((at) => bytes[at] !== 0 || bytes[at - 2] > 0);
  const at = random.pick(places);
  const end = Math.min(bytes.length, at + random.pick([1, 2, 4, 8, 30]));
  const copy = Buffer.from(bytes);
  return random.pick([
    () => copy.fill(bytes[at] ^ (1 << random.below(8)), at, at + 1),
    () => copy.fill(random.pick([0, 0xff, 0x37, 0x80]), at, end),
    () => copy.fill(bytes.subarray(random.pick(places)), at, end),
    () => Buffer.concat([bytes.subarray(0, at), bytes.subarray(end)]),
    () => Buffer.concat([bytes.subarray(0, end), bytes.subarray(at)]),
    () => bytes.subarray(0, at),
  ])();
}

/** Or no change would get past a header's checksum. */
function withSoundHeaders(tar) {
  for (let at = 0; at + 512 <= tar.length; at += 512) {
    const header = tar.subarray(at, at + 512);
    if (header.toString("latin1", 257, 262) !== "ustar") continue;
    const sum = header.fill(" ", 148, 156).reduce((a, b) => a + b);
    header.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
  }
  return tar;
}

const KINDS = {
  "a zip": [() => zipOf(folder, "finder"), mutated],
  "a zip64": [() => zipOf(folder, "zip64"), mutated],
  "a stored zip": [() => zipOf(folder, "stored"), mutated],
  "a tar.gz": [() => tarOf(folder), mutated],
  "the tar in a tar.gz": [
    () => tarOf(folder, "run.tgz", "--format=posix"),
    (bytes, random) => gzipSync(withSoundHeaders(mutated(gunzipSync(bytes), random))),
  ],
};

for (const [kind, [make, mutate]] of Object.entries(KINDS)) {
  test(`a change to ${kind} is reported, or leaves the steps and values right`, async (t) => {
    const path = make();
    const sound = readFileSync(path);
    let reported = 0;
    for (let seed = 0; seed < MUTATIONS; seed++) {
      writeFileSync(path, mutate(sound, new Random(seed * 7919 + 1)));
      for (const host of hosts) {
        const { error, problems, steps, names, values } = await host.describe(path, "w");
        const where = `${host.name}, seed ${seed}`;
        values?.forEach((value, at) =>
          assert.ok(typeof value === "string" || value === steps[at] + 10, where),
        );
        if (error || problems.length > 0) reported++;
        else
          assert.deepEqual(
            { steps, names, values },
            { steps: [0, 1], names: ["w"], values: [10, 11] },
            where,
          );
      }
    }
    t.diagnostic(`${reported} of ${MUTATIONS * hosts.length} readings reported damage`);
    assert.ok(reported > 0);
  });
}
