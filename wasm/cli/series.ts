import { formatNumber } from "../src/text.js";
import { RowFlag, type Selection, type Series } from "../src/types.js";
import { table, write, writeJsonNumbers, writeLines } from "./output.js";
import { warnOfProblems, withTrial, type TrialOptions } from "./with-trial.js";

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

async function writeColumns(columns: Series): Promise<void> {
  let opening = "{";
  for (const [name, numbers] of Object.entries(columns) as [string, Float64Array][]) {
    await write(`${opening}\n  "${name}": `);
    await writeJsonNumbers(numbers);
    opening = ",";
  }
  await write("\n}\n");
}

export function series(location: string, name: string, options: Selection & TrialOptions): Promise<void> {
  return withTrial(location, options, async (trial) => {
    const columns = await trial.series(name, options);
    if (options.json) await writeColumns(columns);
    else if (columns.step.length === 0)
      console.error("The tensor was not recorded in that mode, or by that worker.");
    else await writeLines(describe(columns));
    await warnOfProblems(trial);
  });
}
