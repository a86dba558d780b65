// Fewer points for drawing, with nothing lost that the eye would have seen.
import type { Range } from "../data/steps.js";
import { countBelow, countUpTo } from "../data/sorted.js";
import type { Point } from "./spec.js";

/** The rows within a range, and one beyond each end, so that a line runs to the edge. */
export function rowsWithin(x: Float64Array, [from, to]: Range): [start: number, end: number] {
  return [Math.max(0, countBelow(x, from) - 1), Math.min(x.length, countUpTo(x, to) + 1)];
}

function* buckets(
  x: Float64Array,
  [from, to]: Range,
  count: number,
): Generator<[start: number, end: number]> {
  const bucketOf = (row: number): number => Math.floor((((x[row] ?? NaN) - from) * count) / (to - from));
  for (let start = 0, end = 1; start < x.length; start = end++) {
    for (const bucket = bucketOf(start); bucketOf(end) === bucket;) end++;
    yield [start, end];
  }
}

/** The first, the least, the greatest and the last that are numbers, in order. */
function landmarks(y: Float64Array, start: number, end: number): number[] {
  let [first, least, most, last] = [-1, -1, -1, -1];
  for (let row = start; row < end; row++) {
    const value = y[row] ?? NaN;
    if (Number.isNaN(value)) continue;
    if (first < 0) first = least = most = row;
    if (value < (y[least] ?? NaN)) least = row;
    if (value > (y[most] ?? NaN)) most = row;
    last = row;
  }
  return first < 0 ? [] : [...new Set([first, Math.min(least, most), Math.max(least, most), last])];
}

/** Keeps the ends and extremes of each of `count` stretches. No line joins two points that have a NaN between them. */
export function thinned(x: Float64Array, y: Float64Array, range: Range, count: number): Point[] {
  const points: Point[] = [];
  let previous: number | undefined;
  for (const [start, end] of buckets(x, range, count)) {
    for (const row of landmarks(y, start, end)) {
      let between = (previous ?? row) + 1;
      while (between < row && !Number.isNaN(y[between])) between++;
      if (between < row) points.push({ x: x[between] ?? NaN, y: NaN });
      points.push({ x: x[row] ?? NaN, y: y[row] ?? NaN });
      previous = row;
    }
  }
  return points;
}

/** The rows that stand for a line: those of `thinned` within the range, the first of each fault, and the line's ends. */
export function tellingRows(
  { x, y, flags }: Record<"x" | "y" | "flags", Float64Array>,
  range: Range,
  count: number,
): number[] {
  const [first, last] = rowsWithin(x, range);
  const rows = new Set([0, x.length - 1]);
  for (const [from, to] of buckets(x.subarray(first, last), range, count)) {
    const [start, end] = [first + from, first + to];
    for (const row of landmarks(y, start, end)) rows.add(row);
    for (let row = start, seen = 0; row < end; seen |= flags[row++] ?? 0)
      if ((flags[row] ?? 0) & ~seen) rows.add(row);
  }
  return [...rows].sort((a, b) => a - b);
}

/** Those that no line shows. */
export function lonePoints(points: readonly Point[]): Point[] {
  const isGap = (at: number): boolean => Number.isNaN(points[at]?.y ?? NaN);
  return points.filter((_, at) => !isGap(at) && isGap(at - 1) && isGap(at + 1));
}

export interface Slat {
  from: number;
  to: number;
  low: number;
  high: number;
}

/** A band as unbroken runs of slats, each with the extremes of its stretch. */
export function envelope(
  x: Float64Array,
  low: Float64Array,
  high: Float64Array,
  range: Range,
  count: number,
): Slat[][] {
  const runs: Slat[][] = [[]];
  for (const [start, end] of buckets(x, range, count)) {
    const slat = { from: x[start] ?? NaN, to: x[end - 1] ?? NaN, low: Infinity, high: -Infinity };
    for (let row = start; row < end; row++) {
      if ((low[row] ?? NaN) < slat.low) slat.low = low[row] ?? NaN;
      if ((high[row] ?? NaN) > slat.high) slat.high = high[row] ?? NaN;
    }
    if (slat.low <= slat.high) runs.at(-1)?.push(slat);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

/** An exponential average with no pull towards its start. What is not finite stays as it is, and has no weight. */
export function smoothed(y: Float64Array, weight: number): Float64Array {
  let [average, total] = [0, 0];
  return y.map((value) => {
    if (!Number.isFinite(value)) return value;
    total = total * weight + 1;
    return (average += (value - average) / total);
  });
}
