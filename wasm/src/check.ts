// The host's half of a check: patterns, baselines, users' own rules, and following. The rules are in the core.
import type {
  CheckOptions,
  CustomFinding,
  CustomRule,
  Finding,
  Report,
  RuleChoice,
  RuleResult,
} from "./check-types.js";
import { nameMatcher } from "./collections.js";
import { TrialError } from "./errors.js";
import { pause } from "./pause.js";
import type { Session } from "./session.js";
import { formatNumber } from "./text.js";
import type { ReadOptions, Trial, TrialSource } from "./types.js";

/** As of a built-in rule. */
const MOST_FINDINGS = 100;
const LEAST_PAUSE_MS = 500;
/** So that following a long run takes a fifth of a core at most. */
const PAUSE_PER_WORK = 4;
const MOST_ABSENT_SECONDS = 60;

/** What a check needs of the trial that it is on. */
export interface Subject {
  trial: Trial;
  session: Session;
  /** Lends another trial's session. A relative path starts from the file `from`, if that is given. */
  withOther<T>(
    other: Trial | TrialSource,
    from: string | undefined,
    use: (session: Session) => Promise<T>,
  ): Promise<T>;
}

interface PlannedRule {
  needsBaseline: boolean;
  isFromConfig: boolean;
  parameters: { other_trials?: string; worker?: string };
}

interface Plan {
  rules: PlannedRule[];
  strict: boolean;
  baseline: string | null;
  tensors: string[];
  patterns: string[];
  collectionPatterns: string[];
}

interface Outcome {
  results: RuleResult[];
  wantsMore?: boolean;
  compared?: number;
}

interface Snapshot {
  series: { name: string }[];
  next?: number;
}

interface Following {
  follows: true;
  lastGrowth: number;
  hasGrown: boolean;
}

const isCustom = (choice: RuleChoice): choice is CustomRule =>
  typeof (choice as Partial<CustomRule> | null)?.check === "function";

const seconds = (): number => Date.now() / 1000;

type Matches = { pattern: string; names: string[] }[];

function matchesFor({ patterns, collectionPatterns }: Plan, tensors: string[]): Matches {
  const match = (pattern: string): Matches => [{ pattern, names: tensors.filter(nameMatcher(pattern)) }];
  const matchIfValid = (pattern: string): Matches => {
    try {
      return match(pattern);
    } catch {
      return []; // `info` reports it
    }
  };
  return [...patterns.flatMap(match), ...collectionPatterns.flatMap(matchIfValid)];
}

async function compare(
  own: Session,
  other: Session,
  plan: Plan,
  request: object,
  rule: PlannedRule,
  reading: ReadOptions,
): Promise<Outcome> {
  let outcome: Outcome = { results: [] };
  let step: number | undefined;
  let matches: Matches | undefined;
  do {
    const { json, bytes } = await other.ask(
      { method: "baselineStatistics", step, worker: rule.parameters.worker },
      reading,
    );
    const baseline = { ...(json as Snapshot), compared: outcome.compared };
    matches ??= matchesFor(plan, [...new Set([...plan.tensors, ...baseline.series.map(({ name }) => name)])]);
    const payload = new Uint8Array(bytes);
    outcome = (
      await own.ask({ method: "check", ...request, matches, rules: [rule], baseline, payload }, reading)
    ).json as Outcome;
    step = baseline.next;
  } while (outcome.wantsMore);
  return outcome;
}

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

async function checkOnce(subject: Subject, options: CheckOptions, following?: Following): Promise<Report> {
  const { trial, session } = subject;
  const { rules, baseline, strict, config, configPath } = options;
  const listed = Array.isArray(rules) ? rules : [];
  const wishes = {
    rules: Array.isArray(rules) ? rules.filter((choice) => !isCustom(choice)) : rules,
    ...{ strict, config, configName: configPath, hasBaseline: baseline != null, follows: following?.follows },
  };
  const plan = (await session.ask({ method: "checkPlan", ...wishes }, options)).json as Plan;
  const request = {
    matches: matchesFor(plan, plan.tensors),
    now: seconds(),
    follows: options.running,
    ...following,
  };

  const results: RuleResult[] = [];
  const alone: PlannedRule[] = [];
  for (const rule of plan.rules) {
    const other = rule.needsBaseline ? (rule.parameters.other_trials ?? baseline ?? plan.baseline) : null;
    if (other === null) alone.push(rule);
    else {
      const isFromConfig = rule.parameters.other_trials === undefined ? baseline == null : rule.isFromConfig;
      const from = isFromConfig ? configPath : undefined;
      const outcome = await subject.withOther(other, from, (theirs) =>
        compare(session, theirs, plan, request, rule, options),
      );
      results.push(...outcome.results);
    }
  }
  results.push(
    ...((await session.ask({ method: "check", ...request, rules: alone }, options)).json as Outcome).results,
  );
  for (const custom of listed.filter(isCustom)) results.push(await runCustom(trial, custom));
  if (results.length === 0)
    throw new TrialError("bad_argument", "No rule is left to run. Name one, or keep the defaults.");
  return (await session.ask({ method: "report", results, strict: plan.strict }, options)).json as Report;
}

/** A check that meets another run's files half way has judged some of each, so it is made again. */
async function checkOneRun(subject: Subject, options: CheckOptions, following?: Following): Promise<Report> {
  for (;;) {
    const { replacements } = await subject.trial.revision();
    const report = await checkOnce(subject, options, following);
    if ((await subject.trial.revision()).replacements === replacements) return report;
  }
}

/** A job that is run again deletes its folder a little before it writes the new one. */
async function refreshPatiently(trial: Trial, options: ReadOptions): Promise<void> {
  for (const deadline = seconds() + MOST_ABSENT_SECONDS; ; await pause(LEAST_PAUSE_MS, options.signal)) {
    try {
      return await trial.refresh(options);
    } catch (error) {
      if ((error as Partial<TrialError>).code !== "not_a_trial" || seconds() > deadline) throw error;
    }
  }
}

async function follow(subject: Subject, options: CheckOptions): Promise<Report> {
  const { trial } = subject;
  const following: Following = { follows: true, lastGrowth: seconds(), hasGrown: false };
  for (;;) {
    const start = performance.now();
    const before = await trial.revision();
    const { ended } = await trial.info({ checkFiles: false });
    const report = await checkOneRun(subject, options, following);
    options.onReport?.(report);
    const isFinal = ended && (await trial.revision()).fingerprint === before.fingerprint;
    if (isFinal || report.status === 1) return report;
    await pause(Math.max(LEAST_PAUSE_MS, PAUSE_PER_WORK * (performance.now() - start)), options.signal);
    await refreshPatiently(trial, options);
    if ((await trial.revision()).fingerprint !== before.fingerprint)
      Object.assign(following, { lastGrowth: seconds(), hasGrown: true });
  }
}

export function runCheck(subject: Subject, options: CheckOptions): Promise<Report> {
  return options.follow ? follow(subject, options) : checkOneRun(subject, options);
}
