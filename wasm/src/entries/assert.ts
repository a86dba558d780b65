// `trialscope/assert`: assertions on a trial, for node:test or any runner. A failure's message is the diagnosis.
import { AssertionError } from "node:assert";
import { openTrial } from "./node.js";
import type { Report, RuleParameters } from "../check-types.js";
import type { CheckOptions, RuleChoice, Trial, TrialSource } from "../types.js";

type Subject = Trial | TrialSource;

const isOpen = (subject: Subject): subject is Trial =>
  typeof (subject as Partial<Trial> | null)?.check === "function";

async function assertOf(
  subject: Subject,
  options: CheckOptions,
  holds: (report: Report) => boolean,
  heading = "",
): Promise<Report> {
  const trial = isOpen(subject) ? subject : await openTrial(subject);
  try {
    const report = await trial.check(options);
    if (!holds(report))
      throw new AssertionError({ message: heading + (await trial.formatReport(report, "text")) });
    return report;
  } finally {
    if (trial !== subject) await trial.close();
  }
}

/** As `trialscope check` with these options would exit with 0. */
export function assertHealthy(trial: Subject, options: CheckOptions = {}): Promise<Report> {
  return assertOf(trial, options, ({ ok }) => ok);
}

/** Each rule could be evaluated, and none fires, even with a warning. */
export function assertPasses(trial: Subject, ...rules: RuleChoice[]): Promise<Report> {
  return assertHealthy(trial, { rules, strict: true });
}

/** No unexpected NaN or infinity. */
export function assertFinite(trial: Subject): Promise<Report> {
  return assertPasses(trial, "FirstNonFinite");
}

/** Takes the parameters of RunDrift, such as `rtol`. */
export function assertMatches(
  trial: Subject,
  baseline: Subject,
  parameters: RuleParameters = {},
): Promise<Report> {
  return assertHealthy(trial, { rules: [{ ...parameters, rule: "RunDrift" }], baseline });
}

/** For a test that a known fault is caught. */
export function assertFires(trial: Subject, rule: RuleChoice): Promise<Report> {
  const hasFired = ({ results }: Report): boolean => results.some(({ outcome }) => outcome === "fired");
  return assertOf(trial, { rules: [rule] }, hasFired, "The rule was expected to fire.\n");
}
