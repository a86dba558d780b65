import { rowLabelsOf } from "../src/row-labels.js";
import { formatNumber } from "../src/text.js";
import { RowFlag, type Mode, type Selection, type Series, type Trial } from "../src/types.js";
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
  if (flags & RowFlag.nanOrInf) return "(holds nan or inf)";
  if (flags & RowFlag.nan) return "(holds nan)";
  return flags & (RowFlag.positiveInf | RowFlag.negativeInf) ? "(holds inf)" : "";
}

/** `modes` are by row, where they are worth a column. */
function describe(columns: Series, modes?: Mode[]): string[] {
  const shown = columns.value ? (["value"] as const) : STATISTICS;
  const rows = Array.from(columns.step, (step, row) => {
    const faults = (columns.nan[row] ?? NaN) + (columns.inf[row] ?? NaN);
    // Unless the elements themselves are NaN, it stands for "not recorded", or for no finite element.
    const isNan = (name: string): boolean =>
      name !== "zeros" && columns.nan[row] === columns.count[row] && faults > 0;
    const cells = shown.map((name) => {
      const number = columns[name]?.[row] ?? NaN;
      return Number.isNaN(number) && !isNan(name) ? "-" : formatNumber(number);
    });
    return [
      String(step),
      ...(modes ? [modes[row] ?? ""] : []),
      ...cells,
      remark(columns.flags[row] ?? 0, !Number.isNaN(faults)),
    ];
  });
  return table([["step", ...(modes ? ["mode"] : []), ...shown], ...rows], "right");
}

/** A log's modes share their step numbers, so there the number alone does not tell a row. */
async function linesOf(trial: Trial, name: string, columns: Series, { mode }: Options): Promise<string[]> {
  const {
    format,
    workers: [worker = ""],
  } = await trial.info({ checkFiles: false });
  if (format !== "tensorboard") return describe(columns);
  const { rowsByMode } = await rowLabelsOf(trial, name, { mode, worker });
  const modes = new Array<Mode>(columns.step.length);
  for (const [each, rows] of rowsByMode) for (const row of rows) modes[row] = each;
  return describe(columns, rowsByMode.size > 1 ? modes : undefined);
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
