// Files that the page hands to its user.
import { csvLine, type Cell } from "./csv.js";

const MOST_NAME_LENGTH = 120;
const KEPT_MS = 60_000;

export type { Cell };

export interface Table {
  columns: readonly string[];
  rows: Iterable<readonly Cell[]>;
}

export function csvOf({ columns, rows }: Table): Blob {
  return new Blob([csvLine(columns), Array.from(rows, csvLine).join("")], { type: "text/csv" });
}

/** `stem` may be any text. */
export function download(stem: string, extension: string, content: Blob): void {
  const link = document.createElement("a");
  const safe = stem.replace(/[^\p{L}\p{N}._-]+/gu, "_").replace(/^[._-]+/, "");
  // The step and the worker come last, so a long name loses its middle.
  const half = MOST_NAME_LENGTH / 2;
  const shortened = safe.length > MOST_NAME_LENGTH ? `${safe.slice(0, half)}_${safe.slice(1 - half)}` : safe;
  link.download = `${shortened || "trialscope"}.${extension}`;
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}
