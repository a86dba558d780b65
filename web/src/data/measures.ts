// What a chart can show of a tensor: the core's statistics, and a few of them rescaled so that layers compare.
import { RowFlag, type Series, type Statistic } from "../../../wasm/src/types.js";

export type Figures = (statistic: Statistic) => number;

export interface Measure {
  label: string;
  needs: readonly Statistic[];
  of(figure: Figures): number;
}

const plain = (statistic: Statistic, label: string = statistic): Measure => ({
  label,
  needs: [statistic],
  of: (figure) => figure(statistic),
});

export const MEASURES = {
  mean: plain("mean"),
  std: plain("std"),
  min: plain("min"),
  max: plain("max"),
  rms: {
    label: "RMS",
    needs: ["mean", "std"],
    of: (figure) => Math.hypot(figure("mean"), figure("std")),
  },
  peak: {
    label: "max |x|",
    needs: ["min", "max"],
    of: (figure) => Math.max(-figure("min"), figure("max")),
  },
  l1: plain("l1", "L1 norm"),
  l2: plain("l2", "L2 norm"),
  sparsity: {
    label: "share of zeros",
    needs: ["zeros", "count"],
    of: (figure) => figure("zeros") / figure("count"),
  },
  zeros: plain("zeros"),
  nan: plain("nan", "NaN count"),
  inf: plain("inf", "inf count"),
  count: plain("count", "elements"),
} satisfies Record<string, Measure>;

export type MeasureName = keyof typeof MEASURES;
export const MEASURE_NAMES = Object.keys(MEASURES) as MeasureName[];

export const NON_FINITE = RowFlag.nan | RowFlag.positiveInf | RowFlag.negativeInf | RowFlag.nanOrInf;

/** A tensor of one element has only its value to show. */
export function columnOf(series: Series, name: MeasureName): Float64Array {
  if (series.value) return series.value;
  let row = 0;
  const figure: Figures = (statistic) => series[statistic][row] ?? NaN;
  const measure: Measure = MEASURES[name];
  return series.step.map((_, at) => {
    row = at;
    return measure.of(figure);
  });
}

/** Saved reductions have only some. */
export function measuresIn(series: Series): MeasureName[] {
  const isKnown = (statistic: Statistic): boolean =>
    series[statistic].some((number) => !Number.isNaN(number));
  return MEASURE_NAMES.filter((name) => MEASURES[name].needs.every(isKnown));
}
