import { TrialError } from "../src/errors.js";
import { bareSession } from "./bare-session.js";
import { table, writeJson, writeLines } from "./output.js";

interface Description {
  name: string;
  level: string;
  runs: string;
  firesWhen: string;
  needs: string;
  parameters: Record<string, { description: string; default?: number | boolean; enum?: string[] }>;
}

async function ask(method: string, request: object = {}): Promise<unknown> {
  return (await (await bareSession()).ask({ method, ...request })).json;
}

function describe({ name, level, runs, firesWhen, needs, parameters }: Description): string[] {
  const rows = Object.entries(parameters).map(([key, parameter]) => [
    `  ${key}`,
    String(parameter.default ?? ""),
    parameter.description + (parameter.enum ? ` (${parameter.enum.join(", ")})` : ""),
  ]);
  return [
    `${name} is ${level === "error" ? "an" : "a"} ${level}, and runs ${runs}.`,
    `It fires when ${firesWhen}.`,
    needs,
    "",
    ...table(rows, "left"),
  ];
}

export async function rules(
  name: string | undefined,
  options: { json?: boolean; schema?: boolean },
): Promise<void> {
  if (options.schema) return writeJson(await ask("configSchema"));
  const all = ((await ask("rules")) as { rules: Description[] }).rules;
  if (name === undefined)
    return options.json
      ? writeJson(all)
      : writeLines(
          table(
            all.map((rule) => [rule.name, rule.level, rule.runs, rule.firesWhen]),
            "left",
          ),
        );
  const plan = (await ask("checklist", { rules: [{ rule: name }] })) as { rules: { rule: string }[] };
  const found = all.find((rule) => rule.name === plan.rules[0]?.rule);
  if (!found) throw new TrialError("not_found", `There is no rule "${name}".`);
  await (options.json ? writeJson(found) : writeLines(describe(found)));
}
