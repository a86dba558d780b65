// Serves the needs of a check, which the core leads: see shared/api/check_turns.h.
import type { Report } from "./check-types.js";
import { nameMatcher } from "./collections.js";
import { isCustom } from "./custom-rules.js";
import type { Answer, Request } from "./engine.js";
import { messageOf } from "./errors.js";
import { pause } from "./pause.js";
import type { Session } from "./session.js";
import type { CheckOptions, CustomRule, Trial, TrialSource } from "./types.js";

/** Another trial's session, for as long as a check needs it. */
export interface Loan {
  session: Session;
  end(): Promise<void>;
}

type Need =
  | { kind: "matches"; patterns: string[]; names: string[] }
  | { kind: "baseline"; request: Request; open?: string | true }
  | { kind: "pause"; seconds: number }
  | { kind: "ownRules" | "nextRound" };

type Turn =
  { need: Need; state: unknown; report?: Report } | { need?: undefined; state?: undefined; report: Report };

const matchesFor = ({ patterns, names }: Need & { kind: "matches" }): object[] =>
  patterns.map((pattern) => match(pattern, names));

/** The next turn, if `answer` is a check's that needs only matches, which any thread can give. */
export function turnWithMatches(request: Request, answer: Answer): Request | undefined {
  if (request.method !== "check") return undefined;
  const turn = answer.json as Turn;
  if (turn.need?.kind !== "matches") return undefined;
  const reply = matchesFor(turn.need);
  return { ...request, state: turn.state, reply, payload: undefined, now: Date.now() / 1000 };
}

function match(pattern: string, names: string[]): object {
  try {
    return { pattern, names: names.filter(nameMatcher(pattern)) };
  } catch (error) {
    return { pattern, error: messageOf(error) };
  }
}

/** What a check with a baseline or rules of the caller's own needs. */
export interface CheckHelp {
  runOwnRules(rules: CustomRule[]): Promise<unknown>;
  borrow(other: Trial | TrialSource): Promise<Loan>;
}

export async function runCheck(session: Session, options: CheckOptions, help?: CheckHelp): Promise<Report> {
  const { rules, baseline, strict, config, configPath, follow, running } = options;
  const ownRules = Array.isArray(rules) ? rules.filter(isCustom) : [];
  const request = {
    method: "check",
    rules: Array.isArray(rules) ? rules.filter((choice) => !isCustom(choice)) : rules,
    ...{ strict, config, configName: configPath, follow: Boolean(follow), running },
    ...{ hasBaseline: baseline != null, hasOwnRules: ownRules.length > 0 },
  };
  let loan: Loan | undefined;

  async function serve(need: Need): Promise<{ reply?: unknown; payload?: Uint8Array }> {
    if (need.kind === "matches") return { reply: matchesFor(need) };
    if (need.kind === "ownRules") return { reply: await help?.runOwnRules(ownRules) };
    if (need.kind === "pause") await pause(1000 * need.seconds, options.signal);
    if (need.kind !== "baseline") return {};
    const other = need.open === true ? baseline : need.open;
    if (other != null) {
      await loan?.end();
      loan = await help?.borrow(other);
    }
    if (!loan) return {};
    const { json, bytes } = await loan.session.ask(need.request, options);
    return { reply: json, payload: new Uint8Array(bytes) };
  }

  try {
    for (let next = {}, isLoad = false; ;) {
      const asked = { ...request, ...next, now: Date.now() / 1000 };
      const turn = (await (isLoad ? session.load(asked, options) : session.ask(asked, options))).json as Turn;
      if (follow && turn.report) options.onReport?.(turn.report);
      if (!turn.need) return turn.report;
      next = { state: turn.state, ...(await serve(turn.need)) };
      isLoad = turn.need.kind === "pause";
    }
  } finally {
    await loan?.end();
  }
}
