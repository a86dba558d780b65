// The check of a folder of runs: one verdict, made of each run's report.
import type { CheckOptions, Report, ReportFormat, RuleResult } from "../src/check-types.js";
import type { Session } from "../src/session.js";
import { counted } from "../src/text.js";
import { bareSession } from "./bare-session.js";
import { ProgressBar, withProgress } from "./progress.js";
import { collect, eachRun, type PickedRun } from "./runs.js";
import type { TrialOptions } from "./with-trial.js";

type RunReport = { run: string } & Report;

export interface FolderReport extends Pick<Report, "ok" | "status" | "summary"> {
  runs: RunReport[];
}

const warns = ({ results }: Report): boolean => results.some(({ outcome }) => outcome === "fired");

/** Failed, no verdict, warned of, passed. */
const rankOf = (report: Report): number => (report.status === 0 ? (warns(report) ? 3 : 4) : report.status);

/** So that every format shows the run, and none passes it. */
async function reportOfUnreadable(core: Session, trial: string, reason: string): Promise<Report> {
  const result = { rule: "Opening", outcome: "not_evaluated", level: "error", requested: true, reason };
  const results = [{ ...result, findings: [] } as RuleResult];
  return { ...((await core.ask({ method: "report", results })).json as Report), trial };
}

function verdictOn(runs: RunReport[]): FolderReport {
  const counts = ["failed", "with no verdict", "passed with warnings", "passed"]
    .map((words, at) => ({ words, count: runs.filter((report) => rankOf(report) === at + 1).length }))
    .filter(({ count }) => count > 0)
    .map(({ words, count }) => `${count} ${words}`);
  const status = ([1, 2] as const).find((each) => runs.some((report) => report.status === each)) ?? 0;
  const summary = `${["Passed", "Failed", "No verdict"][status]}: ${counted(runs.length, "run")}, ${counts.join(", ")}.`;
  return { ok: status === 0, status, summary, runs };
}

export async function checkRuns(
  runs: PickedRun[],
  options: TrialOptions,
  wishes: CheckOptions,
): Promise<FolderReport> {
  const outcomes = await withProgress(new ProgressBar("Checking", "runs"), (onProgress) =>
    collect(
      eachRun(runs, options, (trial, run) => {
        onProgress({ done: runs.indexOf(run), total: runs.length });
        return trial.check(wishes);
      }),
    ),
  );
  const core = await bareSession();
  const reports = outcomes.map(async (outcome) =>
    "error" in outcome
      ? { run: outcome.run, ...(await reportOfUnreadable(core, outcome.run, outcome.error)) }
      : outcome,
  );
  return verdictOn(await Promise.all(reports));
}

export async function formatFolderReport(folder: FolderReport, format: ReportFormat): Promise<string> {
  if (format === "json") return `${JSON.stringify(folder, null, 2)}\n`;
  const core = await bareSession();
  const render = async (report: RunReport): Promise<string> =>
    new TextDecoder().decode((await core.ask({ method: "render", report, format })).bytes);
  if (format === "junit") {
    // Each is a document of one suite.
    const parts = (await Promise.all(folder.runs.map(render))).map((text) =>
      text.split(/(?=^(?: {2}<testsuite |<\/testsuites>))/m),
    );
    return [parts[0]?.[0], ...parts.map(([, suite]) => suite), parts[0]?.[2]].join("");
  }
  const telling = folder.runs
    .filter((report) => !report.ok || warns(report))
    .sort((a, b) => rankOf(a) - rankOf(b));
  const reports = await Promise.all(telling.map(render));
  // A page is read from its top, and a terminal from its bottom.
  const parts =
    format === "markdown" ? [`# ${folder.summary}\n`, ...reports] : [...reports, `${folder.summary}\n`];
  return parts.join("\n");
}
