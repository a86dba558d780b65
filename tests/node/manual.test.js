// What can be checked of the manual without running its samples.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { PAGE, renderPage } from "../../scripts/rule-reference.js";
import { json } from "../support/cli.js";

test("the rule reference is up to date", async () => {
  assert.equal(readFileSync(PAGE, "utf8"), await renderPage(), "Run: node scripts/rule-reference.js");
});

test("every rule explains itself, and its condition names only parameters that it has", () => {
  for (const { name, why, advice, condition, parameters } of json("rules")) {
    for (const text of [why, advice, condition]) assert.match(text, /\.$/, name);
    for (const [, word] of condition.matchAll(/`(.*?)`/g)) assert.ok(word in parameters, `${name}: ${word}`);
  }
});
