// The cells of the table of runs, and how wide their columns are.
import { html, nothing, type TemplateResult } from "lit";
import { FINDING, isMetric, RUN, VERDICT, type Column, type Entry } from "../../../data/sweep/columns.js";
import type { RunRow } from "../../../data/sweep/state.js";
import { shown } from "../../../ui/format.js";

/** In pixels. Widths are reckoned and not measured, since most rows are never drawn. */
const [LETTER, PADDING, TICK, MOST_HEADING, MOST_WIDTH] = [7.6, 18, 26, 150, 340];
const MOST_OFF_CENTRE = 0.16;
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
  const entries = isMetric(column) ? [] : [...new Set(rows.map(column.of))];
  const isText =
    column === VERDICT || entries.some((entry) => entry !== undefined && typeof entry !== "number");
  // What is yet to change must not move the columns after it.
  const least = column === VERDICT ? VERDICT_LETTERS : isMetric(column) ? NUMBER_LETTERS : 0;
  const letters = entries.reduce((most: number, entry) => Math.max(most, textOf(entry).length), least);
  // A long heading takes two lines, and any may get an arrow.
  const line = (column.name.length + 2) * LETTER;
  const heading = Math.max(Math.min(line, MOST_HEADING), 0.6 * line);
  const content = (letters + Number(column === VERDICT)) * LETTER;
  const width = Math.max(content, heading) + PADDING + (column === RUN ? TICK : 0);
  return { column, width: Math.ceil(Math.min(width, MOST_WIDTH)), isText };
}

/** A heading that takes two lines breaks between its words, where that leaves the lines about even. */
export function breakable(name: string): unknown {
  const offCentre = (at: number): number => Math.abs(at / name.length - 0.5);
  const ends = Array.from(name.matchAll(/[._/]/g), ({ index }) => index + 1);
  const [at] = ends
    .filter((end) => offCentre(end) <= MOST_OFF_CENTRE)
    .sort((a, b) => offCentre(a) - offCentre(b));
  return at === undefined ? name : html`${name.slice(0, at)}<wbr />${name.slice(at)}`;
}

/** Whether names that are cut to this width are told apart better by their ends than by their starts. */
export function endsTellMore(names: readonly string[], width: number): boolean {
  const letters = Math.floor((width - PADDING - TICK) / LETTER);
  const distinct = (cut: (name: string) => string): number => new Set(names.map(cut)).size;
  return distinct((name) => name.slice(-letters)) >= distinct((name) => name.slice(0, letters));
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
  const text = isAwaited ? "…" : textOf(entry);
  // One text node, since a scroll makes a hundred cells at each frame.
  return html`<td class=${look} aria-colindex=${place} title=${entry ?? nothing} .textContent=${text}></td>`;
}
