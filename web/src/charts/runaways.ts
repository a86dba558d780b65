// A scale for many lines, which a few that have diverged do not flatten.
import { clamp } from "../data/sorted.js";
import type { Range } from "../data/steps.js";
import { paintOf, type Palette } from "../ui/theme.js";
import { valuesInSight } from "./line-spec.js";
import type { Line } from "./lines.js";
import type { Frame } from "./spec.js";
import { scaleFor, type ValueScale } from "./value-scale.js";

/** How many times a usual line's peak another's must be to run off the chart. Only a loss is not meant to grow. */
const RUNAWAY = { loss: 30, other: 1000, ofAll: 1e6 };
/** Beyond this ratio of the highest peak to a usual one, a linear axis has little room for the usual lines. */
const MOST_LINEAR_RATIO = 8;
/** Up to this, a logarithmic one has room for all. */
const MOST_LOG_RATIO = 1000;
const ARROW_INSET = 5;

export interface Fit {
  scale: ValueScale;
  /** The lines that the scale has no room for, unless it was to show all. */
  runaways: Line[];
  /** The greatest size that they reach. */
  peak: number;
}

function peakOf(columns: readonly Float64Array[]): number {
  let peak = 0;
  for (const column of columns)
    for (const value of column) if (Math.abs(value) > peak && Number.isFinite(value)) peak = Math.abs(value);
  return peak;
}

const ascending = (sizes: readonly number[]): Float64Array =>
  Float64Array.from(sizes.filter((size) => size > 0)).sort();

const lowMedian = (sorted: Float64Array): number => sorted[Math.floor((sorted.length - 1) / 2)] ?? 0;

/** `starts` has each whole line's first finite value. Most lines may have diverged, so those count too. */
export function fitFor(
  lines: readonly Line[],
  starts: readonly number[],
  range: Range,
  { wish, isLoss, showsAll }: { wish: "linear" | "log" | undefined; isLoss: boolean; showsAll: boolean },
): Fit {
  const values = lines.map((line) => valuesInSight(line, range));
  const peaks = values.map(peakOf);
  const sorted = ascending(peaks);
  const usual = lowMedian(sorted);
  const modest = Math.max(sorted[0] ?? 0, lowMedian(ascending(starts.map(Math.abs))));
  const limit = isLoss
    ? RUNAWAY.loss * modest
    : Math.min(RUNAWAY.other * (sorted[sorted.length >> 1] ?? 0), RUNAWAY.ofAll * modest);
  const peak = sorted.at(-1) ?? 0;
  const isPositive = values.flat().every((column) => !column.some((value) => value <= 0));
  const fitsOnLog = isPositive && wish !== "linear" && peak <= MOST_LOG_RATIO * modest;
  const top = fitsOnLog ? peak : (sorted.findLast((each) => each <= limit) ?? peak);
  const isRunaway = (at: number): boolean => (peaks[at] ?? 0) > top;
  const kept = values.flatMap((columns, at) =>
    isRunaway(at) && !showsAll
      ? columns.map((column) => column.filter((value) => Math.abs(value) <= top))
      : columns,
  );
  const isUneven = isPositive && top > MOST_LINEAR_RATIO * usual;
  return {
    scale: scaleFor(kept, wish ?? (isUneven ? "log" : undefined)),
    runaways: lines.filter((_, at) => isRunaway(at)),
    peak,
  };
}

/** An arrow where each first lies beyond the chart, since some are never within it. */
export function paintExits(frame: Frame, { runaways, scale }: Fit, palette: Palette): void {
  const { context, top, bottom, left, right } = frame;
  context.textAlign = "center";
  for (const { x, y, colour } of runaways) {
    const pixelOf = (value: number | undefined): number => frame.y(scale.place(value ?? NaN));
    const row = y.findIndex((value) => pixelOf(value) < top || pixelOf(value) > bottom);
    const isAbove = pixelOf(y[row]) < top;
    const across = clamp(frame.x(x[row] ?? NaN), left, right);
    context.fillStyle = paintOf(colour, palette);
    context.fillText(isAbove ? "↑" : "↓", across, isAbove ? top + ARROW_INSET : bottom - ARROW_INSET);
  }
}
