import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { built, newFolder, ROOT } from "../support/files.js";
import { openInWasm as open } from "../support/readers.js";

const header = readFileSync(join(ROOT, "native/include/trialscope.h"), "utf8");
const program = /```c\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/guides/c.md"), "utf8"))[1];

/** Installs the library, and gives a shell that has only that to go by. */
function install() {
  const prefix = newFolder();
  execFileSync("make", ["-s", "installed", `PREFIX=${prefix}`], {
    cwd: ROOT,
    env: { ...process.env, MAKEFLAGS: "" },
  });
  writeFileSync(join(prefix, "main.c"), program);
  const env = {
    ...process.env,
    PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig`,
    LD_LIBRARY_PATH: `${prefix}/lib`,
  };
  return {
    prefix,
    shell: (command) => execFileSync("sh", ["-ec", command], { cwd: prefix, env, encoding: "utf8" }),
  };
}

const builds = {
  "as C, with the shared library":
    "cc -std=c99 -Wall -Wextra -Wpedantic -Werror main.c $(pkg-config --cflags --libs trialscope)",
  "as C++": "c++ -Wall -Wextra -Werror -x c++ main.c $(pkg-config --cflags --libs trialscope)",
  "with the static library":
    "rm lib/libtrialscope.so*; cc main.c $(pkg-config --static --cflags --libs trialscope)",
};
for (const [name, command] of Object.entries(builds)) {
  test(`the manual's program builds and records ${name}`, async (t) => {
    const { prefix, shell } = install();
    shell(`${command}; ./a.out`);
    const trial = await open(t, join(prefix, "runs/first"));
    assert.equal((await trial.steps({ mode: "TRAIN" })).length, 100);
    assert.deepEqual((await trial.value("fc.weight", 0)).shape, [2, 3]);
  });
}

test("the shared library exports what the header declares, and nothing else", () => {
  const declared = [...header.matchAll(/^TRS_API [^(]*?(trs_\w+)\(/gm)].map((match) => match[1]);
  const symbols = execFileSync("nm", ["-D", "--defined-only", built("lib/libtrialscope.so")], {
    encoding: "utf8",
  });
  assert.deepEqual(symbols.match(/\S+$/gm).sort(), declared.sort());
});

test("the library and the package have one version", () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json")));
  assert.equal(install().shell("pkg-config --modversion trialscope").trim(), version);
});
