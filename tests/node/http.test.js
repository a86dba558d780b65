// Hosts that misbehave. Real ones are in sources.test.js and the integration tests.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { findRuns } from "trialscope";
import { indexed } from "../support/cli.js";
import { assertTrial } from "../support/expectations.js";
import { eventsPath, expectedOf, unpack } from "../support/files.js";
import { filesUnder } from "../support/memory-source.js";
import { openInWasm as open } from "../support/readers.js";
import { startHandler } from "../support/servers.js";
import { record, scalar } from "../support/writer.js";

const CASE = "pytorch-blowup";
const FILES = filesUnder(indexed(unpack(CASE)));
const PAGE = Buffer.from(`<h1>Not found</h1>${" ".repeat(100_000)}`);

function sendBytes(request, response, bytes, headers = {}) {
  const [, first, last] = /bytes=(\d+)-(\d*)/.exec(request.headers.range) ?? [];
  const body = first ? bytes.subarray(Number(first), last ? Number(last) + 1 : undefined) : bytes;
  const status = !first ? 200 : body.length > 0 ? 206 : 416;
  response.writeHead(status, { "Content-Length": body.length, ...headers }).end(body);
}

/** A host with ranges and no listings. `intercept` may answer first, and then returns something. */
async function startHost(t, intercept, files = FILES) {
  const { address } = await startHandler(t, async (request, response) => {
    const bytes = files.get(request.url.slice(1));
    if (await intercept(request, response, bytes)) return;
    if (bytes) sendBytes(request, response, bytes);
    else response.writeHead(404).end();
  });
  return address;
}

async function assertSound(t, address, options) {
  const trial = await open(t, address, options);
  await assertTrial(trial, expectedOf(CASE));
  assert.deepEqual((await trial.info()).problems, []);
}

test("neighbouring ranges of a file are one request", async (t) => {
  const tensors = Array.from({ length: 100 }, (_, i) => scalar(`t${i}`, i));
  const files = filesUnder(record({ steps: [{ step: 0, tensors }], noDigest: true }));
  let asked = 0;
  const listing = (folder) =>
    [...files.keys()].flatMap((path) =>
      path.startsWith(folder) ? /^[^/]+\/?/.exec(path.slice(folder.length))[0] : [],
    );
  const address = await startHost(
    t,
    ({ url }, response) => {
      asked += url.endsWith(".tfevents");
      return (
        url.endsWith("/") &&
        response.end(
          listing(url.slice(1))
            .map((name) => `<a href="${name}">`)
            .join(""),
        )
      );
    },
    files,
  );
  const trial = await open(t, address);
  asked = 0;
  const { tensors: traced } = await trial.trace(0);
  assert.deepEqual([traced.map(({ value }) => value), asked], [tensors.map((_, i) => i), 1]);
});

test("all the trials on a host share one bound on requests", async (t) => {
  let underWay = 0;
  let most = 0;
  const address = await startHost(t, async () => {
    most = Math.max(most, ++underWay);
    await sleep(20);
    underWay--;
  });
  await Promise.all(Array.from({ length: 30 }, async () => (await open(t, address)).info()));
  assert.ok(most > 6 && most <= 32, `${most} at once`);
});

test("a busy server, a dropped connection and a cut answer are tried again", async (t) => {
  const failures = [
    (response) => response.writeHead(503).end(),
    (response) => response.destroy(),
    (response) =>
      response.writeHead(200, { "Content-Length": 999 }).write("x", () => response.destroy()) || true,
  ];
  const address = await startHost(
    t,
    ({ url }, response) => url.endsWith("journal") && failures.shift()?.(response),
  );
  await assertSound(t, address);
  assert.deepEqual(failures, []);
});

test("retries wait as long as Retry-After says, and come to an end", async (t) => {
  let times;
  const address = await startHost(t, ({ url }, response) => {
    if (!times || !url.endsWith(eventsPath(0))) return false;
    return response.writeHead(429, times.push(performance.now()) === 1 ? { "Retry-After": "1" } : {}).end();
  });
  const trial = await open(t, address);
  await trial.info();
  times = [];
  await assert.rejects(trial.value("Net_fc1.weight", 0), /HTTP 429/);
  assert.ok(times[1] - times[0] > 900 && times[3] - times[2] > 700);
});

test("files that are stored gzipped are read whole", async (t) => {
  const gzipped = (request, response, bytes) =>
    bytes && (sendBytes(request, response, gzipSync(bytes), { "Content-Encoding": "gzip" }) ?? true);
  await assertSound(t, await startHost(t, gzipped));
});

test("a page in place of a 404 is a missing file", async (t) => {
  const files = new Map(FILES);
  const fallback = (request, response, bytes) =>
    !bytes && (sendBytes(request, response, PAGE, { "Content-Type": "text/html" }) ?? true);
  const address = await startHost(t, fallback, files);
  await assertSound(t, address);
  const trial = await open(t, address);
  files.delete(eventsPath(0));
  await assert.rejects(trial.value("Net_fc2.weight", 0), /the file is missing/);
  await assert.rejects(open(t, `${address}elsewhere`), /some other page.*no digest.*trialscope index/);
});

test("a host that calls every file HTML is still read", async (t) => {
  await assertSound(
    t,
    await startHost(t, (_, response) => void response.setHeader("Content-Type", "text/html")),
  );
});

test("headers go with every request, and without them a 403 says what to change", async (t) => {
  const address = await startHost(
    t,
    ({ headers }, response) => headers["x-key"] !== "k" && response.writeHead(403).end(),
  );
  const headers = { "X-Key": "k" };
  await assertSound(t, address, { headers });
  const [run] = await findRuns(address, { headers });
  await (await run.open()).close();
  for (const attempt of [() => open(t, `${address}?token=secret`), () => findRuns(address)])
    await assert.rejects(attempt, {
      code: "unreadable",
      message: /^[^?]*HTTP 403\. Allow reading.*request header/,
    });
  await assert.rejects(open(t, address, { headers: { "X-Key": "a\nb" } }), { code: "bad_argument" });
});

test("with no listing and no digest, the error says to upload one", async (t) => {
  const files = new Map([...FILES].filter(([path]) => !path.startsWith("digest/")));
  await assert.rejects(open(t, await startHost(t, () => false, files)), /no digest.*upload its digest\//);
});

const SILENCES = {
  "before its headers": () => true,
  "within its answer": (response) => response.writeHead(200, { "Content-Length": 999 }).write("x") || true,
};

for (const [when, fallSilent] of Object.entries(SILENCES)) {
  test(`a server that falls silent ${when} is asked again, four times in all`, async (t) => {
    let silences = 0;
    const address = await startHost(t, ({ url }, response) => {
      if (!url.endsWith(eventsPath(0)) || silences === 0) return false;
      silences--;
      return fallSilent(response);
    });
    const trial = await open(t, address);
    const right = await trial.value("Net_fc1.weight", 0);
    // Half a minute of patience becomes a fifth of a second.
    const wait = globalThis.setTimeout;
    t.mock.method(globalThis, "setTimeout", (act, ms, ...rest) =>
      wait(act, ms === 30_000 ? 200 : ms, ...rest),
    );

    silences = 1;
    assert.deepEqual([await trial.value("Net_fc1.weight", 0), silences], [right, 0]);
    silences = 5;
    await assert.rejects(trial.value("Net_fc1.weight", 0), {
      code: "unreadable",
      message:
        /tfevents: the request failed \((no answer came|the answer stopped coming)\)\. Check that the server/,
    });
    assert.equal(silences, 1);
  });
}

test("a range that a proxy has shifted or cut is refused, and a wider one is not", async (t) => {
  const shifting = (earlier, later) =>
    startHost(t, (request, response, bytes) => {
      const [, first, last] = /bytes=([1-9]\d*)-(\d+)/.exec(request.headers.range) ?? [];
      if (!bytes || !first) return false;
      const start = Number(first) - earlier;
      const body = bytes.subarray(start, Number(last) + later + 1);
      const stated = `bytes ${start}-${start + body.length - 1}/${bytes.length}`;
      return response.writeHead(206, { "Content-Length": body.length, "Content-Range": stated }).end(body);
    });
  await assertSound(t, await shifting(1, 1));
  for (const shift of [
    [-1, 1],
    [1, -1],
    [0, -1],
  ])
    await assert.rejects(assertSound(t, await shifting(...shift)), /asked for bytes \d+-\d+, and sent bytes/);
});
