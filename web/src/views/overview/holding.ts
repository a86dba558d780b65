// A tensor that is recorded every so many steps keeps its colour from one record to the next.

/**
 * For each row and column, the column whose record it shows. A record lasts as long as those beside it do, so a
 * real gap stays blank. A row's flags are NaN where it has no record.
 */
export function heldColumns(rows: readonly Float64Array[], isMerged: boolean): Uint16Array[] {
  const columns = Uint16Array.from(rows[0] ?? [], (_, column) => column);
  const used = columns.filter((column) => rows.some((flags) => !Number.isNaN(flags[column])));
  // Where columns merge steps, even intervals differ by one column.
  const slack = Number(isMerged);
  return rows.map((flags) => {
    const held = columns.slice();
    const records = columns.filter((column) => !Number.isNaN(flags[column]));
    const intervalAfter = (at: number): number => (records[at + 1] ?? NaN) - (records[at] ?? NaN) || 0;
    for (const [at, column] of records.entries()) {
      const usual = Math.max(intervalAfter(at - 2), intervalAfter(at - 1), intervalAfter(at + 1));
      // With no other interval to go by, it lasts until anything is recorded.
      const end = usual > 0 ? column + usual + slack : (used.find((each) => each > column) ?? held.length);
      held.fill(column, column, Math.min(end, records[at + 1] ?? Infinity));
    }
    return held;
  });
}
