import { formatNumber } from "../src/text.js";
import { RowFlag, type Selection, type Series } from "../src/types.js";
import { printable, table, write, writeJsonNumbers, writeLines } from "./output.js";
import { eachRun, pickRuns, type PickedRun, type RunOptions } from "./runs.js";
import { warnOfProblems, withTrial } from "./with-trial.js";

type Options = Selection & RunOptions;

const NO_ROWS = "The tensor was not recorded in that mode, or by that worker.";
const STATISTICS = ["count", "min", "max", "mean", "std", "l1", "l2", "nan", "inf", "zeros"] as const;

/** What a row's counts cannot say. */
function remark(flags: number): string {
  if (flags & RowFlag.unreadable) return "(unreadable)";
  if (!(flags & RowFlag.fromReductions)) return "";
  if (flags & RowFlag.nan) return "(holds nan)";
  return flags & (RowFlag.positiveInf | RowFlag.negativeInf) ? "(holds inf)" : "";
}

function describe(columns: Series): string[] {
  const shown = columns.value ? (["value"] as const) : STATISTICS;
  const rows = Array.from(columns.step, (step, row) => {
    // In a row whose elements were not counted, NaN stands for "not recorded".
    const counted = !Number.isNaN(columns.nan[row]);
    const cells = shown
      .map((name) => columns[name]?.[row] ?? NaN)
      .map((number) => (Number.isNaN(number) && !counted ? "-" : formatNumber(number)));
    return [String(step), ...cells, remark(columns.flags[row] ?? 0)];
  });
  return table([["step", ...shown], ...rows], "right");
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
    return { columns };
  });
  let isFirst = true;
  for await (const outcome of outcomes) {
    if (options.json) {
      await write(isFirst ? '{"runs": [' : ", ");
      await ("error" in outcome
        ? write(JSON.stringify(outcome))
        : writeColumns(outcome.columns, outcome.run));
    } else if ("columns" in outcome) {
      const lines = outcome.columns.step.length > 0 ? describe(outcome.columns) : [NO_ROWS];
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
    else await writeLines(describe(columns));
    await warnOfProblems(trial);
  });
}
