import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { built, eventsPath, unpack } from "../support/files.js";
import { startView, trialAddressIn } from "../support/servers.js";

const folder = unpack("unfinished");
writeFileSync(join(folder, "../unfinished-secret"), "secret");
symlinkSync("../unfinished-secret", join(folder, "link"));
writeFileSync(join(folder, "page.html"), "<script></script>");
const page = await startView({ after }, folder);
const trial = trialAddressIn(page);

/** Unlike fetch, sends the path and the Host header as given. */
async function statusOf(path, headers) {
  const [response] = await once(
    get({ host: "127.0.0.1", port: new URL(page).port, path, headers }),
    "response",
  );
  response.resume();
  return response.statusCode;
}

test("serves the page", async () => {
  assert.match(await (await fetch(page)).text(), /<title>trialscope/);
  assert.equal(
    (await fetch(new URL("trialscope.wasm", page))).headers.get("Content-Type"),
    "application/wasm",
  );
});

test("serves ranges", async () => {
  const bytes = readFileSync(join(folder, eventsPath(0)));
  const range = (text) => fetch(trial + eventsPath(0), { headers: { Range: `bytes=${text}` } });
  const middle = await range("10-19");
  assert.deepEqual([middle.status, Buffer.from(await middle.arrayBuffer())], [206, bytes.subarray(10, 20)]);
  assert.deepEqual(Buffer.from(await (await range("90-9999")).arrayBuffer()), bytes.subarray(90));
  assert.equal((await range("9999-10000")).status, 416);
});

test("serves nothing outside the trial, and nothing in it as a page", async () => {
  const mount = new URL(trial).pathname;
  assert.equal(await statusOf(mount + eventsPath(0)), 200);
  for (const path of ["../unfinished-secret", "%2e%2e%2funfinished-secret", "link"])
    assert.equal(await statusOf(mount + path), 403, path);
  assert.equal(await statusOf("/../js/cli.js"), 403);
  for (const path of ["/%", "/%00"]) assert.equal(await statusOf(path), 400);
  assert.equal((await fetch(`${trial}page.html`)).headers.get("Content-Type"), "application/octet-stream");
});

test("serves no folder outside through a link, and only reads", async () => {
  symlinkSync("..", join(folder, "up"));
  const mount = new URL(trial).pathname;
  for (const path of ["up/", "up/unfinished-secret", "../", "events/../../"])
    assert.equal(await statusOf(mount + path), 403, path);
  assert.equal((await fetch(trial + eventsPath(0), { method: "DELETE" })).status, 405);
});

/** The status, and the text of each piece. */
async function bundle(header, inner = "") {
  const response = await fetch(trial + inner, { headers: { "Trialscope-Bundle": header } });
  const pieces = [];
  for (let rest = Buffer.from(await response.arrayBuffer()); response.ok && rest.length > 0;) {
    const size = rest.readInt32LE();
    pieces.push(size < 0 ? null : rest.toString("utf8", 4, 4 + size));
    rest = rest.subarray(4 + Math.max(size, 0));
  }
  return [response.status, ...pieces];
}

test("bundles pieces of files, and leaves out what it may not or cannot send", async () => {
  writeFileSync(join(folder, "a,b=c"), "0123456789");
  assert.equal(spawnSync("mkfifo", [join(folder, "pipe")]).status, 0);
  assert.ok((await fetch(trial)).headers.has("Trialscope-Bundle"));
  assert.deepEqual(await bundle("page.html=1+6,a%2Cb%3Dc=8+2"), [200, "script", "89"]);
  assert.deepEqual(await bundle("a%2Cb%3Dc=8+99,a%2Cb%3Dc=50+1,index%2F=0+99"), [
    200,
    "89",
    "",
    "000000000/\0",
  ]);
  for (const piece of [
    "link=0+6",
    "..%2Funfinished-secret=0+6",
    "absent=0+1",
    "events=0+1",
    "events=0+0",
    "pipe=0+0",
    "..%2F=0+9999",
    "events%2F=0+1",
    "page.html%2F=0+99",
  ])
    assert.deepEqual(await bundle(`${piece},page.html=1+6`), [200, null, "script"], piece);
  assert.deepEqual(await bundle("unfinished-secret=0+6", "%2e%2e%2f/"), [403]);
  for (const header of ["page.html", "%=0+1", "page.html=0+5000000", Array(33).fill("page.html=0+1").join()])
    assert.deepEqual(await bundle(header), [400], header);
});

test("listens on 127.0.0.1 alone", async () => {
  const { port } = new URL(page);
  // Linux refuses this while another socket has the port on every address.
  const beside = createServer().listen(port, "127.0.0.2");
  await once(beside, "listening");
  beside.close();
  await assert.rejects(once(createServer().listen(port, "127.0.0.1"), "listening"), { code: "EADDRINUSE" });
});

test("answers only to loopback names", async () => {
  assert.equal(await statusOf("/", { Host: "localhost:9000" }), 200);
  assert.equal(await statusOf("/", { Host: "localhost.example" }), 403);
});

test("says so when its port is taken", () => {
  const { status, stderr } = spawnSync(built("js/cli.js"), ["view", folder, "--port", new URL(page).port], {
    encoding: "utf8",
  });
  assert.equal(status, 2);
  assert.match(stderr, /in use.*another --port/);
});
