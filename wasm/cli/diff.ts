import { TrialError } from "../src/errors.js";
import { printable, writeJson, writeLines } from "./output.js";
import { ProgressBar, withProgress } from "./progress.js";
import { pickOneRun } from "./runs.js";
import { withTrial } from "./with-trial.js";

interface Options {
  json?: boolean;
  rtol?: string;
  atol?: string;
  mode?: string;
  worker?: string;
  regex?: string;
  exclude?: string;
}

export async function diff(location: string, baseline: string, options: Options): Promise<void> {
  const { rtol, atol, mode, worker, regex, exclude } = options;
  // In lists, since a string would be split at its commas.
  const patterns = { tensor_regex: regex && [regex], exclude_regex: exclude && [exclude] };
  const rule = { rule: "RunDrift", rtol, atol, mode, worker, ...patterns };
  const [own, other] = [await pickOneRun(location, {}, "diff"), await pickOneRun(baseline, {}, "diff")];
  const report = await withTrial(own.source, {}, (trial) =>
    withProgress(new ProgressBar("Comparing"), (onProgress) =>
      trial.check({ rules: [rule], baseline: other.source, onProgress }),
    ),
  );
  process.exitCode = report.status;
  if (options.json) return writeJson(report);
  for (const { findings, notes = [], advice, reason } of report.results) {
    if (reason !== undefined)
      throw new TrialError("not_found", `${location} and ${baseline} cannot be compared. ${reason}`);
    const sentences = findings.flatMap(({ message, details = [] }) => [message, ...details]);
    await writeLines([...sentences, ...notes, ...(advice === undefined ? [] : [advice])].map(printable));
  }
}
