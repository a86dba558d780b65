import { counted } from "../src/text.js";
import type { Mode, Trial, TrialInfo } from "../src/types.js";
import { printable, table, writeJson, writeLines } from "./output.js";
import { collect, eachRun, pickRuns, type Outcome, type RunOptions } from "./runs.js";
import { withTrial } from "./with-trial.js";

interface Summary extends TrialInfo {
  /** The complete ones, by mode, in that mode's count. */
  steps: Partial<Record<Mode, number[]>>;
  incompleteSteps: number[];
  tensorCount: number;
  /** How many tensors each holds. */
  collections: Record<string, number>;
  hyperparameters: Record<string, string | number | boolean>;
}

async function summarise(trial: Trial): Promise<Summary> {
  const { problems, ...facts } = await trial.info();
  const steps: Summary["steps"] = {};
  for (const mode of ["GLOBAL" as const, ...facts.modes]) steps[mode] = await trial.steps({ mode });
  const timeline = await trial.timeline();
  const collections = Object.entries(await trial.collections());
  return {
    ...facts,
    steps,
    incompleteSteps: Array.from(timeline.step).filter((_, row) => !timeline.complete[row]),
    tensorCount: (await trial.tensorNames()).length,
    collections: Object.fromEntries(collections.map(([name, members]) => [name, members.length])),
    hyperparameters: await trial.hyperparameters(),
    problems,
  };
}

const DIGESTS = {
  whole: "of every step",
  partial: "of some steps",
  none: 'none; "trialscope index" makes one, with which the trial opens at once',
};

function describeSteps(steps: number[] = []): string {
  if (steps.length === 0) return "none";
  return steps.length === 1 ? `1, at ${steps[0]}` : `${steps.length}, from ${steps[0]} to ${steps.at(-1)}`;
}

function describe(location: string, summary: Summary, attempt = summary.attempts - 1): string[] {
  const collections = Object.entries(summary.collections).filter(([, size]) => size > 0);
  const isTrial = summary.format === "smdebug";
  const listed = (label: string, items: string[]): string[][] =>
    items.length > 0 ? [[label, items.join(", ")]] : [];
  const rows = [
    ["Trial", location],
    ["Format", summary.format],
    ...listed(
      "State",
      isTrial ? [summary.ended ? "ended" : "not ended: still running, or stopped early"] : [],
    ),
    ...listed("Digest", isTrial ? [DIGESTS[summary.digest]] : []),
    ...(summary.attempts > 1
      ? [
          [
            "Attempts",
            `${summary.attempts}, counted from 0; this is the run as of attempt ${attempt} (see --attempt)`,
          ],
        ]
      : []),
    ["Workers", summary.workers.join(", ") || "none"],
    ["Steps", describeSteps(summary.steps.GLOBAL)],
    ...summary.modes.map((mode) => [`  ${mode}`, describeSteps(summary.steps[mode])]),
    ...(summary.incompleteSteps.length > 0 ? [["Incomplete", describeSteps(summary.incompleteSteps)]] : []),
    ["Tensors", String(summary.tensorCount)],
    ...listed(
      "Collections",
      collections.map(([name, size]) => `${name} (${size})`),
    ),
    ...listed(
      "Hyperparameters",
      Object.entries(summary.hyperparameters).map((pair) => pair.join("=")),
    ),
    ...listed(
      "Not shown",
      summary.notShown.map(({ kind, names }) => `${kind} (${names.length})`),
    ),
  ];
  const problems = summary.problems.map(({ message }) => `  ${printable(message)}`);
  return [
    ...table(rows, "left"),
    ...(problems.length > 0 ? ["", `${counted(problems.length, "problem")}:`, ...problems] : []),
  ];
}

function describeRuns(runs: Outcome<Summary>[]): string[] {
  const rows = runs.map((run) =>
    "error" in run
      ? [run.run, "-", "-", "-", "unreadable"]
      : [run.run, run.format, describeSteps(run.steps.GLOBAL), String(run.tensorCount), stateOf(run)],
  );
  return table([["run", "format", "steps", "tensors", "state"], ...rows], "left");
}

/** A log does not say whether its job has ended. */
function stateOf({ format, ended, problems }: Summary): string {
  const remarks = [
    format === "smdebug" && (ended ? "ended" : "not ended"),
    problems.length > 0 && counted(problems.length, "problem"),
  ];
  return remarks.filter(Boolean).join(", ") || "-";
}

export async function info(location: string, options: RunOptions): Promise<void> {
  const { runs, single } = await pickRuns(location, options);
  if (single) {
    const summary = await withTrial(single.source, options, summarise);
    return options.json
      ? writeJson(summary)
      : writeLines(describe(single.source.name, summary, options.attempt));
  }
  const outcomes = await collect(eachRun(runs, options, summarise));
  await (options.json ? writeJson({ runs: outcomes }) : writeLines(describeRuns(outcomes)));
}
