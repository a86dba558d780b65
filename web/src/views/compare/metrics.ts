// The scalars that a comparison offers: those of any ticked run.
import type { MetricSummary } from "../../../../wasm/src/sweep-types.js";
import type { TensorKind } from "../../../../wasm/src/types.js";
import { curvesIn, hasTrait } from "../../data/curves.js";
import type { Snapshot } from "../../data/snapshot.js";
import type { Lineup } from "./lineup.js";

const KINDS_FIRST: readonly TensorKind[] = ["loss", "metric", "gradient_norm", "learning_rate"];

export interface Metric extends Pick<MetricSummary, "name" | "mode" | "kind" | "bookkeeping"> {
  /** No run has a second point of it, as with what add_hparams logs. */
  isResult?: boolean;
}

/** Curves come before results of their kind. */
export function rankOf({ kind, bookkeeping, isResult = false }: Metric): number {
  const known = KINDS_FIRST.indexOf(kind);
  const rank = bookkeeping ? KINDS_FIRST.length + 1 : known < 0 ? KINDS_FIRST.length : known;
  return 2 * rank + Number(isResult);
}

function metricsOfLog(snapshot: Snapshot): Metric[] {
  return curvesIn(snapshot.tensors)
    .flatMap(({ names }) => names)
    .flatMap((name) => {
      const tensor = snapshot.tensor(name);
      const facts = {
        name,
        kind: tensor?.kind ?? "other",
        bookkeeping: hasTrait(tensor, "bookkeeping") || undefined,
      };
      return snapshot.modesOf(name).map((mode) => ({ ...facts, mode }));
    });
}

/** The most telling first: by their kind, and then by how many runs have them. */
export function metricsIn({ overlay, ticked }: Lineup, snapshot: Snapshot): Metric[] {
  if (overlay !== "runs") return snapshot.isLog ? metricsOfLog(snapshot) : [];
  const found = new Map<string, { metric: Metric; count: number }>();
  for (const metric of ticked.flatMap(({ row }) => row?.summary?.metrics ?? [])) {
    const key = `${metric.mode} ${metric.name}`;
    const entry = found.get(key) ?? { metric: { ...metric, isResult: true }, count: 0 };
    found.set(key, entry);
    entry.count++;
    entry.metric.isResult &&= metric.count < 2;
  }
  return [...found.values()]
    .sort((a, b) => rankOf(a.metric) - rankOf(b.metric) || b.count - a.count)
    .map(({ metric }) => metric);
}
