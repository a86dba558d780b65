// Text and JSON for the terminal.
import { once } from "node:events";
import { counted, formatNumber } from "../src/text.js";

/** JSON.stringify leaves these as they are. Their escapes mean the same to a parser. */
const CONTROLS_IN_JSON = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Names come from the trial, and must not move the cursor or forge a line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, escaped).replace(CONTROLS_IN_JSON, escaped);
}

export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text.replace(CONTROLS_IN_JSON, escaped))) await once(process.stdout, "drain");
}

export async function writeLines(lines: string[]): Promise<void> {
  await write(lines.map((line) => `${line}\n`).join(""));
}

/** On stderr, in place of any progress bar. */
export function tell(line: string): void {
  console.error(`${process.stderr.isTTY ? "\r\x1b[K" : ""}${printable(line)}`);
}

const MOST_WARNINGS = 5;

export function warn(messages: string[]): void {
  for (const message of messages.slice(0, MOST_WARNINGS)) tell(`warning: ${message}`);
  if (messages.length > MOST_WARNINGS)
    tell(`warning: and ${counted(messages.length - MOST_WARNINGS, "more problem")}.`);
}

export function table(rows: string[][], alignment: "left" | "right"): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const pad = (cell: string, column: number): string =>
    alignment === "left" ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join("  ").trimEnd());
}

/** Unlike JSON.stringify, keeps NaN, infinities, -0 and every digit of a 64-bit integer. */
function jsonNumber(number: number | bigint): string {
  if (typeof number === "bigint") return String(number);
  if (!Number.isFinite(number)) return `"${formatNumber(number)}"`;
  return Object.is(number, -0) ? "-0.0" : String(number);
}

/** In pieces, since a tensor's text can be longer than a string may be. */
export async function writeJsonNumbers(numbers: Iterable<number | bigint>): Promise<void> {
  let pending = "[";
  let separator = "";
  for (const number of numbers) {
    pending += separator + jsonNumber(number);
    separator = ",";
    if (pending.length > 1 << 16) {
      await write(pending);
      pending = "";
    }
  }
  await write(`${pending}]`);
}

/** For plain data with finite numbers. */
export async function writeJson(data: unknown): Promise<void> {
  await write(`${JSON.stringify(data, null, 2)}\n`);
}
