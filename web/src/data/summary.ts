// What the table of runs says of each.
import { RowFlag, type Trial } from "../../../wasm/src/types.js";
import { curvesIn, hasTrait } from "./curves.js";
import type { Snapshot } from "./snapshot.js";

const MOST_CURVES = 6;

export interface Summary {
  lastStep?: number;
  hyperparameters: Awaited<ReturnType<Trial["hyperparameters"]>>;
  /** The last value of each loss and metric, by its name and then its mode. */
  finals: Map<string, Map<string, number>>;
}

async function finalsOf(snapshot: Snapshot, name: string, signal: AbortSignal): Promise<Map<string, number>> {
  const last = new Map<string, number>();
  for (const { value, flags, globalStep, mode } of await snapshot.seriesByMode(name, undefined, signal))
    value?.forEach((number, row) => {
      if ((flags[row] ?? 0) & RowFlag.unreadable) return;
      last.set(mode ?? snapshot.steps.inMode(globalStep[row] ?? 0)?.mode ?? "GLOBAL", number);
    });
  return last;
}

export async function summaryOf(snapshot: Snapshot, signal: AbortSignal): Promise<Summary> {
  const results = snapshot.tensors.filter(
    (each) => (each.kind === "loss" || each.kind === "metric") && !hasTrait(each, "bookkeeping"),
  );
  const names = curvesIn(results)
    .slice(0, MOST_CURVES)
    .flatMap(({ names }) => names);
  const finals = await Promise.all(
    names.map(async (name) => [name, await finalsOf(snapshot, name, signal)] as const),
  );
  return {
    lastStep: snapshot.steps.all.at(-1),
    hyperparameters: await snapshot.trial.hyperparameters(),
    finals: new Map(finals),
  };
}
