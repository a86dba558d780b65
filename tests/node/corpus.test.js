import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { assertTrial } from "../support/expectations.js";
import { CORPUS, expectedOf, unpack } from "../support/files.js";
import { READERS } from "../support/readers.js";

test("the corpus is there", () => assert.ok(CORPUS.includes("dtypes")));

for (const [build, open] of Object.entries(READERS)) {
  describe(`trials from smdebug, ${build}`, () => {
    for (const name of CORPUS) {
      test(name, async (t) => assertTrial(await open(t, unpack(name)), expectedOf(name)));

      test(`${name}, with no index`, async (t) => {
        const folder = unpack(name);
        rmSync(join(folder, "index"), { recursive: true });
        await assertTrial(await open(t, folder), expectedOf(name), { hasShapes: false });
      });
    }
  });
}
