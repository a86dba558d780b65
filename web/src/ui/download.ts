// Files that the page hands to its user.
import { formatNumber } from "../../../wasm/src/text.js";

const MOST_NAME_LENGTH = 120;
const KEPT_MS = 60_000;

export type Cell = string | number | undefined;

export interface Table {
  columns: readonly string[];
  rows: Iterable<readonly Cell[]>;
}

function csvCell(cell: Cell): string {
  if (typeof cell === "number") return Number.isFinite(cell) ? String(cell) : formatNumber(cell);
  if (cell === undefined) return "";
  // A spreadsheet would take such a text for a formula.
  const text = /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function csvOf({ columns, rows }: Table): Blob {
  const line = (row: readonly Cell[]): string => `${row.map(csvCell).join(",")}\r\n`;
  return new Blob([line(columns), Array.from(rows, line).join("")], { type: "text/csv" });
}

/** `stem` may be any text. */
export function download(stem: string, extension: string, content: Blob): void {
  const link = document.createElement("a");
  const safe = stem.replace(/[^\p{L}\p{N}._-]+/gu, "_").replace(/^[._-]+/, "");
  link.download = `${safe.slice(0, MOST_NAME_LENGTH) || "trialscope"}.${extension}`;
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}
