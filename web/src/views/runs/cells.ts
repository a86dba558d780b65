// The cells of the table of runs, and how wide their columns are.
import { html, nothing, type TemplateResult } from "lit";
import { FINDING, isMetric, RUN, VERDICT, type Column, type Entry } from "../../data/sweep/columns.js";
import type { RunRow } from "../../data/sweep/state.js";
import { shown } from "../../ui/format.js";

/** In pixels. Widths are reckoned and not measured, since most rows are never drawn. */
const [LETTER, PADDING, TICK, MOST_HEADING, MOST_WIDTH] = [7.6, 18, 26, 150, 340];
const NUMBER_LETTERS = 9;
const VERDICT_LETTERS = 12;

export interface Fitted {
  column: Column;
  width: number;
  isText: boolean;
}

export const textOf = (entry: Entry): string =>
  typeof entry === "number" ? shown(entry) : String(entry ?? "–");

export function fitted(column: Column, rows: readonly RunRow[]): Fitted {
  let letters = column === VERDICT ? VERDICT_LETTERS : 0;
  let [hasNumbers, isText] = [isMetric(column), column === VERDICT];
  if (!hasNumbers)
    for (const row of rows) {
      const entry = column.of(row);
      if (typeof entry === "number") hasNumbers = true;
      else if (entry !== undefined) [isText, letters] = [true, Math.max(letters, String(entry).length)];
    }
  // A long heading takes two lines, and any may get an arrow.
  const line = (column.name.length + 2) * LETTER;
  const heading = Math.max(Math.min(line, MOST_HEADING), 0.6 * line);
  const content = Math.max(letters, hasNumbers ? NUMBER_LETTERS : 0) * LETTER;
  const width = Math.max(content, heading) + PADDING + (column === RUN ? TICK : 0);
  return { column, width: Math.ceil(Math.min(width, MOST_WIDTH)), isText };
}

export function levelOf({ verdict, summary }: RunRow): "error" | "warning" | "good" | "muted" {
  if (verdict?.standing === "failed") return "error";
  if (verdict?.standing === "warned" || summary?.error !== undefined) return "warning";
  return verdict?.standing === "passed" ? "good" : "muted";
}

/** `place` counts from 1 among all columns, and `open` shows the run's findings. */
export function renderCell(
  row: RunRow,
  { column, isText }: Fitted,
  place: number,
  open: () => void,
): TemplateResult {
  const entry = column.of(row);
  if (column === VERDICT && entry !== undefined)
    return html`<td class="text" aria-colindex=${place}>
      <button class="badge cut ${levelOf(row)}" title=${FINDING.of(row) ?? nothing} @click=${open}>
        ${entry}
      </button>
    </td>`;
  const isFault = typeof entry === "number" && !Number.isFinite(entry);
  const isAwaited = !row.summary || (!row.verdict && (column === VERDICT || column === FINDING));
  const look = `${isText ? "text" : ""} ${isFault ? "fault" : entry === undefined ? "muted" : ""}`;
  return html`<td class=${look} aria-colindex=${place} title=${entry ?? nothing}>
    ${isAwaited ? "…" : textOf(entry)}
  </td>`;
}
