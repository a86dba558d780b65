// Numbers and times as the page shows them.
import { formatNumber } from "../../../wasm/src/text.js";
import { RowFlag } from "../../../wasm/src/types.js";

/** What can be wrong with a row, in the order of the lanes above a chart. */
export const FAULTS = [
  { flag: RowFlag.positiveInf, label: "+inf" },
  { flag: RowFlag.nan, label: "NaN" },
  { flag: RowFlag.negativeInf, label: "−inf" },
  { flag: RowFlag.nanOrInf, label: "NaN or inf" },
  { flag: RowFlag.unreadable, label: "unreadable" },
] as const;

export type Fault = (typeof FAULTS)[number];

export function faultsIn(flags: number): string {
  return FAULTS.filter(({ flag }) => flags & flag)
    .map(({ label }) => label)
    .join(", ");
}

export function shown(number: number, digits = 4): string {
  if (Number.isNaN(number)) return "NaN";
  if (!Number.isFinite(number)) return number > 0 ? "+inf" : "−inf";
  return formatNumber(number, digits).replace("e+", "e");
}

/** For a statistic, of which NaN means that it is not known. */
export function figure(number: number | undefined, digits?: number): string {
  return number === undefined || Number.isNaN(number) ? "–" : shown(number, digits);
}

/** Short, for an axis. A linear one gives its greatest size, so that all its ticks have one notation. */
export function tickLabel(number: number, greatest = number): string {
  const rounded = Number(number.toPrecision(12));
  const size = Math.abs(Number(greatest.toPrecision(12)));
  return rounded !== 0 && (size < 1e-3 || size >= 1e5)
    ? rounded.toExponential().replace("e+", "e")
    : String(rounded);
}

export function duration(seconds: number): string {
  if (Math.abs(seconds) < 60) return `${Number(seconds.toFixed(3))} s`;
  const whole = Math.round(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const parts = [hours && `${hours} h`, minutes && `${minutes} min`, whole % 60 && `${whole % 60} s`];
  return parts.filter(Boolean).join(" ");
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
