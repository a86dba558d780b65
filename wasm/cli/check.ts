import { readFile } from "node:fs/promises";
import { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type { CheckOptions, CustomRule, Report, ReportFormat, RuleChoice } from "../src/check-types.js";
import { messageOf, TrialError } from "../src/errors.js";
import type { Trial } from "../src/types.js";
import { checkRuns, formatFolderReport } from "./check-runs.js";
import { printable, write } from "./output.js";
import { ProgressBar, withProgress } from "./progress.js";
import { pickOneRun, pickRuns, type PickedRun, type RunOptions } from "./runs.js";
import { save } from "./save.js";
import { withTrial } from "./with-trial.js";

export const DEFAULT_WAIT_SECONDS = 300;
const POLL_MS = 250;

export interface RuleOptions {
  rule?: string[];
  config?: string;
  baseline?: string;
  strict?: boolean;
}

interface Options extends RunOptions, RuleOptions {
  follow?: boolean;
  wait: number;
  format: ReportFormat;
  output?: string;
}

async function loadRules(choice: string): Promise<RuleChoice[]> {
  if (!/^[^=]*\.[cm]?js$/.test(choice)) return [choice];
  const module = (await import(pathToFileURL(choice).href).catch((error: unknown) => {
    throw new TrialError("bad_argument", `${choice}: it cannot be loaded (${messageOf(error)}).`);
  })) as { default?: Partial<CustomRule> | Partial<CustomRule>[] };
  const rules = [module.default].flat();
  if (!rules.every((rule) => typeof rule?.check === "function"))
    throw new TrialError(
      "bad_argument",
      `${choice}: its default export must be { name, check(trial) }, or a list of those.`,
    );
  return rules as CustomRule[];
}

async function readConfig(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new TrialError("bad_argument", `${path}: the config cannot be read (${messageOf(error)}).`);
  });
  const encoding =
    bytes[0] === 0xff || bytes[1] === 0
      ? "utf-16le"
      : bytes[0] === 0xfe || bytes[0] === 0
        ? "utf-16be"
        : "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

/** A job that was started beside the check may not have made its folder yet. */
async function waitForRun(location: string, options: Options): Promise<PickedRun> {
  const seconds = options.wait;
  const deadline = performance.now() + 1000 * seconds;
  for (let tries = 0; ; tries++) {
    try {
      const run = await pickOneRun(location, options, "--follow");
      return await withTrial(run.source, {}, () => Promise.resolve(run));
    } catch (error) {
      const isAbsent = error instanceof TrialError && ["not_a_trial", "not_found"].includes(error.code);
      if (!isAbsent || performance.now() >= deadline) throw error;
    }
    if (tries === 0) console.error(`Waiting up to ${seconds} s for a job to start ${printable(location)}.`);
    await setTimeout(POLL_MS);
  }
}

function newsTeller(trial: Trial, location: string): (report: Report) => void {
  const told = new Set<string>();
  let known = 0;
  const tell = async ({ status, results }: Report): Promise<void> => {
    const { replacements } = await trial.revision();
    if (replacements > known) {
      console.error(
        `warning: ${printable(location)} now holds another run. That one is checked from here on.`,
      );
      told.clear();
    }
    known = replacements;
    for (const { rule, findings } of status === 1 ? [] : results) {
      if (findings[0] && !told.has(rule))
        console.error(`warning: ${rule}: ${printable(findings[0].message)}`);
      if (findings[0]) told.add(rule);
    }
  };
  return (report) => void tell(report);
}

export async function checkOptionsOf(options: RuleOptions): Promise<CheckOptions> {
  const rules = options.rule && (await Promise.all(options.rule.map(loadRules))).flat();
  const config = options.config === undefined ? undefined : await readConfig(options.config);
  return { rules, baseline: options.baseline, strict: options.strict, config, configPath: options.config };
}

async function deliver(
  status: number,
  formatted: (format: ReportFormat) => Promise<string>,
  { format, output }: Options,
): Promise<void> {
  process.exitCode = status;
  await write(await formatted(output === undefined ? format : "text"));
  if (output !== undefined) await save(output, Readable.from(await formatted(format)));
}

export async function check(location: string, given: Options): Promise<void> {
  const options: Options = { ...given, format: given.json ? "json" : given.format };
  const { follow } = options;
  const wishes = await checkOptionsOf(options);
  const { runs, single } = follow
    ? { runs: [], single: await waitForRun(location, options) }
    : await pickRuns(location, { ...options, json: options.format === "json" });
  if (!single) {
    const report = await checkRuns(runs, options, wishes);
    return deliver(report.status, (format) => formatFolderReport(report, format), options);
  }
  await withTrial(single.source, options, async (trial) => {
    const report = await (follow
      ? trial.check({ ...wishes, follow, onReport: newsTeller(trial, location) })
      : withProgress(new ProgressBar("Checking"), (onProgress) => trial.check({ ...wishes, onProgress })));
    await deliver(report.status, (format) => trial.formatReport(report, format), options);
  });
}
