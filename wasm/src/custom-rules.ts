// Users' own rules, and their results in the form of a built-in rule's.
import type { CustomFinding, Finding, RuleResult } from "./check-types.js";
import { TrialError } from "./errors.js";
import { formatNumber } from "./text.js";
import type { CustomRule, RuleChoice, Trial } from "./types.js";

/** As of a built-in rule. */
const MOST_FINDINGS = 100;

export const isCustom = (choice: RuleChoice): choice is CustomRule =>
  typeof (choice as Partial<CustomRule> | null)?.check === "function";

/** JSON has no NaN and no infinity. */
const spelled = (number?: number): Finding["value"] =>
  typeof number === "number" && !Number.isFinite(number)
    ? (formatNumber(number) as Finding["value"])
    : number;

async function placed(trial: Trial, rule: string, finding: CustomFinding): Promise<Finding> {
  if (typeof (finding as Partial<CustomFinding> | null)?.message !== "string")
    throw new TrialError("bad_argument", `The rule ${rule} gave a finding with no message.`);
  const { tensor = null, step = null, worker = null, message, value, threshold, ...rest } = finding;
  const refuse = (error: unknown): never => {
    if (!(error instanceof TrialError) || error.code !== "not_found") throw error;
    throw new TrialError(
      "bad_argument",
      `The rule ${rule} gave a finding at step ${step}, which the trial lacks. Give the global step.`,
    );
  };
  const place = step === null ? { mode: null, modeStep: null } : await trial.stepMode(step).catch(refuse);
  return {
    tensor,
    step,
    ...place,
    worker,
    message,
    value: spelled(value),
    threshold: spelled(threshold),
    ...rest,
  };
}

async function runCustom(trial: Trial, custom: CustomRule): Promise<RuleResult> {
  const { name: rule, level = "error", advice } = custom;
  if (typeof rule !== "string" || !["error", "warning"].includes(level))
    throw new TrialError(
      "bad_argument",
      'A rule of your own needs a name, and its level is "error" or "warning".',
    );
  const resultOf = (outcome: RuleResult["outcome"]): RuleResult => ({
    rule,
    outcome,
    level,
    requested: true,
    findings: [],
  });
  let found;
  try {
    found = await custom.check(trial);
  } catch (error) {
    if ((error as Partial<TrialError> | null)?.code !== "not_found") throw error;
    found = { reason: (error as TrialError).message };
  }
  if (Array.isArray(found)) {
    if (found.length === 0) return resultOf("passed");
    const stepOf = (finding: CustomFinding | null): number => finding?.step ?? -1;
    const first = [...found].sort((a, b) => stepOf(a) - stepOf(b)).slice(0, MOST_FINDINGS);
    const findings = await Promise.all(first.map((finding) => placed(trial, rule, finding)));
    const omitted = found.length - first.length;
    return { ...resultOf("fired"), findings, advice, ...(omitted > 0 && { omitted }) };
  }
  if (typeof (found as { reason?: unknown } | undefined)?.reason !== "string")
    throw new TrialError("bad_argument", `The rule ${rule} must give a list of findings, or { reason }.`);
  return { ...resultOf("not_evaluated"), reason: found.reason };
}

export async function runCustomRules(trial: Trial, rules: CustomRule[]): Promise<RuleResult[]> {
  const results = [];
  for (const rule of rules) results.push(await runCustom(trial, rule));
  return results;
}
