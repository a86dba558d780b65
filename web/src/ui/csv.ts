// CSV, with the cells that `trialscope export` writes.
import { formatNumber } from "../../../wasm/src/text.js";

export type Cell = string | number | undefined;

function csvCell(cell: Cell): string {
  if (typeof cell === "number") return Number.isFinite(cell) ? String(cell) : formatNumber(cell);
  if (cell === undefined) return "";
  // A spreadsheet would take such a text for a formula.
  const text = /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const csvLine = (row: readonly Cell[]): string => `${row.map(csvCell).join(",")}\r\n`;
