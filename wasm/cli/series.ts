import { formatNumber } from "../src/text.js";
import { RowFlag, type Selection, type Series, type Trial } from "../src/types.js";
import { printable, table, write, writeJsonNumbers, writeLines } from "./output.js";
import { eachRun, pickRuns, type PickedRun, type RunOptions } from "./runs.js";
import { warnOfProblems, withTrial } from "./with-trial.js";

type Options = Selection & RunOptions;

const NO_ROWS = "The tensor was not recorded in that mode, or by that worker.";
const STATISTICS = ["count", "min", "max", "mean", "std", "l1", "l2", "nan", "inf", "zeros"] as const;

/** What a row's counts cannot say. */
function remark(flags: number, isCounted: boolean): string {
  if (flags & RowFlag.unreadable) return "(unreadable)";
  if (isCounted && !(flags & RowFlag.fromReductions)) return "";
  if (flags & RowFlag.nan) return "(holds nan)";
  return flags & (RowFlag.positiveInf | RowFlag.negativeInf) ? "(holds inf)" : "";
}

function describe(columns: Series): string[] {
  const shown = columns.value ? (["value"] as const) : STATISTICS;
  const rows = Array.from(columns.step, (step, row) => {
    const faults = (columns.nan[row] ?? NaN) + (columns.inf[row] ?? NaN);
    // Unless the row has counted elements that are not finite, NaN stands for "not recorded".
    const cells = shown
      .map((name) => columns[name]?.[row] ?? NaN)
      .map((number) => (Number.isNaN(number) && !(faults > 0) ? "-" : formatNumber(number)));
    return [String(step), ...cells, remark(columns.flags[row] ?? 0, !Number.isNaN(faults))];
  });
  return table([["step", ...shown], ...rows], "right");
}

/** A log's modes share their step numbers, so one table of two modes could not be read. */
async function linesOf(trial: Trial, name: string, columns: Series, options: Options): Promise<string[]> {
  if (!columns.step.some((step, row) => step === columns.step[row - 1])) return describe(columns);
  const { modes } = await trial.info({ checkFiles: false });
  const all = await Promise.all(modes.map((mode) => trial.series(name, { ...options, mode })));
  const tables = all.map((each, at) => (each.step.length > 0 ? [`${modes[at]}:`, ...describe(each)] : []));
  const isWhole = all.reduce((sum, { step }) => sum + step.length, 0) === columns.step.length;
  return isWhole ? tables.flat() : describe(columns);
}

/** `run` is its name, among several. */
async function writeColumns(columns: Series, run?: string): Promise<void> {
  let opening = run === undefined ? "{" : `{\n  "run": ${JSON.stringify(run)},`;
  for (const [name, numbers] of Object.entries(columns) as [string, Float64Array][]) {
    await write(`${opening}\n  "${name}": `);
    await writeJsonNumbers(numbers);
    opening = ",";
  }
  await write("\n}");
}

async function seriesOfRuns(runs: PickedRun[], name: string, options: Options): Promise<void> {
  const outcomes = eachRun(runs, options, async (trial, run) => {
    const columns = await trial.series(name, options);
    await warnOfProblems(trial, run.name);
    return { columns, lines: options.json ? [] : await linesOf(trial, name, columns, options) };
  });
  let isFirst = true;
  for await (const outcome of outcomes) {
    if (options.json) {
      await write(isFirst ? '{"runs": [' : ", ");
      await ("error" in outcome
        ? write(JSON.stringify(outcome))
        : writeColumns(outcome.columns, outcome.run));
    } else if ("columns" in outcome) {
      const lines = outcome.columns.step.length > 0 ? outcome.lines : [NO_ROWS];
      await writeLines([...(isFirst ? [] : [""]), `${printable(outcome.run)}:`, ...lines]);
    }
    isFirst = false;
  }
  if (options.json) await write("]}\n");
}

export async function series(location: string, name: string, options: Options): Promise<void> {
  const { runs, single } = await pickRuns(location, options);
  if (!single) return seriesOfRuns(runs, name, options);
  await withTrial(single.source, options, async (trial) => {
    const columns = await trial.series(name, options);
    if (options.json) await writeColumns(columns).then(() => write("\n"));
    else if (columns.step.length === 0) console.error(NO_ROWS);
    else await writeLines(await linesOf(trial, name, columns, options));
    await warnOfProblems(trial);
  });
}
