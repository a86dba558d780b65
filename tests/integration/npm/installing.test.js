// The package as its users get it, outside the checkout.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { newFolder, ROOT, unpack } from "../../support/files.js";
import { distFile, npm, TARBALL, withOnlyNode } from "../../support/npm.js";
import { startView } from "../../support/servers.js";

const trial = unpack("pytorch-blowup");
const PROGRAM = `import { openTrial } from "trialscope";
const { results } = await (await openTrial(process.argv[2])).check();
console.log(results[0].rule);`;

function projectWith(spec, environment) {
  const project = newFolder();
  writeFileSync(join(project, "package.json"), "{}");
  npm(project, ["install", spec], environment);
  return project;
}

async function assertWorks(t, project) {
  const options = { cwd: project, env: withOnlyNode(), encoding: "utf8" };
  const command = join(project, "node_modules/.bin/trialscope");
  const { status, stdout } = spawnSync(command, ["check", trial], options);
  assert.equal(status, 1);
  assert.match(stdout, /Error: FirstNonFinite/);
  writeFileSync(join(project, "main.mjs"), PROGRAM);
  assert.equal(execFileSync("node", ["main.mjs", trial], options), "FirstNonFinite\n");
  assert.match(execFileSync(command, ["pack", trial, "-o", "report.html"], options), /no stored values/);
  assert.match(execFileSync(command, ["index", unpack("unfinished")], options), /Indexed/);
  const page = await startView(t, trial, command);
  assert.equal((await fetch(new URL("page.js", page))).status, 200);
  // The client is absent, so this reaches no host.
  assert.match(
    spawnSync(command, ["info", "s3://trials/run"], options).stderr,
    /npm install @aws-sdk\/client-s3/,
  );
}

const licensedIn = (file) =>
  [...readFileSync(file, "utf8").matchAll(/^==== (\S+?),? /gm)].map(([, name]) => name);
const IN_WASM = ["cJSON", "libyaml", "protobuf-c", "zlib", "Emscripten", "musl"];

test("the tarball needs nothing but Node, and has the licences of what it bundles", async (t) => {
  const project = projectWith(TARBALL, withOnlyNode());
  assert.deepEqual(
    readdirSync(join(project, "node_modules")).filter((name) => name[0] !== "."),
    ["trialscope"],
  );
  await assertWorks(t, project);
  const command = join(project, "node_modules/.bin/trialscope");
  for (const [args, pattern] of [
    [["info", trial], /Steps +8/],
    [["tensors", trial], /Net_fc1.weight/],
    [["series", trial, "Net_fc1.weight"], /mean/],
    [["value", trial, "Net_fc1.weight", "--step", "0"], /float32/],
    [["export", trial, "-o", "all.parquet"], /Wrote all.parquet/],
    [["diff", trial, trial], /agree/],
    [["rules"], /Divergence/],
    [["verify", trial], /No damage/],
  ])
    assert.match(
      execFileSync(command, args, { cwd: project, env: withOnlyNode(), encoding: "utf8" }),
      pattern,
    );
  const licensed = licensedIn(join(project, "node_modules/trialscope/build/js/THIRD-PARTY-LICENSES.txt"));
  for (const name of ["p-limit", "lit-html", "chart.js", ...IN_WASM])
    assert.ok(licensed.includes(name), name);
});

test("the site's archive has the page, its samples and its licences", () => {
  const parent = newFolder();
  execFileSync("tar", ["-xzf", distFile("trialscope-site-VERSION.tar.gz"), "-C", parent]);
  const site = join(parent, readdirSync(parent)[0]);
  for (const name of [
    "index.html",
    "start.js",
    "data.js",
    "page.js",
    "elements.js",
    "worker.js",
    "trialscope.wasm",
    "samples",
  ])
    assert.ok(readdirSync(site).includes(name), name);
  const licensed = licensedIn(join(site, "THIRD-PARTY-LICENSES.txt"));
  for (const name of ["lit-html", "chart.js", "fflate", ...IN_WASM]) assert.ok(licensed.includes(name), name);
});

test("a git URL builds and installs", async (t) => {
  const repository = newFolder();
  const unversioned = ["build", "node_modules", ".venv", ".git"];
  cpSync(ROOT, repository, {
    recursive: true,
    filter: (path) => !unversioned.includes(relative(ROOT, path)),
  });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: repository,
    });
  git("init", "--quiet");
  git("add", ".");
  git("commit", "--quiet", "--no-gpg-sign", "--message", "Everything");
  // The optimisers take most of a build's time, and the other tests have their output.
  const environment = { ...process.env, CFLAGS: "-O0", EMCC_CFLAGS: "-O0" };
  await assertWorks(t, projectWith(`git+file://${repository}`, environment));
});
