// One axis of the parallel coordinates. A place on it is a share of its height, from 0 at the top.
import { compareEntries, isBlank, numberIn, type Column, type Entry } from "../../../data/sweep/columns.js";
import { passing, type Condition } from "../../../data/sweep/filter.js";
import type { RunRow } from "../../../data/sweep/state.js";
import { shown } from "../../../ui/format.js";
import { textOf } from "../common/cells.js";

const LEAST_LOG_RATIO = 50;
const MOST_CATEGORIES = 40;
const MOST_RUNS_NAMED = 6;
const MOST_OWN_TICKS = 12;
/** What is no finite number has a place of its own, so far from the next. */
const SLOT = 0.11;
const LEAST_TICK_GAP = 0.085;
const BRUSH_MARGIN = 0.03;

export interface Tick {
  place: number;
  label: string;
}

/** A value that has a place of its own. */
interface Slot extends Tick {
  entry: Entry;
}

export type Stretch = readonly [top: number, bottom: number];

const isFinite = (entry: Entry): entry is number => Number.isFinite(entry);

function slotAt(entry: Entry, place: number): Slot {
  return { entry, place, label: entry === undefined ? "missing" : textOf(entry) };
}

/** Both ends stay. */
function thinned<Each extends Pick<Tick, "place">>(ticks: readonly Each[]): Each[] {
  const all = ticks.toSorted((a, b) => a.place - b.place);
  const end = all.at(-1)?.place ?? 1;
  let last = -Infinity;
  return all.filter(({ place }, at) => {
    const fits = at === 0 || at === all.length - 1 || Math.min(place - last, end - place) >= LEAST_TICK_GAP;
    if (fits) last = place;
    return fits;
  });
}

/** The line that finite numbers lie along. */
class Line {
  readonly isLog: boolean;
  readonly low: number;
  readonly high: number;

  /** `numbers` ascend. With a log scale, a zero is not among them. */
  constructor(
    private readonly numbers: readonly number[],
    readonly stretch: Stretch,
  ) {
    [this.low, this.high] = [numbers[0] ?? 0, numbers.at(-1) ?? 0];
    this.isLog = spansDecades(numbers);
  }

  /** From 0 for the least to 1 for the greatest. Halves cannot overflow. */
  shareOf(number: number): number {
    const [low = 0, high = 0, value = 0] = [this.low, this.high, number].map((each) =>
      this.isLog ? Math.log(Math.max(0, each)) : each / 2,
    );
    return high > low ? (value - low) / (high - low) : 0.5;
  }

  placeOf(number: number): number {
    const [top, bottom] = this.stretch;
    return bottom - this.shareOf(number) * (bottom - top);
  }

  /** With no more digits than the pointer can mean. */
  numberAt(place: number): number {
    const [top, bottom] = this.stretch;
    const share = (bottom - place) / (bottom - top);
    const { low, high } = this;
    const exact = this.isLog ? low ** (1 - share) * high ** share : low * (1 - share) + high * share;
    const candidates = Array.from({ length: 16 }, (_, at) => Number(exact.toPrecision(at + 1)));
    return candidates.find((each) => Math.abs(this.shareOf(each) - share) < 0.004) ?? exact;
  }

  get ticks(): Tick[] {
    const { numbers, low, high } = this;
    const lowest = Math.ceil(Math.log10(low));
    const step = 10 ** Math.ceil(Math.log10(high / 5 - low / 5)) / 2;
    const between = this.isLog
      ? Array.from({ length: Math.log10(high) - lowest + 1 }, (_, at) => Number(`1e${lowest + at}`))
      : Array.from({ length: 11 }, (_, at) => Number(((Math.ceil(low / step) + at) * step).toPrecision(12)));
    const values =
      numbers.length <= MOST_OWN_TICKS
        ? numbers
        : [low, ...between.filter((each) => each > low && each < high), high];
    const kept = thinned(values.map((value) => ({ value, place: this.placeOf(value) })));
    const digits = [3, 4, 6, 9].find(
      (each) => new Set(kept.map(({ value }) => shown(value, each))).size === kept.length,
    );
    return kept.map(({ value, place }) => ({ place, label: shown(value, digits ?? 12) }));
  }
}

function spansDecades(numbers: readonly number[]): boolean {
  const [low = 0, high = 0] = [numbers[0], numbers.at(-1)];
  // Seeds from 1 to 100 lie evenly as they are.
  const isCrowded = (numbers[(numbers.length - 1) >> 1] ?? 0) <= high / 4;
  return low > 0 && high / low >= LEAST_LOG_RATIO && isCrowded;
}

export class Axis {
  readonly line?: Line;
  /** It tells runs apart, and does not merely name them. */
  readonly isTelling: boolean;
  readonly #slots: Map<Entry, Slot>;

  constructor(
    readonly column: Column,
    rows: readonly RunRow[],
  ) {
    const entries = new Set(rows.filter(({ summary }) => summary).map(column.of));
    const numbers = Array.from(Float64Array.from([...entries].filter(isFinite)).sort());
    // As a weight decay of 0 is, beside 1e-5 and 1e-2.
    const isZeroApart = numbers[0] === 0 && numbers.length > 2 && spansDecades(numbers.slice(1));
    const texts = [...entries].filter((entry) => typeof entry !== "number" && !isBlank(entry));
    // NaN lies at the worse end.
    const [high, low] =
      column.goal === "min" ? [[NaN, Infinity], [undefined]] : [[Infinity], [NaN, undefined]];
    const below = [
      ...(isZeroApart ? [0] : []),
      ...[-Infinity].filter((entry) => entries.has(entry)),
      ...(texts.length > MOST_CATEGORIES ? texts : texts.sort(compareEntries)),
      ...low.filter((entry) => entries.has(entry)),
    ];
    const above = high.filter((entry) => entries.has(entry));
    const slotted = above.length + below.length;
    const gap = numbers.length > 0 ? Math.min(SLOT, 0.6 / slotted) : 1 / Math.max(1, slotted - 1);
    const slots = [
      ...above.map((entry, at) => slotAt(entry, at * gap)),
      ...below.map((entry, at) => slotAt(entry, 1 - (below.length - 1 - at) * gap)),
    ];
    const onlyNames =
      texts.length > MOST_RUNS_NAMED &&
      texts.length === rows.filter((row) => column.of(row) !== undefined).length;
    this.isTelling = entries.size > 1 && texts.length <= MOST_CATEGORIES && !onlyNames;
    this.#slots = new Map(slots.map((slot) => [slot.entry, slot]));
    if (numbers.length > 0)
      this.line = new Line(numbers.slice(Number(isZeroApart)), [above.length * gap, 1 - below.length * gap]);
  }

  get ticks(): Tick[] {
    return thinned([...(this.line?.ticks ?? []), ...this.#slots.values()]);
  }

  placeOf(row: RunRow): number {
    const entry = this.column.of(row);
    return this.#slots.get(entry)?.place ?? (isFinite(entry) ? this.line?.placeOf(entry) : undefined) ?? 1;
  }

  /** For the runs that cross the stretch, which may reach past the ends. */
  conditionsFor([top, bottom]: Stretch, rows: readonly RunRow[]): Condition[] {
    const { column, line } = this;
    const covers = (place: number): boolean => place >= top && place <= bottom;
    const slots = [...this.#slots.values()];
    const valuesOf = (some: readonly Slot[]): Condition["values"] =>
      some.map(({ entry }) => (entry === undefined ? entry : String(entry)));
    const covered = slots.filter(({ place }) => covers(place));
    const crosses = (row: RunRow): boolean => !this.#slots.has(column.of(row)) && covers(this.placeOf(row));
    if (!line || (covered.length > 0 && !rows.some(crosses)))
      return covered.length > 0 ? [{ column, relation: "=", values: valuesOf(covered) }] : [];
    const [highest, lowest] = line.stretch;
    if (top > lowest || bottom < highest) return [];
    // What is no number passes a bound only as its alternative.
    const others = valuesOf(covered.filter(({ entry }) => typeof entry !== "number" || Number.isNaN(entry)));
    const bound = (relation: ">=" | "<=", number: number): Condition => ({
      column,
      relation,
      values: [String(number), ...others],
    });
    const left = slots.filter(({ place }) => !covers(place));
    const conditions = [
      ...(bottom < lowest ? [bound(">=", line.numberAt(bottom))] : []),
      ...(top > highest ? [bound("<=", line.numberAt(top))] : []),
    ];
    // An open end would let these through.
    const passed = left.filter(
      ({ entry, place }) =>
        conditions.length === 0 ||
        (!Number.isNaN(numberIn(entry) ?? NaN) && (place < highest ? top <= highest : bottom >= lowest)),
    );
    return passed.length > 0
      ? [...conditions, { column, relation: "!=", values: valuesOf(passed) }]
      : conditions;
  }

  /** The stretches that the conditions on its column let through. None if there are no such conditions. */
  stretchesOf(all: readonly Condition[], rows: readonly RunRow[]): Stretch[] {
    const conditions = all.filter(({ column }) => column?.id === this.column.id);
    if (conditions.length === 0) return [];
    const { line } = this;
    const bounds = conditions.filter(({ relation }) => /[<>]/.test(relation));
    const passed = passing(rows, conditions).filter(
      (row) => bounds.length === 0 || this.#slots.has(this.column.of(row)),
    );
    const places = [...new Set(passed.map((row) => Math.round(100 * this.placeOf(row)) / 100))];
    const stretches = places.map((place): Stretch => [place - BRUSH_MARGIN, place + BRUSH_MARGIN]);
    if (!line || bounds.length === 0) return stretches;
    const placesOf = (sign: string): number[] =>
      bounds
        .filter(({ relation }) => relation.startsWith(sign))
        .map(({ values }) => line.placeOf(numberIn(values[0]) ?? NaN));
    const top = Math.max(line.stretch[0] - BRUSH_MARGIN, ...placesOf("<"));
    const bottom = Math.min(line.stretch[1] + BRUSH_MARGIN, ...placesOf(">"));
    return top <= bottom ? [[top, bottom], ...stretches] : stretches;
  }
}
