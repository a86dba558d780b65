// `trialscope check`: its exit status, its options, and the forms of its report.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";
import { test } from "node:test";
import Ajv from "ajv";
import {
  activation,
  firedIn,
  FORMS,
  gradient,
  loss,
  nanFrom,
  networkAt,
  resultIn,
  ruinedSteps,
  spread,
  trainingSteps,
} from "../support/checks.js";
import { json, output, run } from "../support/cli.js";
import { newFolder } from "../support/files.js";

const healthy = FORMS.statistics(trainingSteps(0, 6, networkAt));
const ruined = FORMS.statistics(ruinedSteps(6, 3, nanFrom("norm_output_0")));
const suspect = FORMS.statistics(trainingSteps(0, 120, (step) => [gradient("w", spread(1e-14, step))]));

function reportOf(...args) {
  const { status, stdout, stderr } = run("check", ...args, "--json");
  assert.equal(stderr, "");
  const report = JSON.parse(stdout);
  assert.deepEqual([report.status, report.ok], [status, status === 0]);
  return report;
}

function assertRefused(args, message) {
  const { status, stdout, stderr } = run("check", ...args);
  assert.deepEqual({ status, stdout }, { status: 2, stdout: "" });
  assert.match(stderr, message);
}

function fileWith(content, name = "checks.json", folder = newFolder()) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

test("facts fail, heuristics warn, and --strict fails on both", () => {
  assert.equal(reportOf(healthy, "--strict").status, 0);
  assert.equal(reportOf(ruined).status, 1);
  const warned = reportOf(suspect);
  assert.deepEqual([warned.status, firedIn(warned)], [0, ["VanishingGradient"]]);
  assert.equal(reportOf(suspect, "--strict").status, 1);
  assert.equal(reportOf(suspect, "--rule", "VanishingGradient:level=error").status, 1);
  assert.equal(reportOf(ruined, "--rule", "FirstNonFinite:level=warning").status, 0);
});

test("a requested rule that cannot be evaluated gives 2, unless another fails", () => {
  assert.equal(reportOf(healthy, "--rule", "TreeDepth").status, 2);
  assert.equal(reportOf(ruined, "--rule", "TreeDepth", "--rule", "defaults").status, 1);
  assertRefused([join(newFolder(), "absent")], /absent/);
});

test("--rule takes lists, patterns with commas, and names in any case", () => {
  const { results } = reportOf(
    healthy,
    ...["--rule", "all_zero:tensor_regex=^fc\\d{1,2}\\.weight$,^[a,b]atch, threshold = .5e2,mode=train"],
  );
  assert.deepEqual(
    results.map(({ rule, parameters }) => [rule, parameters]),
    [["AllZero", { tensor_regex: ["^fc\\d{1,2}\\.weight$", "^[a,b]atch"], threshold: 50, mode: "TRAIN" }]],
  );
});

test("a mistake in --rule is named, with a suggestion", () => {
  for (const [rule, message] of [
    ["VanishingGradients", /no rule "VanishingGradients"\. Is it "VanishingGradient"\?/],
    ["AllZero:treshold=1", /AllZero: there is no parameter "treshold"\. Is it "threshold"\?/],
    ["AllZero:threshold2=1", /no parameter "threshold2"\. Is it "threshold"\?/],
    ["AllZero:threshold=high", /"threshold" must be a number, and is "high"/],
    ["AllZero:50", /key=value/],
    ["AllZero:level=fatal", /one of error, warning/],
    ["AllZero:tensor_regex=(", /\(/],
  ])
    assertRefused([healthy, "--rule", rule], message);
});

const CONFIG = {
  strict: true,
  rules: { FirstNonFinite: false, AllZero: [{ tensor_regex: "é|fc" }, { threshold: 99 }], TreeDepth: true },
};

test("a config means the same however an editor saved it", () => {
  const text = JSON.stringify(CONFIG, null, 2);
  const expected = reportOf(healthy, "--config", fileWith(text));
  assert.deepEqual([expected.strict, resultIn(expected, "FirstNonFinite")], [true, undefined]);
  assert.deepEqual(
    expected.results.filter(({ requested }) => requested).map(({ rule, parameters }) => [rule, parameters]),
    [
      ["TreeDepth", undefined],
      ["AllZero", { tensor_regex: ["é|fc"] }],
      ["AllZero", { threshold: 99 }],
    ],
  );
  const windows = `\ufeff${text.replaceAll("\n", "\r\n")}\r\n`;
  for (const bytes of [windows, Buffer.from(windows, "utf16le"), Buffer.from(windows, "utf16le").swap16()])
    assert.deepEqual(reportOf(healthy, "--config", fileWith(bytes)), expected);
});

const MISTAKES = [
  [{ rules: { DeadRleu: true } }, /checks\.json: .*no rule "DeadRleu"\. Is it "DeadRelu"\?/],
  [{ stirct: true }, /no key "stirct"\. Is it "strict"\?/],
  [{ rules: { AllZero: { treshold: 1 } } }, /Is it "threshold"\?/],
  [{ rules: { AllZero: { patience: 0 } } }, /"patience" must be a whole number, 1 or more/],
  [{ AllZero: true }, /belongs inside "rules"/],
  [{ rules: ["AllZero"] }, /"rules" must be an object/],
];

test("a mistake in a config is named, with a suggestion", () => {
  for (const [text, message] of [
    ...MISTAKES.map(([config, message]) => [JSON.stringify(config), message]),
    ['{\n"strict": true,\n}', /not JSON, at or just before line 3/],
    ['{\n"rules": {"AllZero": {},},\n}', /line 2, near '}'/],
    ['{"defaults": false}', /No rule is left/],
  ])
    assertRefused([healthy, "--config", fileWith(text)], message);
  assertRefused([healthy, "--config", join(newFolder(), "absent.json")], /absent\.json: .*cannot be read/);
});

test("the published schema takes every rule's defaults, and refuses what the command does", () => {
  const isValid = new Ajv().compile(createRequire(import.meta.url)("trialscope/config.schema.json"));
  const defaultsOf = (parameters) =>
    Object.fromEntries(Object.entries(parameters).map(([key, parameter]) => [key, parameter.default]));
  const rules = Object.fromEntries(
    json("rules").map(({ name, parameters }) => [name, defaultsOf(parameters)]),
  );
  const text = JSON.stringify({ $schema: "config.schema.json", rules });
  for (const config of [CONFIG, JSON.parse(text)]) assert.ok(isValid(config), JSON.stringify(isValid.errors));
  assert.equal(reportOf(healthy, "--config", fileWith(text)).results.length, Object.keys(rules).length);
  for (const [config] of MISTAKES) assert.ok(!isValid(config), JSON.stringify(config));
});

test("a config's baseline is a path from that file, and --baseline overrides it", () => {
  const folder = newFolder();
  const config = fileWith(JSON.stringify({ baseline: relative(folder, ruined) }), "checks.json", folder);
  assert.deepEqual(firedIn(reportOf(healthy, "--config", config)), ["RunDrift"]);
  assert.equal(reportOf(healthy, "--config", config, "--baseline", relative(".", healthy)).status, 0);
  const typed = `SimilarAcrossRuns:other_trials=${relative(".", healthy)}`;
  assert.ok(firedIn(reportOf(healthy, "--config", config, "--rule", typed)).includes("SimilarAcrossRuns"));
});

const ODD_NAME = '<img src="x">&\'|*a*]]>\n\u001b[31m\u009b\u202eé';
const SHOWN_NAME = '<img src="x">&\'|*a*]]>\\u000a\\u001b[31m\\u009b\\u202eé';
const odd = FORMS.statistics(trainingSteps(0, 1, () => [activation(ODD_NAME, [NaN]), loss(NaN)]));
const formatted = (format, ...args) => run("check", odd, "--format", format, ...args).stdout;

test("no name can steer a terminal or break out of Markdown", () => {
  assert.equal(JSON.parse(formatted("json")).results[0].findings[0].tensor, ODD_NAME);
  const [text, markdown] = [formatted("text"), formatted("markdown")];
  assert.ok(
    text.includes(`\nError: FirstNonFinite\n  ${SHOWN_NAME} is the first recorded tensor to hold NaN`),
    text,
  );
  assert.ok(markdown.includes('\n- &lt;img src="x"&gt;&amp;\'\\|\\*a\\*\\]\\]&gt;\\u000a'), markdown);
  for (const report of [text, markdown]) assert.doesNotMatch(report, /(?!\n)[\p{Cc}\p{Cf}]/u);
});

const PARSE_JUNIT = `
import json, sys, xml.etree.ElementTree as tree
suite = tree.parse(sys.stdin.buffer).find("testsuite")
cases = {case.get("name"): [[part.tag, part.get("message")] for part in case] for case in suite}
print(json.dumps({**suite.attrib, "cases": cases}))`;

const parseJunit = (input) => JSON.parse(execFileSync("python3", ["-c", PARSE_JUNIT], { input }));

test("JUnit is well formed, and its counts are of its cases", () => {
  const { cases, ...counts } = parseJunit(formatted("junit", "--rule", "defaults", "--rule", "TreeDepth"));
  const tags = Object.values(cases).map((parts) => parts[0]?.[0]);
  const skipped = String(tags.filter((tag) => tag === "skipped").length);
  assert.deepEqual(counts, { name: odd, tests: String(tags.length), failures: "1", errors: "1", skipped });
  assert.deepEqual([cases.FirstNonFinite[0][0], cases.TreeDepth[0][0]], ["failure", "error"]);
  assert.ok(cases.FirstNonFinite[0][1].startsWith(SHOWN_NAME));
  const tagOf = (...args) =>
    parseJunit(run("check", suspect, "--format", "junit", ...args).stdout).cases.VanishingGradient[0][0];
  assert.deepEqual([tagOf(), tagOf("--strict")], ["system-out", "failure"]);
});

test("-o saves the report, making its folder, and prints the text", () => {
  const path = join(newFolder(), "reports/junit.xml");
  const { status, stdout } = run("check", odd, "--format", "junit", "-o", path);
  assert.deepEqual([status, stdout, readFileSync(path, "utf8")], [1, formatted("text"), formatted("junit")]);
  const refused = run("check", healthy, "-o", join(path, "inside"));
  assert.equal(refused.status, 2);
  assert.match(refused.stderr, /cannot be written/);
});

test("--rule runs the rules of a JavaScript file", () => {
  const source = `export default { name: "Mine", check: () => [{ message: "Too high.", step: 2 }] };`;
  const { status, results } = reportOf(healthy, "--rule", fileWith(source, "mine.mjs"));
  assert.deepEqual([status, results.length, results[0].findings[0].mode], [1, 1, "TRAIN"]);
  assertRefused([healthy, "--rule", fileWith("export default 1;", "mine.mjs")], /default export must be/);
  assertRefused([healthy, "--rule", "absent.js"], /absent\.js: it cannot be loaded/);
});

test("`rules` shows one rule's parameters, and suggests a name", () => {
  assert.match(output("rules", "dead_relu"), /^DeadRelu is a warning[^]*\n +threshold_layer +\d+/);
  assert.match(run("rules", "DeadRleu").stderr, /Is it "DeadRelu"\?/);
});
