// The npm package's command and the wheel's are one and the same.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { CLI, PYTHON_CLI, SANITIZED_CLI } from "../support/cli.js";
import { CASES, makeData } from "../support/command-cases.js";
import { newFolder } from "../support/files.js";
import { start, startHandler, startPythonServer, trialAddressIn } from "../support/servers.js";
import { record, vector } from "../support/writer.js";

const data = makeData();
const url = (await startPythonServer({ after }, data)).replace(/\/$/, "");
const PLACES = { folder: `${data}/$1`, zip: `${data}/$1.zip`, URL: `${url}/$1` };
const COMMANDS = { Node: CLI, Python: PYTHON_CLI };

function filesIn(folder, varies) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
  const hashOf = (path) =>
    createHash("sha256")
      .update(readFileSync(join(folder, path)))
      .digest("hex");
  return Object.fromEntries(paths.map((path) => [path, varies?.test(path) || hashOf(path)]));
}

async function outcomeOf(command, args, { copy, varies }) {
  const cwd = newFolder();
  if (copy) cpSync(join(data, copy), join(cwd, copy), { recursive: true });
  const child = spawn(command, args, { cwd });
  const [stdout, stderr, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { status, stdout, stderr, files: filesIn(cwd, varies) };
}

let turn = 0;

/** Every subcommand opens a trial in the same way. So only info has each place, unless SLOW is set. */
function placesFor(line) {
  if (!line.includes("@")) return [[]];
  const places = Object.entries(PLACES);
  return process.env.SLOW || line.startsWith("info") ? places : [places[turn++ % places.length]];
}

for (const [line, status, pattern, extras = {}] of CASES) {
  for (const [kind, place] of placesFor(line)) {
    test(kind ? `${line}, as a ${kind}` : line, async () => {
      const args = line.split(" ").map((word) =>
        word
          .replace(/^@(.*)/, place)
          .replace("DATA/", `${data}/`)
          .replace("URL/", `${url}/`),
      );
      const [node, python] = await Promise.all(
        [CLI, SANITIZED_CLI].map((command) => outcomeOf(command, args, extras)),
      );
      assert.match(node.stdout + node.stderr, pattern);
      assert.equal(node.status, status);
      assert.deepEqual(python, node);
    });
  }
}

const long = record({ steps: [{ step: 0, tensors: [vector("long", new Array(500_000).fill(0.5))] }] });
const printLong = ["value", long, "long", "--step", "0", "--json"];

for (const [host, command] of Object.entries(COMMANDS)) {
  test(`${host} serves a folder, a zip and a URL`, async (t) => {
    const path = "collections/000000000/worker_0_collections.json";
    for (const place of [...Object.values(PLACES), `${PLACES.zip}/pytorch-blowup`]) {
      const page = await start(t, command, ["view", place.replace("$1", "pytorch-blowup"), "--port", "0"]);
      assert.match(await (await fetch(page)).text(), /<title>trialscope/);
      assert.equal(
        await (await fetch(trialAddressIn(page) + path)).text(),
        readFileSync(join(data, "pytorch-blowup", path), "utf8"),
      );
    }
  });

  test(`${host} is quiet when the reader of its pipe leaves, and tells of a full disk`, async () => {
    const child = spawn(command, printLong);
    child.stdout.once("data", () => child.stdout.destroy());
    assert.deepEqual(await Promise.all([text(child.stderr), once(child, "exit")]), ["", [0, null]]);
    const { status, stderr } = spawnSync("sh", ["-c", '"$0" --help >/dev/full', command], {
      encoding: "utf8",
    });
    assert.deepEqual(
      [status, stderr],
      [2, "trialscope: the output cannot be written (no space left on device).\n"],
    );
  });

  test(`${host} tells of a report that it cannot save, though the reader of its pipe has left`, async () => {
    const child = spawn(command, ["check", join(data, "runs/good"), "-o", join(data, "notes.txt/report")]);
    child.stdout.destroy();
    const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "exit")]);
    assert.match(stderr, /report: it cannot be written/);
    assert.equal(status, 2);
  });

  test(`${host} prints nothing into its files where stdout and stderr are closed`, () => {
    const cwd = newFolder();
    const script = '"$0" export "$1" -o all.csv >&- 2>&-';
    assert.equal(spawnSync("sh", ["-c", script, command, join(data, "runs")], { cwd }).status, 0);
    assert.doesNotMatch(readFileSync(join(cwd, "all.csv"), "utf8"), /warning|Wrote/);
  });

  test(`${host} shows progress on a terminal, and clears it`, () => {
    const onTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", command];
    const { stdout } = spawnSync("python3", [...onTerminal, "verify", join(data, "pytorch-blowup")]);
    assert.match(
      String(stdout).replaceAll("\x1b", "ESC"),
      /^\rVerifying \[[#-]{24}\].*\rESC\[KNo damage found/s,
    );
  });

  test(`${host} leaves no unfinished file at Ctrl-C, though a server has stalled`, async (t) => {
    const cwd = newFolder();
    const { address } = await startHandler(t, async (request, response) => {
      if (readdirSync(cwd).length > 0) return child.killed || child.kill("SIGINT");
      const answer = await fetch(url + request.url);
      return response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    });
    const child = spawn(command, ["export", `${address}pytorch-blowup`, "-o", "all.csv"], { cwd });
    assert.deepEqual(await Promise.all([text(child.stderr), once(child, "exit")]), ["", [130, null]]);
    assert.deepEqual(readdirSync(cwd), []);
  });

  test(`${host} stops quietly at Ctrl-C`, async () => {
    const child = spawn(command, printLong);
    await once(child.stdout, "readable");
    child.kill("SIGINT");
    assert.deepEqual(await Promise.all([text(child.stderr), once(child, "exit")]), ["", [null, "SIGINT"]]);
  });
}

test("npm's command says which subcommands need Python", () => {
  for (const name of ["run", "watch", "preflight"]) {
    const { status, stderr } = spawnSync(CLI, [name, "train.py", "--epochs", "3"], { encoding: "utf8" });
    assert.equal(status, 2);
    assert.match(stderr, new RegExp(`${name} needs the Python package`));
  }
});
