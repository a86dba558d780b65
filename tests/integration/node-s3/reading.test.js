// The Node API and the commands, on a real S3 server.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { once } from "node:events";
import { join } from "node:path";
import { after, test } from "node:test";
import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import pLimit from "p-limit";
import { findRuns } from "trialscope";
import { tarOf, zipOf } from "../../support/archives.js";
import { indexed, run } from "../../support/cli.js";
import { assertTrial } from "../../support/expectations.js";
import { expectedOf, newFolder, ROOT, unpack } from "../../support/files.js";
import { filesUnder } from "../../support/memory-source.js";
import { openInWasm as open } from "../../support/readers.js";
import { start, startHandler, startView, trialAddressIn } from "../../support/servers.js";

const CASE = "unfinished";
const AWKWARD = "runs/lr 1%+größe#2";

// Nothing of the developer's own account may be used, nor any address but the server's.
for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
const endpoint = await start({ after }, join(ROOT, "scripts/s3-server.sh"), [newFolder()]);
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  // By name, which needs path-style requests.
  AWS_ENDPOINT_URL: endpoint.replace("127.0.0.1", "localhost"),
  AWS_ACCESS_KEY_ID: "trialscope",
  AWS_SECRET_ACCESS_KEY: "trialscope-secret",
});

const client = new S3Client({ endpoint, region: "us-east-1", forcePathStyle: true });
const signer = await client.config.signer();
const put = (Key, Body) => client.send(new PutObjectCommand({ Bucket: "trials", Key, Body }));
const upload = (files, prefix) => pLimit(8).map(files, ([path, bytes]) => put(`${prefix}/${path}`, bytes));

const folder = unpack(CASE);
await upload(filesUnder(folder), AWKWARD);
await upload(filesUnder(indexed(unpack("pytorch-blowup"))), "runs/blowup");

function withEnvironment(t, changes) {
  const before = { ...process.env };
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  t.after(() => Object.assign(process.env, before));
}

test("trials are found and read, with a digest or without", async (t) => {
  const runs = await findRuns("s3://trials/runs/");
  assert.deepEqual(
    runs.map(({ name }) => `runs/${name}`),
    ["runs/blowup", AWKWARD],
  );
  const first = await runs[0].open();
  t.after(() => first.close());
  await assertTrial(first, expectedOf("pytorch-blowup"));
  await assertTrial(await open(t, `s3://trials/${AWKWARD}`), expectedOf(CASE));
});

test("a listing of over 1,000 keys is read to its end", async (t) => {
  // These sort first, so the trial's own folders are on the second page.
  await upload(
    Array.from({ length: 1001 }, (_, i) => [`${i}.log`, "x"]),
    "long",
  );
  await upload(filesUnder(folder), "long");
  await assertTrial(await open(t, "s3://trials/long"), expectedOf(CASE));
});

test("archives are read in the bucket", async (t) => {
  for (const [key, path] of Object.entries({ "run.zip": zipOf(folder), "model.tar.gz": tarOf(folder) })) {
    await put(key, readFileSync(path));
    await assertTrial(await open(t, `s3://trials/${key}`), expectedOf(CASE));
  }
});

test("an archive that is replaced while open says so", async (t) => {
  await put("replaced.zip", readFileSync(zipOf(folder)));
  const trial = await open(t, "s3://trials/replaced.zip");
  await put("replaced.zip", readFileSync(zipOf(folder, "stored")));
  await assert.rejects(trial.series("w"), /replaced since it was opened/);
});

test("check fails a run that blew up", () => {
  const { status, stdout } = run("check", "s3://trials/runs/blowup");
  assert.equal(status, 1);
  assert.match(stdout, /FirstNonFinite/);
});

test("view serves the prefix and no more, to a reader with no credentials", async (t) => {
  const served = new URL(trialAddressIn(await startView(t, "s3://trials/runs/blowup")));
  await assertTrial(await open(t, served), expectedOf("pytorch-blowup"));
  const [response] = await once(
    get({ host: served.hostname, port: served.port, path: `${served.pathname}../` }),
    "response",
  );
  assert.equal(response.resume().statusCode, 403);
});

test("a wrong prefix, bucket or key says so", async (t) => {
  await assert.rejects(open(t, "s3://trials/absent"), /s3:\/\/trials\/absent: there is no such folder/);
  await assert.rejects(open(t, "s3://trials/absent.zip"), /no such object/);
  await assert.rejects(open(t, "s3://absent/run"), /s3:\/\/absent\/run/);
  await assert.rejects(open(t, "s3://"), /names no bucket/);
});

test("no credentials", async (t) => {
  withEnvironment(t, { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined });
  await assert.rejects(open(t, "s3://trials/long"), { code: "unreadable", message: /AWS_PROFILE/ });
});

test("a server that refuses, and one that is gone", async (t) => {
  const { address, stop } = await startHandler(t, (_, response) =>
    response.writeHead(403).end("<Error><Code>AccessDenied</Code></Error>"),
  );
  withEnvironment(t, { AWS_ENDPOINT_URL: address });
  await assert.rejects(open(t, "s3://trials/long"), /AccessDenied, HTTP 403.*s3:ListBucket/);
  stop();
  await assert.rejects(open(t, "s3://trials/long"), /ECONNREFUSED.*AWS_ENDPOINT_URL/);
});

/** `change` gets a request's headers, and may give a status and a code to refuse it with. */
async function startProxy(t, change) {
  async function pass({ method, url, headers }, response) {
    const refuse = ([status, code]) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);
    const refusal = change(headers, url);
    if (refusal) return refuse(refusal);
    const target = new URL(url, endpoint);
    const signed = await signer.sign({
      method,
      protocol: target.protocol,
      hostname: target.hostname,
      path: target.pathname,
      query: Object.fromEntries(target.searchParams),
      headers: { host: target.host, ...(headers.range && { range: headers.range }) },
    });
    const answer = await fetch(target, { method, headers: signed.headers });
    if (answer.status === 404 && change(headers, "?list-type=2")) return refuse([403, "AccessDenied"]);
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    response.end(Buffer.from(await answer.arrayBuffer()));
  }
  // A request that its reader has given up may still be under way when the server stops.
  const { address } = await startHandler(t, (request, response) =>
    pass(request, response).catch(() => response.destroy()),
  );
  withEnvironment(t, { AWS_ENDPOINT_URL: address });
}

async function assertBlowup(trial) {
  await assertTrial(trial, expectedOf("pytorch-blowup"));
  assert.deepEqual((await trial.info()).problems, []);
}

for (const lists of [true, false]) {
  test(`a public bucket that ${lists ? "lists" : "lists nothing"} needs no credentials`, async (t) => {
    await startProxy(t, ({ authorization }, url) =>
      authorization || (!lists && url.includes("list-type")) ? [403, "AccessDenied"] : null,
    );
    delete process.env.AWS_ACCESS_KEY_ID; // which the proxy's end puts back
    await assertBlowup(await open(t, "s3://trials/runs/blowup"));
  });
}

test("keys that are rotated are taken up", async (t) => {
  const file = join(newFolder(), "credentials");
  let key;
  const rotate = (next) =>
    writeFileSync(file, `[default]\naws_access_key_id=${(key = next)}\naws_secret_access_key=x\n`);
  await startProxy(t, ({ authorization }) =>
    authorization.includes(`=${key}/`) ? null : [400, "ExpiredToken"],
  );
  delete process.env.AWS_ACCESS_KEY_ID; // which the proxy's end puts back
  process.env.AWS_SHARED_CREDENTIALS_FILE = file;
  rotate("first");
  const trial = await open(t, "s3://trials/runs/blowup");
  rotate("second");
  await assertBlowup(trial);
});

test("a proxy that ignores a range is borne, and one that shifts it is refused", async (t) => {
  let changed = () => undefined;
  await startProxy(t, (headers) => void (headers.range &&= changed(headers.range)));
  await assertBlowup(await open(t, "s3://trials/runs/blowup"));
  changed = (range) => range.replace(/\d+/g, (number) => Number(number) + 1);
  await assert.rejects(open(t, "s3://trials/runs/blowup"), /asked for bytes \d+-\d+, and sent bytes/);
});
