import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { zipOf } from "../support/archives.js";
import { served, visit } from "../support/browser.js";
import { indexed } from "../support/cli.js";
import { assertTrial } from "../support/expectations.js";
import { expectedOf, newFolder, unpack } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";
import { startHandler } from "../support/servers.js";
import { charted } from "../support/viewer.js";

const CASE = "pytorch-reductions";

async function startNginx() {
  const { address, stop } = await startHandler({ after }); // only to find a free port
  stop();
  const home = newFolder();
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${home}/${name};`,
  );
  writeFileSync(
    join(home, "nginx.conf"),
    `daemon off; master_process off; pid ${home}/pid; error_log stderr crit;
    events {}
    http {
      access_log off; ${temporaryPaths.join(" ")}
      types { text/html html; text/css css; text/javascript js; application/json json; }
      default_type application/octet-stream;
      server {
        listen ${new URL(address).host};
        location /html/ { alias ${served}/; autoindex on; }
        location /json/ { alias ${served}/; autoindex on; autoindex_format json; }
        location /gzip/ { alias ${served}/; autoindex on; gzip on; gzip_types *; }
        location /unlisted/ { alias ${served}/; }
        location /no-ranges/ { alias ${served}/; max_ranges 0; }
        location /app/ { alias ${served}/; try_files $uri /html/site/index.html; }
        location /private/ { alias ${served}/; if ($http_x_key != "k") { return 403; } }
        # Without "always", its 403s and 404s have no such header.
        location /cors/ { alias ${served}/; add_header Access-Control-Allow-Origin *; gzip on; gzip_types *; }
      }
    }`,
  );
  const nginx = spawn("nginx", ["-e", "stderr", "-c", join(home, "nginx.conf")], {
    stdio: "inherit",
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  after(() => nginx.kill());
  while (!(await fetch(address).catch(() => false))) {
    assert.equal(nginx.exitCode, null, "nginx did not start");
    await sleep(50);
  }
  return address;
}

unpack(CASE, served);
const INDEXED = "pytorch-blowup";
zipOf(indexed(unpack(INDEXED, served)), "plain", join(served, "run.zip"));
const address = await startNginx();

for (const location of ["html", "json", "gzip"]) {
  test(`a trial from smdebug is read through nginx: ${location}`, async (t) =>
    assertTrial(await open(t, `${address}${location}/${CASE}`), expectedOf(CASE)));
}

test("without autoindex, the error says to turn it on", (t) =>
  assert.rejects(open(t, `${address}unlisted/${CASE}`), { message: /HTTP 403.*autoindex on/ }));

test("the page and the trial both come from nginx", async (t) => {
  const page = await visit(t, `${address}html/site/?trial=/html/${CASE}/#scale=linear`);
  const { TRAIN } = await charted(page, "CrossEntropyLoss_output_0");
  assert.deepEqual(TRAIN[0], [0, expectedOf(CASE).tensors.CrossEntropyLoss_output_0.samples[0].stats.mean]);
});

test("with a digest, the page needs no autoindex", async (t) => {
  const name = INDEXED;
  await assertTrial(await open(t, `${address}unlisted/${name}`), expectedOf(name));
  const page = await visit(
    t,
    `${address}html/site/?trial=/unlisted/${name}/#tensor=Net_fc1.weight&stat=max&scale=linear`,
  );
  const { TRAIN } = await charted(page, "Net_fc1.weight: max");
  assert.deepEqual(TRAIN[0], [0, expectedOf(name).tensors["Net_fc1.weight"].samples[0].stats.max]);
});

for (const path of [
  `no-ranges/${INDEXED}`,
  `app/${INDEXED}`,
  "html/run.zip",
  "gzip/run.zip",
  "no-ranges/run.zip",
]) {
  test(`a trial with a digest is read through nginx: ${path}`, async (t) =>
    assertTrial(await open(t, address + path), expectedOf(INDEXED)));
}

test("a 403, and a page in place of a missing digest, say what to change", async (t) => {
  await assert.rejects(open(t, `${address}private/${INDEXED}`), /HTTP 403.*request header/);
  await open(t, `${address}private/${INDEXED}`, { headers: { "X-Key": "k" } });
  await assert.rejects(open(t, `${address}app/${CASE}`), /no digest.*trialscope index/);
});

test("from another origin, the page reads what CORS allows, and says what to add where it does not", async (t) => {
  const page = await visit(t, "js/");
  const outcomeOf = (path) =>
    page.evaluate(async (url) => {
      const { openTrial } = await import("/js/browser.js");
      return openTrial(url).then(
        async (trial) => (await trial.verify()).problems,
        ({ message }) => message,
      );
    }, address + path);
  assert.deepEqual(await outcomeOf(`cors/${INDEXED}`), []);
  assert.deepEqual(await outcomeOf("cors/run.zip"), []);
  for (const path of [`html/${INDEXED}`, "html/run.zip"])
    assert.match(await outcomeOf(path), /CORS.*Access-Control-Allow-Origin: http:\/\/127/);
});
