// Each limit in docs/reference/limits.md, in Node and in Python, in a process that may take 512 MB.
// SLOW=1 adds the cases that take a minute.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { after, describe, test } from "node:test";
import { deflateSync, gzipSync } from "node:zlib";
import { tarOf, zipOf } from "../support/archives.js";
import { indexed, json } from "../support/cli.js";
import { digestPath, JOURNAL, range } from "../support/digest.js";
import { assertTrial } from "../support/expectations.js";
import { COLLECTIONS_PATH, eventsPath, indexPath, newFolder } from "../support/files.js";
import {
  checksummed,
  field,
  forgeTrial,
  framed,
  sizeOf,
  tarHeader,
  tensorRecord,
  writeSparse,
  zipDirectory,
} from "../support/forged.js";
import { startHosts } from "../support/hosts.js";
import * as log from "../support/logs.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { startPythonServer, startView, trialAddressIn } from "../support/servers.js";
import { expectationOf, record, scalar } from "../support/writer.js";

const { SLOW } = process.env;
const MIB = 2 ** 20;
const GIB = 2 ** 30;

const SMALL = tensorRecord("small", [Buffer.of(7)]);
const withRecord = (bad) => forgeTrial({ [eventsPath(0)]: [...bad, ...SMALL] });
const withFile = (path, parts) => forgeTrial({ [eventsPath(0)]: SMALL, [path]: parts });
const withLog = (bad) =>
  dirname(writeSparse(join(newFolder(), log.eventFile()), [log.scalar("small", 0, 7), ...bad]));
const archive = (name, parts) => writeSparse(join(newFolder(), name), parts);
const zip = (options) => archive("run.zip", zipDirectory(options));
const nested = (depth) =>
  `{"collections": {"a": {"save_config": ${"[".repeat(depth - 3)}${"]".repeat(depth - 3)}}}}`;

function indexOf(payloads) {
  return [
    JSON.stringify({ meta: { mode: "GLOBAL", mode_step: 0, event_file_name: eventsPath(0) }, ...payloads }),
  ];
}

const shapesOf = (names, shape = []) =>
  indexOf({ shape_payload: names.map((tensorname) => ({ tensorname, shape })) });

function journalOf(segments) {
  const nameOf = ({ headSize = 16, steps = 1 }, at) =>
    field(6, [...field(1, at), ...field(2, at), ...field(4, headSize), ...field(5, steps)]);
  return checksummed([...field(1, 1), ...segments.flatMap(nameOf)]);
}

function withBomb() {
  const size = 256 * MIB + 1;
  const head = checksummed([...field(1, size), ...field(2, [deflateSync(Buffer.alloc(size), { level: 1 })])]);
  const headSize = sizeOf(head);
  const segment = digestPath(`0-0-0-${headSize}.segment`);
  return forgeTrial({ [eventsPath(0)]: SMALL, [JOURNAL]: journalOf([{ headSize }]), [segment]: head });
}

function withTooManyTensors() {
  const names = (step) => range(0, 50_001).map((at) => `${step}/${at}`);
  const filesOf = (step) => [
    [eventsPath(step), []],
    [indexPath(step), shapesOf(names(step))],
  ];
  return forgeTrial(Object.fromEntries(range(0, 20).flatMap(filesOf)));
}

const paxOf = (path, text = ` path=${path}\n`) => [
  tarHeader("pax", text.length + 4, "x"),
  `${text.length + 4}${text}`.padEnd(Math.ceil((text.length + 4) / 512) * 512, "\0"),
];

/** A file or a record that is past a limit costs only itself, so the tensor "small" is still listed. */
const CASES = {
  "a record's numbers": [() => withRecord(tensorRecord("t", [16 * GIB + 1])), /^small\n.*limit of 16 GiB/],
  "the rest of a record": [() => withRecord(framed([512 * MIB])), /^small\n.*limit of 512 MiB/],
  "a rank at the limit": [
    () => withRecord(tensorRecord("t", [1], { shape: Array(64).fill(1) })),
    /^small\nt$/,
  ],
  "a record's rank": [
    () => withRecord(tensorRecord("t", [1], { shape: Array(65).fill(1) })),
    /^small\n.*65 dimensions, over the limit of 64/,
  ],
  "a saved shape's rank": [
    () => withFile(indexPath(0), shapesOf(["t"], Array(65).fill(1))),
    /^small\n.*at most 64 sizes/,
  ],
  "a name at the limit": [() => withRecord(tensorRecord("t".repeat(4096), [1])), /^small\nt{4096}$/],
  "a record's name": [() => withRecord(tensorRecord("t".repeat(4097), [1])), /^small\n.*limit of 4096 bytes/],
  "an index's name": [
    () => withFile(indexPath(0), shapesOf(["t".repeat(4097)])),
    /^small\n.*limit of 4096 bytes/,
  ],
  "a step's number": [
    () => withRecord(tensorRecord("t", [1], { step: 2 ** 53 })),
    /^small\n.*step 9007199254740992, outside the limits/,
  ],
  "JSON's depth at the limit": [() => withFile(COLLECTIONS_PATH, [nested(100)]), /^small$/],
  "JSON's depth": [() => withFile(COLLECTIONS_PATH, [nested(101)]), /^small\n.*limit of 100 levels/],
  ...Object.fromEntries(
    [indexPath(0), COLLECTIONS_PATH, JOURNAL].map((path) => [
      `the size of ${path}`,
      [() => withFile(path, [10 * GIB]), /^small\n.*limit of 256 MiB\. Copy/],
    ]),
  ),
  "an inflated record of the digest": [withBomb, /^small\n[^]*segment: the record at byte 0 is damaged/],
  "a log's record": [() => withLog(framed([128 * MIB])), /^small\n.*limit of 128 MiB/],
  "a log's tag": [() => withLog([log.scalar("t".repeat(4097), 0, 1)]), /^small\n.*limit of 4096/],
  "a log's repeated value": [
    () => withLog([log.summary("t", 0, log.tensor(1, [16 * MIB + 2], log.float(5, 1)))]),
    /^small\n.*16777218 float32/,
  ],
  tensors: [withTooManyTensors, /run: it is over the limit of 1000000 tensors\. Record fewer/],
  steps: [
    () => withFile(JOURNAL, journalOf(Array(1526).fill({ steps: 65536 }))),
    /run: .*steps .*limit of 100000000\. Record fewer/,
  ],
  "a zip's entries": [() => zip({ count: 500_001 }), /run\.zip: .*limit of 500000 entries\. Unpack/],
  "a zip's directory": [() => zip({ padding: 128 * MIB }), /limit of 128 MiB of directory/],
  "a path in a zip": [() => zip({ name: "a/".repeat(2048) + "a" }), /limit of 4096 characters/],
  "a member of a zip": [
    () => zip({ name: eventsPath(0), size: 64 * GIB + 1 }),
    /tfevents: .*limit of 64 GiB unpacked/,
  ],
  "a path in a tar": [
    () => archive("run.tar", [...paxOf("a".repeat(4097)), tarHeader("a", 0), 1024]),
    /limit of 4096 characters/,
  ],
  "a tar's header": [
    () => archive("run.tar", [tarHeader("a", 0), tarHeader("pax", GIB, "x"), 2 * GIB]),
    /run\.tar: it is cut short or damaged, or is no tar archive\. Download or make the archive again\./,
  ],
  "a tar, unpacked": [
    () => archive("run.tar", [tarHeader("a", 64 * GIB + 1), 65 * GIB]),
    /limit of 64 GiB unpacked/,
  ],
  "a tar's entries": [
    () => {
      const thousand = gzipSync(Buffer.alloc(512 * 1000, tarHeader("a", 0)));
      // Decoding would stop at the bad checksum, so only a count gets as far as the limit.
      const unsound = gzipSync(tarHeader("a", 0).fill("b", 0, 1));
      return archive("run.tgz", [...Array(20).fill(thousand), unsound, ...Array(480).fill(thousand)]);
    },
    /limit of 500000 entries/,
  ],
};

describe("under a cap of 512 MB", () => {
  const hosts = startHosts({ after });

  async function assertTold(source, pattern, tensors = [], readers = hosts) {
    for (const host of readers) {
      const { error, names, problems, values } = await host.describe(source, ...tensors);
      const told = error ?? [...names, ...problems, ...values].join("\n");
      assert.match(told, pattern, `${host.name} told: ${told.slice(0, 1000)}`);
    }
  }

  for (const [name, [make, pattern]] of Object.entries(CASES)) test(name, () => assertTold(make(), pattern));

  test("a value that memory cannot hold is an error, and the trial can still be read", () =>
    assertTold(withRecord(tensorRecord("t", [GIB])), /Out of memory.*\n7$/, ["t", "small"]));

  const assertOpensVastArchive = (pack, among) =>
    assertTold(pack(withRecord(tensorRecord("t", [520 * MIB]))), /^small\nt\n7$/, ["small"], among);

  test("a zip that unpacks to more than the memory there is", () =>
    assertOpensVastArchive(zipOf, hosts.slice(0, 1)));

  test("so with a tar, and in every host", { skip: !SLOW && "it takes a minute; set SLOW=1" }, async () => {
    await assertOpensVastArchive(zipOf, hosts.slice(1));
    await assertOpensVastArchive(tarOf, hosts);
  });

  test("a huge index on a web server", async (t) => {
    const folder = withFile(indexPath(0), [10 * GIB]);
    await assertTold(await startPythonServer(t, folder), /^small\n.*limit of 256 MiB/, [], hosts.slice(0, 1));
  });
});

test("a config and a request have JSON's limit", async (t) => {
  const trial = await open(t, withRecord([]));
  for (const config of [nested(101), JSON.parse(nested(101))])
    await assert.rejects(trial.check({ config }), { code: "bad_argument", message: /limit of 100 levels/ });
});

test("a trial that is past a limit as a whole has a code of its own", (t) =>
  assert.rejects(open(t, CASES.steps[0]()), { code: "too_large" }));

describe("offsets past 4 GB", () => {
  const large = tensorRecord("large", [5 * GIB, Buffer.of(1, 2, 3)]);

  async function assertRead(trial) {
    assert.deepEqual([...(await trial.value("small", 0)).data], [7]);
    const { data } = await trial.value("large", 0, { slice: [[5 * GIB - 1, 5 * GIB + 3]] });
    assert.deepEqual([...data], [0, 1, 2, 3]);
  }

  for (const [build, openIn] of Object.entries(READERS))
    test(`in a scan, ${build}`, async (t) => assertRead(await openIn(t, withRecord(large))));

  test("over HTTP", async (t) =>
    assertRead(await open(t, trialAddressIn(await startView(t, withRecord(large))))));

  test("in an index, and in the digest that is made from it", async (t) => {
    const folder = withRecord(large);
    const place = { tensorname: "small", start_idx: sizeOf(large), length: sizeOf(SMALL) };
    writeSparse(join(folder, indexPath(0)), indexOf({ tensor_payload: [place] }));
    assert.deepEqual([...(await (await open(t, folder)).value("small", 0)).data], [7]);
    const { ok, records, digestSteps } = await (await open(t, indexed(folder))).verify();
    assert.deepEqual([ok, records.sound, digestSteps], [true, 1, 1]);
  });
});

for (const noDigest of [false, true]) {
  test(`steps past 2^31, up to the limit, ${noDigest ? "without" : "with"} a digest`, async (t) => {
    const numbers = [2 ** 31 - 1, 2 ** 31, 2 ** 32 + 1, 2 ** 53 - 1];
    const stepOf = (step, at) => ({
      step,
      mode: "TRAIN",
      modeStep: step - 1,
      tensors: [scalar("loss", at < 2 ? at : NaN)],
    });
    const worker = { noDigest, steps: numbers.map(stepOf) };
    const folder = record(worker);
    const trial = await open(t, folder);
    await assertTrial(trial, expectationOf([worker]));
    assert.deepEqual([...(await trial.overview("nan")).globalStep], numbers);
    const [{ step, modeStep }] = (await trial.check({ rules: ["FirstNonFinite"] })).results[0].findings;
    assert.deepEqual([step, modeStep], [2 ** 32 + 1, 2 ** 32]);
    assert.deepEqual(json("value", folder, "loss", "--step", String(2 ** 31)).data, [1]);
  });
}
