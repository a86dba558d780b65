// A program that follows the manual keeps working, so a name that the manual has shown is never removed.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../support/files.js";
import { reachable } from "../surface/reachable.js";
import { shown } from "../surface/shown.js";

const promised = readFileSync(join(ROOT, "tests/surface/surface.txt"), "utf8").trim().split("\n");
const lacking = (wanted, among) => wanted.filter((name) => !among.includes(name));

test("every promised name is there; if a line changed only by an optional addition, run `make surface`", () =>
  assert.deepEqual(lacking(promised, reachable), []));

test("every name that the manual shows is promised; after adding one, run `make surface`", () =>
  assert.deepEqual(lacking(shown, promised), []));
