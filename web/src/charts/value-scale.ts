// How values lie along an axis. Only finite ones have a say.
import { clamp } from "../data/sorted.js";
import type { Range } from "../data/steps.js";
import { tickLabel } from "../ui/format.js";
import type { AxisSpec, Tick } from "./spec.js";

/** Beyond this ratio of the greatest size to a usual one, a linear axis shows only the greatest. */
const MOST_LINEAR_RATIO = 300;
const MOST_SAMPLES = 2000;
const MOST_TICKS = 7;
const MOST_DECADES = 40;
/** So that the width of a range is finite. */
const HUGE = 1e300;
const PADDING = 0.05;

export interface ValueScale {
  kind: "linear" | "log" | "symlog";
  /** NaN for what it cannot show. */
  place(value: number): number;
  value(place: number): number;
  /** Of the values that it was made for. */
  range: Range;
  note?: string;
  ticks?(range: Range): Tick[] | undefined;
}

interface Survey {
  least: number;
  most: number;
  leastPositive: number;
  /** Ascending, of a sample of those that are not zero. */
  sizes: Float64Array;
}

function survey(columns: readonly ArrayLike<number>[]): Survey {
  let [least, most, leastPositive] = [Infinity, -Infinity, Infinity];
  const sizes: number[] = [];
  const stride = Math.ceil(columns.reduce((sum, { length }) => sum + length, 0) / MOST_SAMPLES);
  for (const column of columns) {
    for (let row = 0, taken = 0; row < column.length; row++) {
      const value = column[row] ?? NaN;
      if (!Number.isFinite(value)) continue;
      if (value < least) least = value;
      if (value > most) most = value;
      if (value > 0 && value < leastPositive) leastPositive = value;
      if (value !== 0 && taken++ % stride === 0) sizes.push(Math.abs(value));
    }
  }
  return { least, most, leastPositive, sizes: Float64Array.from(sizes).sort() };
}

const tickAt = (value: number, place: (value: number) => number): Tick => ({
  value: place(value),
  label: tickLabel(value),
});

/** Powers of ten, thinned; or with few of them, round numbers between too. */
function roundSizes(low: number, high: number, most: number): number[] {
  const [first, last] = [Math.floor(low), Math.ceil(high)];
  const stride = Math.max(1, Math.ceil((high - low) / most));
  const leads = high - low > most / 3 ? [1] : high - low > 1 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 6, 8];
  const powers = Array.from({ length: last - first + 1 }, (_, at) => first + at).filter(
    (power) => power % stride === 0,
  );
  return powers
    .flatMap((power) => leads.map((lead) => Number(`${lead}e${power}`)))
    .filter((size) => size > 0 && size < Infinity);
}

const within = ([low, high]: Range, ticks: Tick[]): Tick[] =>
  ticks.filter(({ value }) => value >= low && value <= high);

function linear({ least, most }: Survey): ValueScale {
  const place = (value: number): number => (Number.isFinite(value) ? clamp(value, -HUGE, HUGE) : NaN);
  return {
    kind: "linear",
    place,
    value: (at) => at,
    range: least <= most ? [place(least), place(most)] : [0, 1],
  };
}

function logarithmic({ leastPositive, most }: Survey): ValueScale {
  const place = (value: number): number => (value > 0 && value < Infinity ? Math.log10(value) : NaN);
  const ticks = (range: Range): Tick[] => {
    const round = within(
      range,
      roundSizes(...range, MOST_TICKS).map((size) => tickAt(size, place)),
    );
    if (round.length >= 2) return round;
    // The range is too narrow to hold round numbers, and so is nearly linear.
    const [low, high] = [10 ** range[0], 10 ** range[1]];
    const step = 10 ** Math.floor(Math.log10((high - low) / 2));
    const count = Math.min(30, Math.ceil((high - low) / step));
    return within(
      range,
      Array.from({ length: count }, (_, at) => tickAt((Math.ceil(low / step) + at) * step, place)),
    );
  };
  return {
    kind: "log",
    place,
    value: (at) => 10 ** at,
    range: most > 0 ? [place(leastPositive), place(most)] : [0, 1],
    ticks,
  };
}

function symmetric({ least, most, sizes }: Survey): ValueScale {
  const top = Math.log10(Math.max(-least, most));
  const small = Math.log10(sizes[Math.floor(sizes.length / 10)] ?? 1);
  const floor = Math.max(-300, Math.floor(Math.max(small, top - MOST_DECADES)));
  const knee = 10 ** floor;
  const place = (value: number): number =>
    Number.isFinite(value) ? Math.sign(value) * (Math.log10(Math.abs(value) + knee) - floor) : NaN;
  const ticks = (range: Range): Tick[] => {
    const sides = least < 0 && most > 0 ? 2 : 1;
    const round = roundSizes(floor, top + 1, MOST_TICKS / sides).filter(
      (size) => place(size) > (range[1] - range[0]) / 14,
    );
    return within(
      range,
      [...round.map((size) => -size).reverse(), 0, ...round].map((value) => tickAt(value, place)),
    );
  };
  return {
    kind: "symlog",
    place,
    value: (at) => Math.sign(at) * (10 ** (Math.abs(at) + floor) - knee),
    range: [place(least), place(most)],
    note: `Log scale on both sides of 0, and linear within ±${tickLabel(knee)}.`,
    ticks,
  };
}

/** With no wish, it is logarithmic only if a linear one would flatten most of the values. */
export function scaleFor(
  columns: readonly ArrayLike<number>[],
  wish: "linear" | "log" | undefined,
  mustShowZero = false,
): ValueScale {
  const found = survey(columns);
  const usual = found.sizes[Math.floor(found.sizes.length / 3)] ?? Infinity;
  const isWide = Math.max(-found.least, found.most) / usual > MOST_LINEAR_RATIO;
  if (wish === "linear" || (wish === undefined && !isWide)) return linear(found);
  const needsZero = found.least === 0 && found.most > 0 && (mustShowZero || wish === undefined);
  return found.least < 0 || needsZero ? symmetric(found) : logarithmic(found);
}

/** With a little room at each end. A constant lies in the middle. */
export function axisOf(scale: ValueScale, padding = PADDING): AxisSpec {
  const [low, high] = scale.range;
  const isConstant = high - low <= Math.abs(high) * 1e-11;
  const room = isConstant ? (scale.kind === "linear" && Math.abs(high) / 10) || 1 : (high - low) * padding;
  const range = [low - room, high + room] as const;
  return { range, ticks: scale.ticks?.(range) };
}
