import { counted } from "../src/text.js";
import type { Trial, Verdict } from "../src/types.js";
import { printable, table, writeJson, writeLines } from "./output.js";
import { ProgressBar, withProgress } from "./progress.js";
import { collect, eachRun, pickRuns, type Outcome, type RunOptions } from "./runs.js";
import { withTrial } from "./with-trial.js";

const EXIT_DAMAGE = 1;

function describe({ ok, records, digestSteps, problems }: Verdict): string[] {
  const { sound, unchecked, damaged } = records;
  return [
    ...problems.map(({ message }) => printable(message)),
    ...(ok ? [] : [""]),
    `${ok ? "No damage found" : counted(problems.length, "problem")}. Stored records: ${sound} sound, ${unchecked} with no checksum, ${damaged} damaged.${digestSteps > 0 ? ` Digest: ${counted(digestSteps, "step")}.` : ""}`,
    ...(unchecked > 0
      ? [
          'Without a checksum, a changed element cannot be noticed. "trialscope index" records checksums from now on.',
        ]
      : []),
  ];
}

function describeRuns(runs: Outcome<Verdict>[]): string[] {
  const problems = runs.flatMap((run) =>
    "error" in run ? [] : run.problems.map(({ message }) => printable(`${run.run}: ${message}`)),
  );
  const rows = runs.map((run) =>
    "error" in run
      ? [run.run, "-", "-", "-", "unreadable"]
      : [
          run.run,
          ...[run.records.sound, run.records.unchecked, run.records.damaged, run.problems.length].map(String),
        ],
  );
  return [
    ...(problems.length > 0 ? [...problems, ""] : []),
    ...table([["run", "sound", "no checksum", "damaged", "problems"], ...rows], "left"),
  ];
}

async function verdictOn(trial: Trial): Promise<Verdict> {
  const verdict = await withProgress(new ProgressBar("Verifying"), (onProgress) =>
    trial.verify({ onProgress }),
  );
  if (!verdict.ok) process.exitCode = EXIT_DAMAGE;
  return verdict;
}

export async function verify(location: string, options: RunOptions): Promise<void> {
  const { runs, single } = await pickRuns(location, options);
  if (single) {
    const verdict = await withTrial(single.source, options, verdictOn);
    return options.json ? writeJson(verdict) : writeLines(describe(verdict));
  }
  const outcomes = await collect(eachRun(runs, options, verdictOn));
  const ok = outcomes.every((outcome) => "ok" in outcome && outcome.ok);
  await (options.json ? writeJson({ ok, runs: outcomes }) : writeLines(describeRuns(outcomes)));
}
