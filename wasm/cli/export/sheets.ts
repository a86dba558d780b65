// A trial's series, one at a time, each of one worker in one mode.
import { RowFlag, type Mode, type Series, type Trial } from "../../src/types.js";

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
  series: Series;
  /** Those rows of the series that are wanted; never none. */
  rows: number[];
  /** For each row of the series. */
  wallTime: Float64Array;
}

export const known = (number = NaN): number | undefined => (Number.isNaN(number) ? undefined : number);

/** Elsewhere NaN stands for what is not known, but a scalar may truly be NaN. */
export function valueAt({ series: { value, flags } }: Sheet, row: number): number | undefined {
  return value && (flags[row] ?? 0) & RowFlag.nan ? NaN : known(value?.[row]);
}

/** Wall times by global step, for each mode that the worker has steps in. */
async function clocksOf(trial: Trial, worker: string): Promise<Map<Mode, Map<number, number>>> {
  const { step, mode: modes, wallTime } = await trial.timeline({ worker });
  const clocks = new Map<Mode, Map<number, number>>();
  modes.forEach((mode, row) => {
    const clock = clocks.get(mode) ?? new Map<number, number>();
    clocks.set(mode, clock.set(step[row] ?? NaN, wallTime[row] ?? NaN));
  });
  return clocks;
}

async function* sheetsOfWorker(trial: Trial, worker: string, filter: Filter): AsyncGenerator<Sheet> {
  const { regex, collection, steps: { first, last } = { first: 0, last: Infinity } } = filter;
  const only = filter.mode === "GLOBAL" ? undefined : filter.mode;
  const clocks = await clocksOf(trial, worker);
  // GLOBAL stands for all steps, so its own are those that no other mode has taken.
  const modes = (["TRAIN", "EVAL", "PREDICT", "GLOBAL"] as const).filter(
    (mode) => clocks.has(mode) && mode === (only ?? mode),
  );
  const namesByMode = await Promise.all(
    modes.map(async (mode) => new Set(await trial.tensorNames({ worker, mode }))),
  );
  for (const name of await trial.tensorNames({ worker, regex, collection })) {
    const taken = new Set<number>();
    for (const mode of modes.filter((_, at) => namesByMode[at]?.has(name))) {
      const series = await trial.series(name, { worker, mode });
      const rows: number[] = [];
      (only ? series.step : series.globalStep).forEach((step, row) => {
        if (step >= first && step <= last && !(mode === "GLOBAL" && taken.has(step))) rows.push(row);
      });
      if (mode !== "GLOBAL" && clocks.has("GLOBAL")) series.globalStep.forEach((step) => taken.add(step));
      const wallTime = series.globalStep.map((step) => clocks.get(mode)?.get(step) ?? NaN);
      if (rows.length > 0) yield { name, worker, mode, series, rows, wallTime };
    }
  }
}

export async function* sheetsOf(trial: Trial, filter: Filter): AsyncGenerator<Sheet> {
  const { workers } = await trial.info({ checkFiles: false });
  for (const worker of filter.worker === undefined ? workers : [filter.worker])
    yield* sheetsOfWorker(trial, worker, filter);
}
