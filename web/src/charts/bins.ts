// Histogram bins, which differ in width, spread over even cells.
import type { Histograms } from "../../../wasm/src/types.js";
import { clamp } from "../data/sorted.js";
import type { Range } from "../data/steps.js";
import { shareOf } from "./heat.js";
import type { ValueScale } from "./value-scale.js";

export type Bins = Pick<Histograms, "binStart" | "lower" | "upper" | "count">;

/** How many of a row's elements fall in each cell along a range of the scale. A bin is taken to be evenly filled. */
export function spread(
  { binStart, lower, upper, count }: Bins,
  row: number,
  scale: ValueScale,
  range: Range,
  cellCount: number,
): Float64Array {
  const cells = new Float64Array(cellCount);
  const cellOf = (value: number): number =>
    clamp(shareOf(scale.place(value), range) * cellCount, 0, cellCount - 1e-9);
  for (let bin = binStart[row] ?? 0; bin < (binStart[row + 1] ?? 0); bin++) {
    const [from, to] = [cellOf(lower[bin] ?? NaN), cellOf(upper[bin] ?? NaN)];
    for (let cell = Math.floor(from); cell <= to; cell++) {
      const share = to > from ? (Math.min(to, cell + 1) - Math.max(from, cell)) / (to - from) : 1;
      cells[cell] = (cells[cell] ?? 0) + share * (count[bin] ?? 0);
    }
  }
  return cells;
}
