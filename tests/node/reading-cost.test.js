// What a check and a chart ask of a host: few rounds, few bytes and few requests.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { openSweep } from "trialscope";
import { range, segmentsOf, watched } from "../support/digest.js";
import { newFolder } from "../support/files.js";
import { eventFile, scalars, writeLog } from "../support/logs.js";
import { instantSource, memorySource } from "../support/memory-source.js";
import { Random } from "../support/random-trial.js";
import { openInWasm as open } from "../support/readers.js";
import { startHandler, startView, trialAddressIn } from "../support/servers.js";
import { record, scalar, vector } from "../support/writer.js";

const random = new Random(1);
const noise = () => Array.from({ length: 4 }, () => random.next() - 0.5);

const layer = (name, weights = noise()) => [
  { ...vector(name, weights), role: "weight" },
  { ...vector(`gradient/${name}`, noise()), role: "gradient", of: name },
];

const training = (steps, tensorsAt) =>
  record({
    steps: range(0, steps).map((step) => ({ step, mode: "TRAIN", tensors: tensorsAt(step).map(watched) })),
  });

const long = training(3200, (step) => [
  ...layer("frozen", [1, 2, 3]),
  ...layer("w"),
  scalar("loss", 9 / (step + 1)),
]);

const findingsOf = ({ results }, wanted) => results.find(({ rule }) => rule === wanted).findings;

test("a check of many tensors takes no more rounds than one of a few", async (t) => {
  const roundsFor = async (layers) => {
    const source = memorySource(training(6, () => range(0, layers).flatMap((at) => layer(`w${at}`))));
    const trial = await open(t, { ...source, concurrency: 512, answerLater: () => source.answerLater() });
    await trial.check();
    return source.rounds;
  };
  assert.equal(await roundsFor(200), await roundsFor(2));
});

test("a check reads a summary only if a rule needs it, and the rows if that is damaged", async (t) => {
  const { files } = memorySource(long);
  const check = async (rule, damaged) => {
    const reads = [];
    const sound = instantSource(files);
    let isOpen = false;
    const read = async (path, wanted) => {
      const bytes = await sound.read(path, wanted);
      if (!isOpen) return bytes;
      reads.push(`${path} ${wanted?.offset}`);
      return reads.at(-1) === damaged ? bytes.map((byte) => byte ^ 1) : bytes;
    };
    const trial = await open(t, { ...sound, read });
    isOpen = true;
    return { findings: findingsOf(await trial.check({ rules: [rule] }), rule), reads };
  };
  assert.equal((await check("ExplodingTensor")).reads.length, segmentsOf(long).length);

  const { findings, reads } = await check("UnchangedTensor");
  assert.deepEqual(
    findings.map(({ tensor }) => tensor),
    ["frozen"],
  );
  // Seven statistics come first, and then two more for the weight that seems constant.
  const [first, late] = [reads[0], reads[7 * segmentsOf(long).length]];
  for (const damaged of [first, late]) {
    const again = await check("UnchangedTensor", damaged);
    assert.deepEqual(again.findings, findings);
    assert.ok(again.reads.length > reads.length);
  }
});

/** Gives the number of requests that a series takes through a proxy, which may change each. */
async function requestsForSeries(t, { headersOf = (headers) => headers, bodyOf = (body) => body }) {
  const trialAddress = trialAddressIn(await startView(t, long));
  let requests = 0;
  const { address } = await startHandler(t, async ({ url, headers }, response) => {
    requests++;
    const passed = Object.entries(headersOf(headers)).filter(([name]) => /^(range|trialscope)/.test(name));
    const answer = await fetch(trialAddress + url.slice(1), { headers: passed });
    const body = Buffer.from(await answer.arrayBuffer());
    const sent = headers["trialscope-bundle"] ? bodyOf(body) : body;
    response.writeHead(answer.status, {
      ...Object.fromEntries(answer.headers),
      "content-length": sent.length,
    });
    response.end(sent);
  });
  const trial = await open(t, address);
  requests = 0;
  assert.deepEqual(await trial.series("w"), await (await open(t, long)).series("w"));
  return requests;
}

test("a series from `view` takes one request, and is whole though a proxy drops or cuts the bundle", async (t) => {
  const segments = segmentsOf(long).length;
  assert.ok(segments > 2);
  assert.equal(await requestsForSeries(t, {}), 1);
  assert.equal(await requestsForSeries(t, { bodyOf: (body) => body.subarray(0, -1) }), 2);
  assert.equal(await requestsForSeries(t, { headersOf: ({ range = "" }) => ({ range }) }), segments);
});

test("a sweep from `view` takes far fewer requests than it has runs", async (t) => {
  const root = newFolder();
  for (let run = 0; run < 60; run++)
    writeLog({ [eventFile()]: scalars("loss", [0, 1], () => run) }, join(root, `lr=${run}, é`));
  const served = trialAddressIn(await startView(t, root));
  let requests = 0;
  const { address } = await startHandler(t, async ({ url, headers }, response) => {
    requests++;
    const passed = Object.entries(headers).filter(([name]) => /^(range|trialscope)/.test(name));
    const answer = await fetch(served + url.slice(1), { headers: passed });
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    response.end(Buffer.from(await answer.arrayBuffer()));
  });
  const [remote, local] = [await openSweep(address), await openSweep(root)];
  t.after(() => Promise.all([remote.close(), local.close()]));
  assert.deepEqual(await remote.runs(), await local.runs());
  assert.deepEqual(await remote.verdicts(), await local.verdicts());
  assert.deepEqual(await remote.runs({ onBatch: assert.fail }), await local.runs());
  assert.ok(requests < 30, `${requests} requests`);
});
