import { formatNumber } from "../src/text.js";
import { RowFlag, type Selection, type Series } from "../src/types.js";
import { table, write, writeJsonNumbers, writeLines } from "./output.js";
import { warnOfProblems, withTrial } from "./with-trial.js";

const STATISTICS = ["count", "min", "max", "mean", "std", "l1", "l2", "nan", "inf", "zeros"] as const;

/** "-" for what was not recorded, so that it is not taken for a NaN in the run. */
function cell(number: number, flags: number): string {
  const unrecorded = flags & RowFlag.unreadable || (flags & RowFlag.fromReductions && !(flags & RowFlag.nan));
  return Number.isNaN(number) && unrecorded ? "-" : formatNumber(number);
}

function describe(columns: Series): string[] {
  const shown = columns.value ? (["value"] as const) : STATISTICS;
  const rows = Array.from(columns.step, (step, row) => {
    const flags = columns.flags[row] ?? 0;
    const cells = shown.map((name) => {
      const number = columns[name]?.[row] ?? NaN;
      const isCount = name === "count" || name === "nan" || name === "inf" || name === "zeros";
      return isCount && Number.isNaN(number) ? "-" : cell(number, flags);
    });
    return [String(step), ...cells, flags & RowFlag.unreadable ? "(unreadable)" : ""];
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

export function series(
  location: string,
  name: string,
  options: Selection & { json?: boolean },
): Promise<void> {
  return withTrial(location, async (trial) => {
    const columns = await trial.series(name, options);
    if (options.json) await writeColumns(columns);
    else if (columns.step.length === 0)
      console.error("The tensor was not recorded in that mode, or by that worker.");
    else await writeLines(describe(columns));
    await warnOfProblems(trial);
  });
}
