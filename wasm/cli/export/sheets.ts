// A trial's series, one at a time, each of one worker in one mode.
import { RowFlag, type Mode, type Series, type Trial } from "../../src/types.js";
import { wallTimesOf } from "../../src/wall-times.js";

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

async function* sheetsOfWorker(trial: Trial, worker: string, filter: Filter): AsyncGenerator<Sheet> {
  const { regex, collection, steps: { first, last } = { first: 0, last: Infinity } } = filter;
  const only = filter.mode === "GLOBAL" ? undefined : filter.mode;
  const recorded = new Set((await trial.timeline({ worker })).mode);
  // GLOBAL stands for all steps, so its own are those that no other mode has taken.
  const modes = (["TRAIN", "EVAL", "PREDICT", "GLOBAL"] as const).filter(
    (mode) => recorded.has(mode) && mode === (only ?? mode),
  );
  const namesByMode = await Promise.all(
    modes.map(async (mode) => new Set(await trial.tensorNames({ worker, mode }))),
  );
  const media = (await trial.tensors({ worker })).filter(({ kind }) => kind === "image" || kind === "text");
  const passedOver = new Set(media.map(({ name }) => name));
  for (const name of await trial.tensorNames({ worker, regex, collection })) {
    if (passedOver.has(name)) continue;
    const taken = new Set<number>();
    for (const mode of modes.filter((_, at) => namesByMode[at]?.has(name))) {
      const series = await trial.series(name, { worker, mode });
      const rows: number[] = [];
      (only ? series.step : series.globalStep).forEach((step, row) => {
        if (step >= first && step <= last && !(mode === "GLOBAL" && taken.has(step))) rows.push(row);
      });
      if (mode !== "GLOBAL" && recorded.has("GLOBAL")) series.globalStep.forEach((step) => taken.add(step));
      if (rows.length > 0)
        yield {
          name,
          worker,
          mode,
          series,
          rows,
          wallTime: await wallTimesOf(trial, name, { worker, mode }),
        };
    }
  }
}

export async function* sheetsOf(trial: Trial, filter: Filter): AsyncGenerator<Sheet> {
  const { workers } = await trial.info({ checkFiles: false });
  for (const worker of filter.worker === undefined ? workers : [filter.worker])
    yield* sheetsOfWorker(trial, worker, filter);
}
