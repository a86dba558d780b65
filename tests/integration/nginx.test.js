import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { charted, served, visit } from "../support/browser.js";
import { indexed } from "../support/cli.js";
import { assertTrial } from "../support/expectations.js";
import { expectedOf, newFolder, unpack } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";
import { startHandler } from "../support/servers.js";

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
const address = await startNginx();

for (const location of ["html", "json", "gzip"]) {
  test(`a trial from smdebug is read through nginx: ${location}`, async (t) =>
    assertTrial(await open(t, `${address}${location}/${CASE}`), expectedOf(CASE)));
}

test("without autoindex, the error says to turn it on", (t) =>
  assert.rejects(open(t, `${address}unlisted/${CASE}`), { message: /HTTP 403.*autoindex on/ }));

test("the page and the trial both come from nginx", async (t) => {
  const page = await visit(t, `${address}html/site/?trial=/html/${CASE}/`);
  const { TRAIN } = await charted(page, "CrossEntropyLoss_output_0", "value by global step");
  assert.deepEqual(TRAIN[0], [0, expectedOf(CASE).tensors.CrossEntropyLoss_output_0.samples[0].stats.mean]);
});

test("with a digest, the page needs no autoindex", async (t) => {
  const name = "pytorch-blowup";
  indexed(unpack(name, served));
  await assertTrial(await open(t, `${address}unlisted/${name}`), expectedOf(name));
  const page = await visit(t, `${address}html/site/?trial=/unlisted/${name}/#tensor=Net_fc1.weight&stat=max`);
  const { TRAIN } = await charted(page, "Net_fc1.weight", "max by global step");
  assert.deepEqual(TRAIN[0], [0, expectedOf(name).tensors["Net_fc1.weight"].samples[0].stats.max]);
});
