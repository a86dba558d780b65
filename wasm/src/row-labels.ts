// When, and in which mode, each row of a series was recorded. In a log the timeline cannot say: a step's number
// may be an epoch for one tag and a batch for another, and may have a point in each mode.
import { columnsOf } from "./answers.js";
import { sessionOf } from "./trial.js";
import type { Mode, Selection, Trial } from "./types.js";

export interface RowLabels {
  wallTime: Float64Array;
  /** Only the modes that have rows. */
  rowsByMode: Map<Mode, number[]>;
}

export async function rowLabelsOf(
  trial: Trial,
  name: string,
  selection: Selection & { worker: string },
): Promise<RowLabels> {
  const answer = await sessionOf(trial).ask({ method: "samples", name, ...selection });
  const { wallTime, mode: codes } = columnsOf<"wallTime" | "mode">(answer);
  const { modes } = answer.json as { modes: Mode[] };
  const rows = modes.map((): number[] => []);
  codes.forEach((code, row) => rows[code]?.push(row));
  return {
    wallTime,
    rowsByMode: new Map(modes.flatMap((mode, at) => (rows[at]?.length ? [[mode, rows[at]]] : []))),
  };
}

/** Those rows of a column, which ascend. */
export function pickRows(column: Float64Array, rows: readonly number[]): Float64Array {
  return rows.length === column.length
    ? column
    : new Float64Array(rows.length).map((_, at) => column[rows[at] ?? 0] ?? NaN);
}
