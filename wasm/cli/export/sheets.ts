// A trial's series, one at a time, each of one worker in one mode.
import { rowLabelsOf } from "../../src/row-labels.js";
import { RowFlag, type Mode, type Selection, type Series, type Trial } from "../../src/types.js";

export interface Filter {
  regex?: string;
  collection?: string;
  mode?: Mode;
  worker?: string;
  /** By the mode's count if there is a mode, and otherwise global. */
  steps?: { first: number; last: number };
}

export interface Sheet {
  name: string;
  worker: string;
  mode: Mode;
  /** What the series was asked for with. */
  selection: Selection;
  series: Series;
  /** Those rows of the series that are wanted; never none. */
  rows: number[];
  /** These two for each row of the series. */
  modeStep: Float64Array;
  wallTime: Float64Array;
}

export const known = (number = NaN): number | undefined => (Number.isNaN(number) ? undefined : number);

/** Elsewhere NaN stands for what is not known, but a scalar may truly be NaN. */
export function valueAt({ series: { value, flags } }: Sheet, row: number): number | undefined {
  return value && (flags[row] ?? 0) & RowFlag.nan ? NaN : known(value?.[row]);
}

async function* sheetsOfWorker(trial: Trial, worker: string, filter: Filter): AsyncGenerator<Sheet> {
  const { regex, collection, steps: { first, last } = { first: -Infinity, last: Infinity } } = filter;
  const selection = { worker, mode: filter.mode };
  const timeline = await trial.timeline({ worker });
  const modeSteps = new Map<number, number | undefined>();
  timeline.step.forEach((step, row) => modeSteps.set(step, timeline.modeStep[row]));
  const media = (await trial.tensors({ worker })).filter(({ kind }) => kind === "image" || kind === "text");
  const passedOver = new Set(media.map(({ name }) => name));
  for (const name of await trial.tensorNames({ ...selection, regex, collection })) {
    if (passedOver.has(name)) continue;
    const series = await trial.series(name, selection);
    const { wallTime, rowsByMode } = await rowLabelsOf(trial, name, selection);
    const modeStep = series.globalStep.map((step) => modeSteps.get(step) ?? step);
    for (const [mode, all] of rowsByMode) {
      const rows = all.filter(
        (row) => (series.step[row] ?? NaN) >= first && (series.step[row] ?? NaN) <= last,
      );
      if (rows.length > 0) yield { name, worker, mode, selection, series, rows, modeStep, wallTime };
    }
  }
}

export async function* sheetsOf(trial: Trial, filter: Filter): AsyncGenerator<Sheet> {
  const { workers } = await trial.info({ checkFiles: false });
  for (const worker of filter.worker === undefined ? workers : [filter.worker])
    yield* sheetsOfWorker(trial, worker, filter);
}
