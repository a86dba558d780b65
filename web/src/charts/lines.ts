// Lines along the steps, and how a series becomes them.
import type { Mode, Series } from "../../../wasm/src/types.js";
import { columnOf, measuresIn, type MeasureName } from "../data/measures.js";
import type { Axis, Steps } from "../data/steps.js";
import { modeColour, type Colour } from "../ui/theme.js";

export interface Band {
  /** Of its lower and upper edge. */
  labels: readonly [string, string];
  low: Float64Array;
  high: Float64Array;
}

/** The columns have a row for each point, and x never falls. */
export interface Line {
  label: string;
  colour: Colour;
  isDashed?: boolean;
  /** Of the run that it is from. */
  steps: Steps;
  step: Float64Array;
  x: Float64Array;
  y: Float64Array;
  flags: Float64Array;
  bands: Band[];
}

export interface Plot {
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

/** One for each mode that the series has rows in. */
export function linesOf(series: Series, { steps, axis, measure, mode, hasBand }: LineWish): Line[] {
  const rowsByMode = new Map<Mode, number[]>();
  let at = 0;
  series.globalStep.forEach((step, row) => {
    while ((steps.all[at] ?? Infinity) < step) at++;
    // A read may know of later steps than the timeline does.
    const own = steps.timeline.mode[at];
    if (!own || (mode && own !== mode)) return;
    if (!rowsByMode.has(own)) rowsByMode.set(own, []);
    rowsByMode.get(own)?.push(row);
  });
  const y = columnOf(series, measure);
  // Only the first line gets the band, since two would muddy each other.
  let isBanded = hasBand && !series.value && BANDED.includes(measure) && measuresIn(series).includes("peak");
  return (["TRAIN", "GLOBAL", "EVAL", "PREDICT"] as const).flatMap((each) => {
    const rows = rowsByMode.get(each);
    if (!rows) return [];
    const pick = (column: Float64Array): Float64Array =>
      rows.length === column.length
        ? column
        : new Float64Array(rows.length).map((_, row) => column[rows[row] ?? 0] ?? NaN);
    const step = pick(series.globalStep);
    const bands: Band[] = isBanded
      ? [{ labels: ["min", "max"], low: pick(series.min), high: pick(series.max) }]
      : [];
    isBanded = false;
    return {
      label: each,
      colour: modeColour(each),
      steps,
      step,
      x: axis.placesOf(step),
      y: pick(y),
      flags: pick(series.flags),
      bands,
    };
  });
}
