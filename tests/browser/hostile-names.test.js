// One tensor's name with everything in it, through each command and into the packed report.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { press, settled, visit } from "../support/browser.js";
import { output, run } from "../support/cli.js";
import { newFolder, ROOT } from "../support/files.js";
import { record, scalar, vector } from "../support/writer.js";

const NAME = `=../../x</script><!--<img src=x onerror="throw 1">'$&\`\r\n\x1b]0;title\x07\x1b[2J\x9b\u202e\u2028`;

const trialWith = (numbers) =>
  record({
    steps: [
      { step: 0, tensors: [{ ...vector(NAME, numbers, NAME), module: NAME }, scalar("loss", numbers[1])] },
    ],
  });
const folder = trialWith([2, NaN]);

test("no command lets it steer a terminal or forge a line", () => {
  const python = (...args) =>
    spawnSync(join(ROOT, ".venv/bin/python"), ["-m", "trialscope", ...args], { encoding: "utf8" });
  const results = [
    ...[[], ["--json"]].flatMap((form) => [
      run("tensors", folder, ...form),
      run("check", folder, ...form),
      run("diff", folder, trialWith([2, 3]), ...form),
      python("check", folder, ...form),
    ]),
    run("info", folder),
    run("value", folder, NAME, "--step", "1"),
    run("series", folder, "=../../y"),
  ];
  for (const [at, { stdout, stderr }] of results.entries()) {
    assert.match(stdout + stderr, /<img src=x/, `command ${at}`);
    assert.doesNotMatch(stdout + stderr, /(?!\n)[\p{Cc}\p{Cf}\p{Zl}]|`\n/u, `command ${at}`);
  }
  assert.equal(JSON.parse(results[5].stdout).results[0].findings[0].tensor, NAME);
});

test("it stays text in a packed report", async (t) => {
  const path = join(newFolder(), "report.html");
  output("pack", folder, "-o", path, "--with-data");
  const page = await visit(t, pathToFileURL(path), { offline: true });
  await page
    .getByRole("region", { name: "Findings" })
    .getByRole("button", { name: "</script><!--<img" })
    .first()
    .click();
  for (const view of ["Overview", "Tensors", "Inspector"]) {
    await press(page, view);
    await settled(page);
    await page.getByText("</script><!--<img").first().waitFor();
    assert.equal(await page.locator('img[src="x"]').count(), 0);
  }
});
