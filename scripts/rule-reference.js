// Writes docs/reference/rules.md from the rules' own definitions: after `make`, node scripts/rule-reference.js
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { format } from "prettier";

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

export const PAGE = inProject("docs/reference/rules.md");

function listOf(parameters) {
  return parameters
    .map(([name, { description, default: fallback, enum: choices }]) => {
      const note = choices?.map((choice) => `\`${choice}\``).join(", ") ?? fallback;
      return `- \`${name}\`${note === undefined ? "" : ` (${note})`}: ${description}.`;
    })
    .join("\n");
}

function sectionOf(rule, isCommon) {
  const own = Object.entries(rule.parameters).filter((parameter) => !isCommon(parameter));
  return `## ${rule.name}

Fires when ${rule.firesWhen}. ${rule.why} _Level: ${rule.level}. Runs ${rule.runs}._

**Try:** ${rule.advice}

**Condition:** ${rule.condition}

${own.length > 0 ? `**Parameters:**\n\n${listOf(own)}` : ""}`;
}

export function renderPage() {
  const rules = JSON.parse(
    execFileSync(inProject("build/js/cli.js"), ["rules", "--json"], { encoding: "utf8" }),
  );
  const isCommon = ([name]) => rules.filter((rule) => name in rule.parameters).length > rules.length / 2;
  const parameters = Object.entries(Object.assign({}, ...rules.map((rule) => rule.parameters)));
  const page = `<!-- Written by scripts/rule-reference.js. Edit the rules in shared/check/rules/ instead. -->

# Rules

These are the rules of [\`trialscope check\`](../guides/checking.md), with causes before symptoms. Defaults are in parentheses.
[How checks work](checks.md) explains which loss the rules judge, and how they adapt to a short run.
\`trialscope rules NAME\` also says what a rule needs you to record.

All rules take these parameters. \`collection_names\` and \`tensor_regex\` apply only to rules that judge tensors one by one, and
replace the rule's own choice of tensors.

${listOf(parameters.filter(isCommon))}

${rules.map((rule) => sectionOf(rule, isCommon)).join("\n\n")}`;
  return format(page, { parser: "markdown" });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, await renderPage());
