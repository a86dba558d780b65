// A run's steps, and the ways to lay them along a chart. The viewer knows a step by its global number.
import type { Mode, StepSpan, Timeline } from "../../../wasm/src/types.js";
import { countBelow, countUpTo, indexOf, nearestIndex } from "./sorted.js";
import { countsUp, spreadOut } from "./spread.js";

export const AXIS_KINDS = ["mode", "global", "time"] as const;
/** Of the whole run. Writers that share a log are never quite in step. */
const MOST_CLOCK_JITTER = 0.05;

export type AxisKind = (typeof AXIS_KINDS)[number];
export type Range = readonly [from: number, to: number];

interface Timed {
  globalStep: Float64Array;
  wallTime?: Float64Array;
}

export const overlap = (a: Range, b: Range): boolean => a[0] < b[1] && b[0] < a[1];

const widened = ([first, last]: Range): Range => (first === last ? [first - 1, last + 1] : [first, last]);

/** Of ascending lists, with room around a lone number. Undefined if all are empty. */
export function spanOf(lists: readonly Float64Array[]): Range | undefined {
  const ends = lists.flatMap((list) => (list.length > 0 ? [list[0] ?? 0, list.at(-1) ?? 0] : []));
  return ends.length > 0 ? widened([Math.min(...ends), Math.max(...ends)]) : undefined;
}

/** Whether a log's tag shows under a filter. One of no mode belongs to every mode. */
export const passes = (own: Mode, filter: Mode | undefined): boolean =>
  own === "GLOBAL" || own === (filter ?? own);

/** The value at each of the wanted keys, or at the one before it. Both lists of keys ascend. */
function lookUp(keys: Float64Array, values: Float64Array, wanted: Float64Array): Float64Array {
  const found = new Float64Array(wanted.length);
  for (let at = 0, row = 0; at < wanted.length; at++) {
    while (row + 1 < keys.length && (keys[row + 1] ?? NaN) <= (wanted[at] ?? NaN)) row++;
    found[at] = values[row] ?? NaN;
  }
  return found;
}

export class Axis {
  /** `places` never fall, and there is one for each of `steps`. */
  constructor(
    readonly kind: AxisKind,
    readonly label: string,
    readonly steps: Float64Array,
    readonly places: Float64Array,
    private readonly ends: Range = [places[0] ?? 0, places.at(-1) ?? 0],
  ) {}

  #widened?: Axis;

  get whole(): Range {
    return widened(this.ends);
  }

  /** With room for other runs. The same spans give the same axis. */
  widenedFor(spans: readonly Range[]): Axis {
    const ends = [...(this.steps.length > 0 ? this.ends : []), ...spans.flat()];
    const wanted: Range = ends.length > 0 ? [Math.min(...ends), Math.max(...ends)] : this.ends;
    if (String(wanted) !== String(this.#widened?.ends))
      this.#widened = new Axis(this.kind, this.label, this.steps, this.places, wanted);
    return this.#widened ?? this;
  }

  place(step: number): number {
    return this.places[nearestIndex(this.steps, step)] ?? NaN;
  }

  /** Of ascending steps. */
  placesOf(steps: Float64Array): Float64Array {
    return lookUp(this.steps, this.places, steps);
  }

  stepAt(place: number): number | undefined {
    return this.steps[nearestIndex(this.places, place)];
  }

  /** The steps within a range, and one beyond each end. */
  span([from, to]: Range): StepSpan {
    const first = this.steps[Math.max(0, countBelow(this.places, from) - 1)] ?? 0;
    return [first, this.steps[countUpTo(this.places, to)] ?? this.steps.at(-1) ?? 0];
  }
}

export class Steps {
  readonly #axes = new Map<string, Axis | undefined>();
  readonly #global: Axis;

  /** In a log the modes share their numbers, so a number may have a row for each, and has no mode of its own. */
  constructor(
    readonly timeline: Timeline,
    readonly isLog: boolean,
  ) {
    this.#global = new Axis("global", isLog ? "step" : "global step", this.all, this.all);
  }

  get all(): Float64Array {
    return this.timeline.step;
  }

  of(mode: Mode | undefined): Float64Array {
    return mode ? this.all.filter((_, row) => this.timeline.mode[row] === mode) : this.all;
  }

  /** Its mode and its number in that mode, or undefined if the run has no such step. */
  inMode(step: number): { mode: Mode; modeStep: number } | undefined {
    const row = indexOf(this.all, step);
    const mode = this.isLog && row >= 0 ? "GLOBAL" : this.timeline.mode[row];
    return mode && { mode, modeStep: this.timeline.modeStep[row] ?? step };
  }

  /** Of ascending steps. */
  modeStepsOf(steps: Float64Array): Float64Array {
    return lookUp(this.all, this.timeline.modeStep, steps);
  }

  /** Of ascending steps. */
  timesOf(steps: Float64Array): Float64Array {
    return lookUp(this.all, this.timeline.wallTime, steps);
  }

  /** The global step of a mode's. Where a count has started again, the later step wins. */
  find(mode: Mode | undefined, modeStep: number): number | undefined {
    if (mode === undefined || mode === "GLOBAL" || this.isLog) return this.all[indexOf(this.all, modeStep)];
    const { timeline } = this;
    return this.all.findLast((_, row) => timeline.modeStep[row] === modeStep && timeline.mode[row] === mode);
  }

  /** As the checks word it. */
  label(step: number): string {
    const { mode = "GLOBAL", modeStep } = this.inMode(step) ?? {};
    return mode === "GLOBAL" ? `step ${step}` : `${mode} step ${modeStep}`;
  }

  /** Undefined if the run cannot be laid out so: it has no times, say, or the mode's count starts again. */
  axis(kind: AxisKind, mode: Mode | undefined): Axis | undefined {
    const key = kind !== "mode" ? kind : this.isLog ? undefined : mode;
    if (key === undefined) return undefined;
    if (!this.#axes.has(key)) this.#axes.set(key, this.#layOut(kind, mode));
    return this.#axes.get(key);
  }

  /** `axis` for one series, whose points may have times of their own. */
  fitted(axis: Axis, { globalStep, wallTime }: Timed): Axis {
    if (axis.kind !== "time" || !wallTime) return axis;
    const start = this.timeline.wallTime.find(Number.isFinite) ?? 0;
    let latest = -Infinity;
    return new Axis(
      axis.kind,
      axis.label,
      globalStep,
      wallTime.map((time) => (latest = Math.max(latest, time - start))),
    );
  }

  /** Whether a series' points lie along the axis by their order, since their steps do not tell them apart. */
  spreads(axis: Axis, { globalStep }: Timed): boolean {
    return this.isLog && axis.kind !== "time" && !countsUp(globalStep);
  }

  /** For each row of a series. */
  placesOf(axis: Axis, series: Timed): Float64Array {
    if (this.spreads(axis, series)) return spreadOut(series.globalStep);
    const own = this.fitted(axis, series);
    return own === axis ? axis.placesOf(series.globalStep) : own.places;
  }

  /** The wanted axis, or else global steps. */
  nearestAxis(kind: AxisKind, mode: Mode | undefined): Axis {
    return this.axis(kind, mode) ?? this.#global;
  }

  #layOut(kind: AxisKind, mode: Mode | undefined): Axis | undefined {
    if (kind === "global") return this.#global;
    const { wallTime, modeStep, mode: modes } = this.timeline;
    const known = kind === "time" ? wallTime : modeStep;
    const counts = (row: number): boolean =>
      kind === "time" ? !Number.isNaN(known[row]) : modes[row] === mode;
    const first = known[modes.findIndex((_, row) => counts(row))];
    if (first === undefined) return undefined;
    // A step of another mode lies where this one's count then stood, which puts EVAL beside TRAIN.
    const places = new Float64Array(known.length);
    let [latest, deepestFall] = [first, 0];
    for (let row = 0; row < known.length; row++) {
      const number = counts(row) ? (known[row] ?? latest) : latest;
      deepestFall = Math.max(deepestFall, latest - number);
      latest = Math.max(latest, number);
      places[row] = kind === "time" ? latest - first : latest;
    }
    if (kind === "mode" && deepestFall > 0) return undefined;
    // Where some tags count epochs and others batches, a number has no one time.
    if (this.isLog && deepestFall > MOST_CLOCK_JITTER * (latest - first)) return undefined;
    return new Axis(kind, kind === "time" ? "wall time" : `${mode} step`, this.all, places);
  }
}
