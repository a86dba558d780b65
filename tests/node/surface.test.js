// Programs written against a release keep working, so a public name is never removed, and is added on purpose.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../support/files.js";

const promised = readFileSync(join(ROOT, "tests/surface/surface.txt"), "utf8").split("\n");
const present = execFileSync(process.execPath, [join(ROOT, "tests/surface/list.js")], {
  encoding: "utf8",
}).split("\n");
const lacking = (wanted, among) => wanted.filter((name) => !among.includes(name));

test("every promised name is there; if a line changed only by an optional addition, run `make surface`", () =>
  assert.deepEqual(lacking(promised, present), []));

test("nothing is public by accident; if it is to be kept for good, run `make surface`", () =>
  assert.deepEqual(lacking(present, promised), []));
