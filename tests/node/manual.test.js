// What can be checked of the manual without running its samples.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { PAGE, renderPage } from "../../scripts/rule-reference.js";
import { json } from "../support/cli.js";
import { ROOT } from "../support/files.js";
import { PAGES, read } from "../support/manual.js";

test("the rule reference is up to date", async () => {
  assert.equal(readFileSync(PAGE, "utf8"), await renderPage(), "Run: node scripts/rule-reference.js");
});

test("every rule explains itself, and its condition names only parameters that it has", () => {
  for (const { name, why, advice, condition, parameters } of json("rules")) {
    for (const text of [why, advice, condition]) assert.match(text, /\.$/, name);
    for (const [, word] of condition.matchAll(/`(.*?)`/g)) assert.ok(word in parameters, `${name}: ${word}`);
  }
});

const anchorsOf = (page) =>
  [
    ...read(page)
      .replace(/^```.*?^```/gms, "")
      .matchAll(/^#+ (.*)/gm),
  ].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
    page,
    path: file ? join(page, "..", file) : page,
    anchor,
  }));

test("every link leads to a file of the project, and to a heading of it", () => {
  const links = [...PAGES, "CONTRIBUTING.md", "CHANGELOG.md", "tests/fixtures/README.md"].flatMap(linksOf);
  const resolves = ({ path, anchor }) =>
    !path.startsWith("..") && existsSync(join(ROOT, path)) && (!anchor || anchorsOf(path).includes(anchor));
  assert.ok(links.length > 100);
  assert.deepEqual(
    links.filter((link) => !resolves(link)),
    [],
  );
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ path }) => path);
  assert.deepEqual(
    PAGES.filter((page) => !linked.includes(page)),
    ["README.md"],
  );
});
