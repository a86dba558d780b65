// `trialscope pack`: a trial as one file.
import { mkdtempSync } from "node:fs";
import { stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { Readable } from "node:stream";
import type { RuleResult } from "../../src/check-types.js";
import { TrialError } from "../../src/errors.js";
import type { ByteSource } from "../../src/types.js";
import { checkOptionsOf, type RuleOptions } from "./rule-options.js";
import { printable, writeLines } from "../output.js";
import { ProgressBar, withProgress } from "../progress.js";
import { pickOneRun, type RunOptions } from "../runs.js";
import { removeAtExit, save } from "../save.js";
import { warnOfProblems, withTrial } from "../with-trial.js";
import { withDigest } from "./digest.js";
import { ownFilesOf } from "./own-files.js";
import { megabytes, reportPage } from "./page.js";
import { copyWithoutData } from "./without-data.js";
import { zipOf } from "./zip.js";

export const DEFAULT_MEGABYTES = 10;

interface Options extends RuleOptions, RunOptions {
  output: string;
  maxSize?: number;
  withData?: boolean;
}

/** What goes into the file. */
interface Content {
  name: string;
  /** The findings are of this. */
  run: ByteSource;
  shared: ByteSource;
  /** It lacks the statistics of tensors so small that those would give them away. */
  hidesSmallTensors: boolean;
  /** For the sender and the reader alike. */
  description: string;
}

const WITH_DATA = "This file holds the run's stored values, which may include training data.";

/** The details of a NaN quote its neighbours' ranges, so they are told again from what may be shared. */
async function withSharedDetails(result: RuleResult, shared: ByteSource): Promise<RuleResult> {
  if (result.rule !== "FirstNonFinite" || result.findings.length === 0) return result;
  const rules = [{ ...result.parameters, rule: result.rule }];
  const { results } = await withTrial(shared, {}, (trial) => trial.check({ rules }));
  const retold = results.flatMap(({ findings }) => findings);
  const findings = result.findings.map((finding) => ({
    ...finding,
    details:
      retold.find(({ tensor, step }) => tensor === finding.tensor && step === finding.step)?.details ?? [],
  }));
  return { ...result, findings };
}

async function packPage(content: Content, options: Options): Promise<string> {
  const { name, run, shared, description } = content;
  const wishes = await checkOptionsOf(options);
  const report = await withTrial(run, {}, async (trial) => {
    const found = await withProgress(new ProgressBar("Checking"), (onProgress) =>
      trial.check({ ...wishes, onProgress }),
    );
    await warnOfProblems(trial);
    return { ...found, trial: name };
  });
  if (content.hidesSmallTensors)
    report.results = await Promise.all(report.results.map((each) => withSharedDetails(each, shared)));
  const { page, notice } = await reportPage(
    shared,
    name,
    report,
    description,
    1e6 * (options.maxSize ?? DEFAULT_MEGABYTES),
  );
  await save(options.output, Readable.from(page));
  return notice;
}

async function packZip({ name, shared, description }: Content, { output }: Options): Promise<string> {
  await save(output, await zipOf(shared, name.replace(/[\\/:]/g, "_")));
  // A running job may have replaced a file meanwhile.
  await withTrial(output, {}, async (trial) => trial.info().then(() => warnOfProblems(trial)));
  return description;
}

export async function pack(location: string, options: Options): Promise<void> {
  const { output, run, withData, ...forPage } = options;
  const kind = extname(output).toLowerCase();
  if (kind !== ".zip" && kind !== ".html")
    throw new TrialError(
      "bad_argument",
      `${output}: end the name with .html for a report, or .zip for an archive.`,
    );
  if (kind === ".zip" && Object.keys(forPage).length > 0)
    throw new TrialError(
      "bad_argument",
      `${output}: a zip has no findings and no limit to its size, so give only --output and --with-data.`,
    );

  const picked = await pickOneRun(location, { run }, "pack");
  await withTrial(picked.source, {}, () => Promise.resolve());
  const { name, format } = picked;
  const own = ownFilesOf(picked);
  const scratch = removeAtExit(mkdtempSync(join(tmpdir(), "trialscope-")));
  const whole = withData && format === "smdebug" ? await withDigest(own, scratch) : own;
  const { shared, description } = withData
    ? { shared: whole, description: WITH_DATA }
    : await copyWithoutData(own, scratch);
  const notice = await (kind === ".zip" ? packZip : packPage)(
    { name, run: whole, shared, description, hidesSmallTensors: !withData && format === "smdebug" },
    options,
  );
  await writeLines([`Wrote ${printable(output)} (${megabytes((await stat(output)).size)}). ${notice}`]);
}
