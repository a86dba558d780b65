// A tensor that is recorded every so many steps keeps its colour from one record to the next.
import { NON_FINITE } from "../../data/measures.js";

const isFaulty = (flags = NaN): boolean => (flags & NON_FINITE) !== 0;

export const hasGaps = (flags: Float64Array): boolean => flags.includes(NaN);

/** For each column, the next at which some row turns non-finite. */
function nextOnsets(rows: readonly Float64Array[], count: number): Uint16Array {
  const next = new Uint16Array(count).fill(count);
  for (const flags of rows) {
    let last = NaN;
    for (let column = 0; column < count; column++) {
      const each = flags[column] ?? NaN;
      if (Number.isNaN(each)) continue;
      if (column > 0 && isFaulty(each) && !isFaulty(last)) next[column - 1] = column;
      last = each;
    }
  }
  for (let column = count - 2; column >= 0; column--)
    next[column] = Math.min(next[column] ?? count, next[column + 1] ?? count);
  return next;
}

/**
 * For each row and column, the column whose record it shows. A record lasts as long as those beside it do, so a
 * real gap stays blank. A finite one ends where another row turns non-finite, since it may well have done so too.
 * A row's flags are NaN where it has no record. Rows that have every record share one list.
 */
export function heldColumns(rows: readonly Float64Array[], isMerged: boolean): Uint16Array[] {
  const columns = Uint16Array.from(rows[0] ?? [], (_, column) => column);
  if (!rows.some(hasGaps)) return rows.map(() => columns);
  const used = columns.filter((column) => rows.some((flags) => !Number.isNaN(flags[column])));
  const onsets = nextOnsets(rows, columns.length);
  // Where columns merge steps, even intervals differ by one column.
  const slack = Number(isMerged);
  return rows.map((flags) => {
    if (!hasGaps(flags)) return columns;
    const held = columns.slice();
    const records = columns.filter((column) => !Number.isNaN(flags[column]));
    const intervalAfter = (at: number): number => (records[at + 1] ?? NaN) - (records[at] ?? NaN) || 0;
    for (const [at, column] of records.entries()) {
      const usual = Math.max(intervalAfter(at - 2), intervalAfter(at - 1), intervalAfter(at + 1));
      // With no other interval to go by, it lasts until anything is recorded.
      const end = usual > 0 ? column + usual + slack : (used.find((each) => each > column) ?? held.length);
      const doubt = isFaulty(flags[column]) ? undefined : onsets[column];
      held.fill(column, column, Math.min(end, doubt ?? Infinity, records[at + 1] ?? Infinity));
    }
    return held;
  });
}
