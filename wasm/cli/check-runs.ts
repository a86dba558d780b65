// The check of a folder of runs: one verdict, made of each run's report.
import type { CheckOptions, Report, ReportFormat } from "../src/check-types.js";
import { bareSession } from "./bare-session.js";
import { ProgressBar, withProgress } from "./progress.js";
import { collect, eachRun, type PickedRun } from "./runs.js";
import type { TrialOptions } from "./with-trial.js";

export interface FolderReport extends Pick<Report, "ok" | "status" | "summary"> {
  runs: ({ run: string } & Report)[];
}

export async function checkRuns(
  runs: PickedRun[],
  options: TrialOptions,
  wishes: CheckOptions,
): Promise<FolderReport> {
  const outcomes = await withProgress(new ProgressBar("Checking", "runs"), (onProgress) =>
    collect(
      eachRun(runs, { ...options, needsAll: true }, (trial, run) => {
        onProgress({ done: runs.indexOf(run), total: runs.length });
        return trial.check(wishes);
      }),
    ),
  );
  return (await (await bareSession()).ask({ method: "folderReport", runs: outcomes })).json as FolderReport;
}

export async function formatFolderReport(report: FolderReport, format: ReportFormat): Promise<string> {
  if (format === "json") return `${JSON.stringify(report, null, 2)}\n`;
  const { bytes } = await (await bareSession()).ask({ method: "render", report, format });
  return new TextDecoder().decode(bytes);
}
