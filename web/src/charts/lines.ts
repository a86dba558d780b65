// Lines along the steps, and how a series becomes them.
import { pickRows } from "../../../wasm/src/row-labels.js";
import type { Mode } from "../../../wasm/src/types.js";
import { columnOf, measuresIn, type MeasureName } from "../data/measures.js";
import type { ModalSeries } from "../data/snapshot.js";
import { indexOf } from "../data/sorted.js";
import { passes, type Axis, type Steps } from "../data/steps.js";
import { modeColour, type Ink } from "../ui/theme.js";

export interface Band {
  /** Of its lower and upper edge. */
  labels: readonly [string, string];
  low: Float64Array;
  high: Float64Array;
}

/** The columns have a row for each point, and x never falls. */
export interface Line {
  label: string;
  colour: Ink;
  mode: Mode;
  /** Empty for a solid line. */
  dash?: readonly number[];
  /** Of the run that it is from, if that is open. If not, it has `modeStep`. */
  steps?: Steps;
  step: Float64Array;
  modeStep?: Float64Array;
  x: Float64Array;
  /** Its steps repeat or go back, so x follows the order in which they were written. */
  isSpread?: boolean;
  /** Where it is not the step's. */
  wallTime?: Float64Array;
  y: Float64Array;
  smooth?: Float64Array;
  flags: Float64Array;
  bands: Band[];
  /** Of a mean: how many lines it was given, and how many stand behind each point. */
  behind?: { most: number; counts: Float64Array };
}

export function modeStepAt({ steps, step, modeStep }: Line, row: number): number {
  const global = step[row] ?? NaN;
  return modeStep?.[row] ?? steps?.inMode(global)?.modeStep ?? global;
}

export function timeAt({ steps, step, wallTime }: Line, row: number): number | undefined {
  const time = wallTime?.[row] ?? steps?.timeline.wallTime[indexOf(steps.all, step[row] ?? NaN)];
  return Number.isNaN(time) ? undefined : time;
}

export function stepLabelAt(line: Line, row: number): string {
  return `${line.mode === "GLOBAL" ? "" : `${line.mode} `}step ${modeStepAt(line, row)}`;
}

/** The line with each of its columns changed alike. */
export function withColumns<Kind extends Line>(
  line: Kind,
  change: (column: Float64Array) => Float64Array,
): Kind {
  const { step, modeStep, x, wallTime, y, smooth, flags, bands, behind } = line;
  return {
    ...line,
    step: change(step),
    modeStep: modeStep && change(modeStep),
    x: change(x),
    wallTime: wallTime && change(wallTime),
    y: change(y),
    smooth: smooth && change(smooth),
    flags: change(flags),
    bands: bands.map((band) => ({ ...band, low: change(band.low), high: change(band.high) })),
    behind: behind && { ...behind, counts: change(behind.counts) },
  };
}

export interface Plot {
  /** Whose lines they are, if all are of the run on screen. */
  worker?: string;
  /** What its files are named after, if the heading does not tell. */
  subject?: string;
  heading: string;
  /** What y is, as in "mean". */
  quantity: string;
  lines: Line[];
  /** For when there are no lines. */
  emptiness: string;
  notes?: string[];
  /** A point may stand for several steps, so that marks cannot be counted. */
  isMerged?: boolean;
}

export interface LineWish {
  steps: Steps;
  axis: Axis;
  measure: MeasureName;
  /** All of them if undefined. */
  mode: Mode | undefined;
  hasBand?: boolean;
}

/** A band from min to max means something only around these, which are in the same units and lie within it. */
const BANDED: readonly MeasureName[] = ["mean", "min", "max"];

function rowsByModeOf(
  { globalStep, mode: own }: ModalSeries,
  { steps, mode }: LineWish,
): Map<Mode, number[]> {
  const rowsByMode = new Map<Mode, number[]>();
  if (own) return passes(own, mode) ? rowsByMode.set(own, [...globalStep.keys()]) : rowsByMode;
  let at = 0;
  globalStep.forEach((step, row) => {
    while ((steps.all[at] ?? Infinity) < step) at++;
    // A read may know of later steps than the timeline does.
    const its = steps.timeline.mode[at];
    if (!its || (mode && its !== mode)) return;
    if (!rowsByMode.has(its)) rowsByMode.set(its, []);
    rowsByMode.get(its)?.push(row);
  });
  return rowsByMode;
}

/** One for each mode that the series has rows in. */
export function linesOf(series: ModalSeries, wish: LineWish): Line[] {
  const { steps, axis, measure, hasBand } = wish;
  const rowsByMode = rowsByModeOf(series, wish);
  const y = columnOf(series, measure);
  // Only the first line gets the band, since two would muddy each other.
  let isBanded = hasBand && !series.value && BANDED.includes(measure) && measuresIn(series).includes("peak");
  return (["TRAIN", "GLOBAL", "EVAL", "PREDICT"] as const).flatMap((each) => {
    const rows = rowsByMode.get(each);
    if (!rows?.length) return [];
    const pick = (column: Float64Array): Float64Array => pickRows(column, rows);
    const step = pick(series.globalStep);
    const bands: Band[] = isBanded
      ? [{ labels: ["min", "max"], low: pick(series.min), high: pick(series.max) }]
      : [];
    isBanded = false;
    return {
      label: each,
      colour: modeColour(each),
      mode: each,
      steps,
      step,
      x: steps.placesOf(axis, { globalStep: step, wallTime: series.wallTime }),
      isSpread: steps.spreads(axis, series),
      wallTime: series.wallTime,
      y: pick(y),
      flags: pick(series.flags),
      bands,
    };
  });
}
