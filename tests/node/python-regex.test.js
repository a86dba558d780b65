import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fromPythonRegex } from "../../build/tools/python-regex.js";

const PATTERNS = String.raw`^(?!gradient).*weight
[Ll]oss_(?!input).*output
^[a-zA-z]+-.+(?<!(auc|map))$
^full_shap/.*[^/bias]$
(?i)LOSS
(?P<part>\w+)_(?P=part)
\Afc\d\.weight\Z
^\w+$
\bsse\b
train\-rmse|\/f\d|\_x
^.{,3}$
^f{1,2}c
[]{]|a{b|}
[\w\-]+:\d
fc(?#layer)1
^.$`.split("\n");

const NAMES = [
  "fc1.weight",
  "gradient/fc1.weight",
  "NaiveLoss_output_0",
  "Loss_input_0",
  "train-rmse",
  "val-auc",
  "full_shap/f0",
  "full_shap/bias",
  "ab_ab",
  "größe",
  "grösse",
  "x]",
  "a{b",
  "my-op:0",
  "🔥",
  "a_x",
  "an sse",
];

test("patterns find what Python's re.search finds", () => {
  const script =
    "import json, re, sys\npatterns, names = json.load(sys.stdin.buffer)\nprint(json.dumps([[n for n in names if re.search(p, n)] for p in patterns]))";
  const found = JSON.parse(
    execFileSync("python3", ["-c", script], { input: JSON.stringify([PATTERNS, NAMES]) }),
  );
  for (const [index, pattern] of PATTERNS.entries()) {
    assert.ok(found[index].length > 0, `${pattern} tests nothing`);
    assert.deepEqual(
      NAMES.filter((name) => fromPythonRegex(pattern).test(name)),
      found[index],
      pattern,
    );
  }
});
