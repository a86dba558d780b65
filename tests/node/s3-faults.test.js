// A bucket that misbehaves. A real one is in tests/integration/node-s3/.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { zipOf } from "../support/archives.js";
import { assertTrial } from "../support/expectations.js";
import { expectedOf, unpack } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";
import { startHandler } from "../support/servers.js";

const CASE = "unfinished";

test("a download that is cut is tried again, three times in all, and never taken for the whole", async (t) => {
  const zip = readFileSync(zipOf(unpack(CASE)));
  let cuts = 0;
  const { address } = await startHandler(t, ({ method, headers }, response) => {
    if (method === "HEAD") return response.writeHead(200, { "Content-Length": zip.length }).end();
    const [, first, last] = /(\d+)-(\d+)/.exec(headers.range);
    const body = zip.subarray(Number(first), Number(last) + 1);
    response.writeHead(206, { "Content-Length": body.length });
    if (cuts === 0) return response.end(body);
    cuts--;
    response.write(body.subarray(0, body.length >> 1), () => response.destroy());
  });
  // Nothing of the developer's own account may be used, nor any address but the server's.
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
  Object.assign(process.env, {
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_ENDPOINT_URL: address,
    AWS_ACCESS_KEY_ID: "any",
    AWS_SECRET_ACCESS_KEY: "any",
  });

  cuts = 4;
  await assert.rejects(open(t, "s3://trials/run.zip"), {
    code: "unreadable",
    message: /run\.zip: it cannot be read.*Check the network/,
  });
  assert.equal(cuts, 1);
  cuts = 2;
  await assertTrial(await open(t, "s3://trials/run.zip"), expectedOf(CASE));
  assert.equal(cuts, 0);
});
