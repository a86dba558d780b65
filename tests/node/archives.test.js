import assert from "node:assert/strict";
import { randomFillSync } from "node:crypto";
import { cpSync, readFileSync, renameSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { findRuns } from "trialscope";
import { tarOf, zipOf } from "../support/archives.js";
import { json, run } from "../support/cli.js";
import { assertTrial } from "../support/expectations.js";
import { eventsPath, expectedOf, newFolder, unpack } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";
import {
  startHandler,
  startPythonServer,
  startUnlistedServer,
  startView,
  trialAddressIn,
} from "../support/servers.js";
import { record, scalar } from "../support/writer.js";

const CASE = "unfinished";
const folder = unpack(CASE);

/** As SageMaker's output is: deep inside, beside other things. */
function buried() {
  const top = join(newFolder(), "output");
  cpSync(folder, join(top, "größe ".repeat(20), "debug-output"), { recursive: true });
  writeFileSync(join(top, "model.pt"), "weights");
  return top;
}

describe("each kind of archive gives the trial", () => {
  const zips = ["plain", "flat", "stored", "finder", "powershell", "zip64"];
  const sources = {
    ...Object.fromEntries(zips.map((style) => [`a zip: ${style}`, () => zipOf(folder, style)])),
    "a tar": () => tarOf(folder, "run.tar"),
    "a tar.gz with GNU's long names": () => tarOf(buried(), "run.tar.gz", "--format=gnu"),
    "a tgz with POSIX's": () => tarOf(buried(), "run.tgz", "--format=posix"),
    "a File, whatever its name": () => new File([readFileSync(zipOf(buried()))], "download"),
    "a zip on a host with ranges": async (t) =>
      `${await startUnlistedServer(t, dirname(zipOf(folder)))}run.zip`,
    "a zip on python -m http.server": async (t) =>
      `${await startPythonServer(t, dirname(zipOf(folder)))}run.zip?x=1`,
    "a tar.gz on a host with ranges": async (t) =>
      `${await startUnlistedServer(t, dirname(tarOf(folder)))}run.tar.gz`,
    "through trialscope view": async (t) => trialAddressIn(await startView(t, tarOf(folder))),
  };
  for (const [name, make] of Object.entries(sources))
    test(name, async (t) => assertTrial(await open(t, await make(t)), expectedOf(CASE)));
});

test("the commands read an archive", () => {
  assert.deepEqual(json("series", zipOf(folder), "w"), json("series", folder, "w"));
  assert.match(run("index", zipOf(folder)).stderr, /run\.zip: .*Unpack the archive/);
});

test("an archive of several runs is searched like a folder", async (t) => {
  const top = join(newFolder(), "sweep");
  for (const name of ["a", "b"]) cpSync(folder, join(top, name), { recursive: true });
  const runs = await findRuns(tarOf(top));
  assert.deepEqual(
    runs.map(({ name }) => name),
    ["sweep/a", "sweep/b"],
  );
  const trial = await runs[1].open();
  t.after(() => trial.close());
  await assertTrial(trial, expectedOf(CASE));
});

test("a tar of thousands of small files is counted, and then read", async (t) => {
  const top = buried();
  for (let at = 0; at < 5100; at++) writeFileSync(join(top, `note ${at}`), "x".repeat(at % 700));
  await assertTrial(await open(t, tarOf(top, "run.tgz", "--format=posix")), expectedOf(CASE));
});

describe("a large member", () => {
  const data = new Int32Array(5_000_000);
  randomFillSync(data, 0, 100_000);
  const large = record({
    steps: [
      {
        step: 0,
        tensors: [{ name: "large", dtype: "int32", shape: [data.length], data }, scalar("last", 2)],
      },
    ],
  });

  test("is read by ranges if it is stored", async (t) => {
    const behind = await startUnlistedServer(t, dirname(zipOf(large, "stored")));
    let sent = 0;
    const { address } = await startHandler(t, async ({ url, headers: { range } }, response) => {
      const answer = await fetch(new URL(url, behind), { headers: { range } });
      const body = Buffer.from(await answer.arrayBuffer());
      // The first request only looks at the headers, and hangs up.
      if (range !== "bytes=0-") sent += body.length;
      response.writeHead(answer.status, { "Content-Length": body.length }).end(body);
    });
    assert.deepEqual([...(await (await open(t, `${address}run.zip`)).value("last", 0)).data], [2]);
    assert.ok(sent > 0 && sent < 500_000, `${sent} bytes`);
  });

  test("is held to the zip's CRC if its trial has no digest", async (t) => {
    const tensors = [{ name: "large", dtype: "int32", shape: [50_000], data: data.slice(0, 50_000) }];
    const path = zipOf(record({ steps: [{ step: 0, tensors }], noDigest: true }), "stored");
    const slice = [[0, 2]];
    assert.deepEqual((await (await open(t, path)).value("large", 0, { slice })).data, data.slice(0, 2));
    const bytes = readFileSync(path);
    bytes[bytes.indexOf(Buffer.from(data.buffer, 0, 64))] ^= 1;
    const damaged = await open(t, new File([bytes], "run.zip"));
    await assert.rejects(damaged.value("large", 0, { slice }), /zip file is damaged/);
  });

  test("is unpacked if it is not", async (t) => {
    const { data: found } = await (await open(t, zipOf(large))).value("large", 0);
    assert.ok(Buffer.from(found.buffer).equals(Buffer.from(data.buffer)));
  });
});

describe("a bad archive says what is wrong", () => {
  test("cut short", async (t) => {
    for (const path of [zipOf(folder), tarOf(folder), tarOf(folder, "run.tar")]) {
      truncateSync(path, Math.floor(statSync(path).size / 3));
      await assert.rejects(open(t, path), { code: "damaged", message: /run\.\w+.*cut short.*again/ });
    }
  });

  test("one damaged member is one problem", async (t) => {
    const path = zipOf(folder, "stored");
    const bytes = readFileSync(path);
    const member = readFileSync(join(folder, eventsPath(1)));
    bytes[bytes.indexOf(member) + member.length - 8] ^= 1;
    writeFileSync(path, bytes);
    const trial = await open(t, path);
    assert.deepEqual([...(await trial.series("w")).count], [4, NaN, 4, 4, 4]);
    const [{ file, cause }, other] = (await trial.info({ checkFiles: false })).problems;
    assert.deepEqual([file, other], [eventsPath(1), undefined]);
    assert.match(cause, /zip file is damaged/);
  });

  test("another compression, a login page, and a wrong address", async (t) => {
    await assert.rejects(open(t, zipOf(folder, "bzip2")), /method 12.*Unpack the archive/);
    await assert.rejects(open(t, new File(["<html>Sign in"], "run.zip")), /run\.zip: this is a web page/);
    await assert.rejects(open(t, `${await startUnlistedServer(t, folder)}run.zip`), /no such file/);
  });
});

test("an archive that is replaced while open is not mixed with the new one", async (t) => {
  const path = zipOf(folder, "stored");
  const onDisk = await open(t, path);
  let version = 1;
  const bytes = readFileSync(path);
  const { address } = await startHandler(t, ({ headers }, response) => {
    const [, first, last] = /(\d+)-(\d*)/.exec(headers.range);
    const body = bytes.subarray(Number(first), last ? Number(last) + 1 : undefined);
    response.writeHead(206, { ETag: `"${version}"`, "Content-Length": body.length }).end(body);
  });
  const onServer = await open(t, `${address}run.zip`);
  renameSync(zipOf(buried()), path);
  version++;
  await assertTrial(onDisk, expectedOf(CASE));
  await assert.rejects(onServer.series("w"), /replaced since it was opened/);
});
