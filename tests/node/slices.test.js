// Parts of a stored value, and the search within one.
import assert from "node:assert/strict";
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { indexed } from "../support/cli.js";
import { flipByte, range, watched } from "../support/digest.js";
import { copyOf, eventsPath, unpack } from "../support/files.js";
import { memorySource } from "../support/memory-source.js";
import { Random } from "../support/random-trial.js";
import { openInWasm, READERS } from "../support/readers.js";
import { record, scalar, vector } from "../support/writer.js";

const product = (sizes) => sizes.reduce((a, b) => a * b, 1);

/** Each element is its own place in C order. */
const numbered = (name, shape) => ({
  name,
  dtype: "int32",
  shape,
  data: Int32Array.from(range(0, product(shape))),
});

function placesIn(shape, slice) {
  return shape.reduce(
    (places, size, axis) => {
      const [start, stop] = slice[axis] ?? [0, size];
      const along = range(0, size).slice(start, stop);
      return places.flatMap((place) => along.map((index) => place * size + index));
    },
    [0],
  );
}

const SHAPES = { small: [3, 4, 5, 2], large: [6, 10, 9000], empty: [2, 0, 3] };
const faulty = new Float32Array(3 << 20).fill(-Infinity, 1030, 1031).fill(NaN, 5 << 19);
const folder = record({
  steps: [
    {
      step: 0,
      tensors: [
        ...Object.entries(SHAPES).map(([name, shape]) => numbered(name, shape)),
        { name: "words", dtype: "string", shape: [2, 3], data: ["a", "", "ç", "d", "ee", "f"] },
        { name: "half", dtype: "float16", shape: [3], data: Uint16Array.of(0x3c00, 0xc000, 0x7e00) },
        watched({ ...scalar("one", NaN), shape: [1, 1] }),
        watched(vector("unstored", [1, NaN])),
      ],
    },
    { step: 1, tensors: [{ name: "faulty", dtype: "float32", shape: [3072, 1024], data: faulty }] },
    { step: 2, tensors: [vector("unstored", [1, 2])] },
  ],
});

for (const [reader, open] of Object.entries(READERS)) {
  describe(reader, () => {
    test("a slice has just the elements within its ranges", async (t) => {
      const trial = await open(t, folder);
      const random = new Random(1);
      const below = (limit) => Math.floor(random.next() * limit);
      for (const [name, shape] of Object.entries(SHAPES)) {
        for (let round = 0; round < 25; round++) {
          const slice = shape.slice(0, round % 5 || undefined).map((size) => {
            const start = below(size + 1);
            return below(4) === 0 ? null : [start, start + below(Math.min(size, 40) + 2)];
          });
          const { data, shape: sizes } = await trial.value(name, 0, { slice });
          assert.deepEqual(data, Int32Array.from(placesIn(shape, slice)), JSON.stringify(slice));
          assert.deepEqual([sizes.length, product(sizes)], [shape.length, data.length]);
        }
      }
    });

    test("strings, narrow floats and the digest's one element are sliced too", async (t) => {
      const trial = await open(t, folder);
      const dataOf = async (name, slice, widen) => [...(await trial.value(name, 0, { slice, widen })).data];
      assert.deepEqual(await dataOf("words", [null, [1, 3]]), ["", "ç", "ee", "f"]);
      assert.deepEqual(await dataOf("half", [[1, 3]], true), [-2, NaN]);
      assert.deepEqual(await dataOf("half", [[1, 2]]), [0xc000]);
      assert.deepEqual(await dataOf("one", [[0, 1]]), [NaN]);
      assert.deepEqual(await dataOf("one", [[1, 1]]), []);
    });

    test("a slice that cannot be taken says why", async (t) => {
      const trial = await open(t, folder);
      await assert.rejects(
        trial.value("half", 0, { slice: [null, null] }),
        /2 ranges, and the tensor only 1/,
      );
      for (const slice of [[[-1, 2]], [3], "all"])
        await assert.rejects(trial.value("half", 0, { slice }), /A slice is a list/);
      await assert.rejects(trial.value("unstored", 0, { slice: [] }), /nearest global step .* is 2/);
      assert.deepEqual(await trial.storedSteps("unstored"), [2]);
      assert.equal((await trial.tensorInfo("unstored", { step: 0 })).saved, "statistics");
    });

    test("damage fails a slice of a small value, and a cut one of a large", async (t) => {
      const damaged = copyOf(folder);
      flipByte(join(damaged, eventsPath(0)), 300);
      truncateSync(join(damaged, eventsPath(1)), 1 << 20);
      const trial = await open(t, damaged);
      await assert.rejects(trial.value("small", 0, { slice: [[2, 3]] }), /checksum/);
      await assert.rejects(trial.value("faulty", 1, { slice: [[0, 1]] }), /cut short/);
    });

    test("the first element of each non-finite kind is found", async (t) => {
      const trial = await open(t, folder);
      assert.deepEqual(await trial.firstNonFinite("faulty", 1), [1, 6]);
      assert.deepEqual(await trial.firstNonFinite("faulty", 1, { kind: "nan" }), [2560, 0]);
      assert.deepEqual(await trial.firstNonFinite("half", 0), [2]);
      assert.deepEqual(await trial.firstNonFinite("one", 0), [0, 0]);
      for (const name of ["half", "small", "words", "one"])
        assert.equal(await trial.firstNonFinite(name, 0, { kind: "inf" }), null);
      await assert.rejects(trial.firstNonFinite("half", 0, { kind: "big" }), /must be nan or inf/);
    });
  });
}

test("a slice of a large value, and a search that ends early, read a part of it", async (t) => {
  const source = memorySource(folder);
  const trial = await openInWasm(t, source);
  const size = statSync(join(folder, eventsPath(1))).size;
  const bytesFor = async (ask) => {
    source.bytesRead = 0;
    await ask();
    return source.bytesRead;
  };
  const window = await bytesFor(() =>
    trial.value("faulty", 1, {
      slice: [
        [2000, 2064],
        [0, 64],
      ],
    }),
  );
  assert.ok(window > 64 * 64 * 4 && window < size / 30, `${window} of ${size}`);
  assert.ok((await bytesFor(() => trial.firstNonFinite("faulty", 1))) < 0.7 * size);
});

describe("no part of a large value is given unchecked", () => {
  const ROW = 1000;
  const large = {
    ...numbered("large", [2500, ROW]),
    data: Int32Array.from(range(0, 2500 * ROW), (at) => at % 7),
  };
  const startOf = (row) => [...large.data.subarray(row * ROW, row * ROW + 4)];
  const recorded = (options) => record({ steps: [{ step: 0, tensors: [large] }], ...options });
  const withoutIndex = (made) => (rmSync(join(made, "index"), { recursive: true }), made);
  const FORMS = {
    "the writer's digest": () => recorded(),
    "a digest from index": () => indexed(recorded({ noDigest: true })),
    "a digest from before chunks had checksums": () => unpack("golden-1-large"),
    "checksums in the footers": () => recorded({ noDigest: true, checksums: true }),
    "those, and no index": () => withoutIndex(recorded({ noDigest: true, checksums: true })),
  };
  const rowOf = async (trial, row) => [
    ...(
      await trial.value("large", 0, {
        slice: [
          [row, row + 1],
          [0, 4],
        ],
      })
    ).data,
  ];
  const contentStart = (path) => readFileSync(path).indexOf(Buffer.from(large.data.buffer, 0, 64));

  for (const [form, make] of Object.entries(FORMS)) {
    const sound = make();
    for (const [reader, open] of Object.entries(READERS))
      test(`${form}, ${reader}`, async (t) => {
        const copy = copyOf(sound);
        const path = join(copy, eventsPath(0));
        const start = contentStart(path);
        const earlier = await open(t, copy);
        assert.deepEqual(await rowOf(earlier, 2499), startOf(2499));
        for (const row of [0, 1200, 2499]) {
          flipByte(path, start + 4 * ROW * row + 5);
          for (const trial of [earlier, await open(t, copy)]) {
            await assert.rejects(rowOf(trial, row), { code: "damaged", message: /tfevents: .*checksum/ });
            assert.match((await trial.info({ checkFiles: false })).problems[0].cause, /checksum/);
          }
          flipByte(path, start + 4 * ROW * row + 5);
        }
      });

    test(`${form}: only the first slice may read all of it`, async (t) => {
      const source = memorySource(sound);
      const trial = await openInWasm(t, source);
      if (/writer's|from index/.test(form)) source.bytesRead = 0;
      else await rowOf(trial, 7).then(() => (source.bytesRead = 0));
      assert.deepEqual(await rowOf(trial, 1200), startOf(1200));
      assert.ok(source.bytesRead < 200_000, `${source.bytesRead}`);
    });
  }

  test("nor its dtype, which lies outside the chunks", async (t) => {
    for (const options of [{}, { noDigest: true, checksums: true }]) {
      const changed = recorded(options);
      const path = join(changed, eventsPath(0));
      const bytes = readFileSync(path);
      bytes[bytes.indexOf(Buffer.of(0x08, 3, 0x12)) + 1] = 1; // int32 becomes float32
      writeFileSync(path, bytes);
      const trial = await openInWasm(t, changed);
      assert.notEqual((await trial.tensorInfo("large")).dtype, "float32");
      await assert.rejects(rowOf(trial, 1200), /checksum/);
    }
  });

  test("nor the place of a NaN that damage has made", async (t) => {
    const damaged = copyOf(folder);
    const path = join(damaged, eventsPath(1));
    writeFileSync(path, readFileSync(path).fill(0xff, 2000, 2008));
    await assert.rejects((await openInWasm(t, damaged)).firstNonFinite("faulty", 1), /checksum/);
  });
});

test("a refused read stays a problem though the file's size is sound", async (t) => {
  const source = memorySource(folder);
  const trial = await openInWasm(t, source);
  const read = source.read.bind(source);
  source.read = (path, range) =>
    path === eventsPath(2) ? Promise.reject(new Error("HTTP 403")) : read(path, range);
  await assert.rejects(trial.value("unstored", 2), /HTTP 403/);
  assert.match((await trial.info()).problems[0].message, /HTTP 403/);
  source.read = read;
  await trial.refresh();
  assert.deepEqual((await trial.info()).problems, []);
});
