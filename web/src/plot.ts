// From a series to what is drawn: a line per mode, and a mark wherever the tensor is not finite.
import { RowFlag, type Mode, type Series, type Timeline } from "../../wasm/src/types.js";
import type { Statistic } from "./view-state.js";

/** Beyond this, the arithmetic of an axis overflows. Tooltips still give the true number. */
const MOST_DRAWN = 1e300;

export interface PlotPoint {
  x: number;
  /** NaN leaves a gap. */
  y: number;
  /** In the series. */
  row: number;
}

export interface PlotLine {
  mode: Mode;
  points: PlotPoint[];
}

const MARK_KINDS = [
  { label: "+inf", flag: RowFlag.positiveInf },
  { label: "NaN", flag: RowFlag.nan },
  { label: "−inf", flag: RowFlag.negativeInf },
  { label: "unreadable", flag: RowFlag.unreadable },
] as const;

export type MarkLabel = (typeof MARK_KINDS)[number]["label"];

export interface Plot {
  series: Series;
  /** By row; ascending. */
  x: Float64Array;
  xLabel: string;
  yLabel: Statistic | "value";
  logarithmic: boolean;
  lines: PlotLine[];
  /** The least and greatest element, around a mean. One for all modes, since overlapping bands turn muddy. */
  band?: { low: PlotPoint[]; high: PlotPoint[] };
  /** Only the kinds that occur. */
  marks: { label: MarkLabel; rows: number[] }[];
  /** How many points a logarithmic axis leaves out. */
  notPositive: number;
  describeRow(row: number): string;
}

export function describeStep(step: number, mode: Mode, modeStep: number): string {
  return mode === "GLOBAL" ? `step ${step}` : `step ${step} (${mode} ${modeStep})`;
}

export function makePlot(
  series: Series,
  timeline: Timeline,
  { mode, stat, logarithmic }: { mode: Mode | undefined; stat: Statistic; logarithmic: boolean },
): Plot {
  const placeOfStep = new Map(Array.from(timeline.step, (step, place) => [step, place]));
  const places = Array.from(series.globalStep, (step) => placeOfStep.get(step) ?? -1);
  const modes = places.map((place) => timeline.mode[place] ?? "GLOBAL");
  // A mode's own count may start again, and a line must not double back.
  const rises = series.step.every((step, row) => step > (series.step[row - 1] ?? -1));
  const x = rises ? series.step : series.globalStep;
  const allRows = [...places.keys()];

  const pointsOf = (column: Float64Array, rows: number[]): PlotPoint[] =>
    rows.map((row) => {
      const y = column[row] ?? NaN;
      return {
        x: x[row] ?? NaN,
        y:
          Number.isFinite(y) && (y > 0 || !logarithmic)
            ? Math.max(-MOST_DRAWN, Math.min(y, MOST_DRAWN))
            : NaN,
        row,
      };
    });

  const column = series.value ?? series[stat];
  const hasBand =
    !series.value &&
    stat === "mean" &&
    !logarithmic &&
    series.min.some(Number.isFinite) &&
    series.max.some(Number.isFinite);
  const lines = [...new Set(modes)].map((lineMode) => {
    const rows = allRows.filter((row) => modes[row] === lineMode);
    return { mode: lineMode, points: pointsOf(column, rows) };
  });
  const marks = MARK_KINDS.map(({ label, flag }) => ({
    label,
    rows: allRows.filter((row) => (series.flags[row] ?? 0) & flag),
  }));

  return {
    series,
    x,
    xLabel: `${rises ? (mode ?? "global") : "global"} step`,
    yLabel: series.value ? "value" : stat,
    logarithmic,
    lines,
    band: hasBand ? { low: pointsOf(series.min, allRows), high: pointsOf(series.max, allRows) } : undefined,
    marks: marks.filter(({ rows }) => rows.length > 0),
    notPositive: logarithmic ? column.filter((y) => y <= 0 && Number.isFinite(y)).length : 0,
    describeRow: (row) =>
      describeStep(
        series.globalStep[row] ?? NaN,
        modes[row] ?? "GLOBAL",
        timeline.modeStep[places[row] ?? -1] ?? NaN,
      ),
  };
}
