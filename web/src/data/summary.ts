// What the table of runs says of each.
import type { Trial } from "../../../wasm/src/types.js";
import { chartable, curvesIn, isBookkeeping } from "./curves.js";
import type { Snapshot } from "./snapshot.js";

const MOST_CURVES = 6;

export interface Summary {
  lastStep?: number;
  hyperparameters: Awaited<ReturnType<Trial["hyperparameters"]>>;
  /** The last value of each loss and metric, by its name, and its mode where it has several. */
  finals: Map<string, number>;
}

async function finalsOf(snapshot: Snapshot, name: string, signal: AbortSignal): Promise<[string, number][]> {
  const last = new Map<string, number>();
  for (const series of await snapshot.seriesByMode(name, undefined, signal))
    series.value?.forEach((value, row) =>
      last.set(series.mode ?? snapshot.steps.inMode(series.globalStep[row] ?? 0)?.mode ?? "GLOBAL", value),
    );
  return [...last].map(([mode, value]) => [last.size > 1 ? `${name}, ${mode}` : name, value]);
}

export async function summaryOf(snapshot: Snapshot, signal: AbortSignal): Promise<Summary> {
  const results = (snapshot.isLog ? snapshot.tensors : chartable(snapshot.tensors)).filter(
    ({ kind, name }) => (kind === "loss" || kind === "metric") && !isBookkeeping(name),
  );
  const names = curvesIn(results)
    .slice(0, MOST_CURVES)
    .flatMap(({ names }) => names);
  const finals = await Promise.all(names.map((name) => finalsOf(snapshot, name, signal)));
  return {
    lastStep: snapshot.steps.all.at(-1),
    hyperparameters: await snapshot.trial.hyperparameters(),
    finals: new Map(finals.flat()),
  };
}
