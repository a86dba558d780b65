// The scalars that a comparison offers: those of any ticked run.
import type { MetricSummary } from "../../../../wasm/src/sweep-types.js";
import type { TensorKind } from "../../../../wasm/src/types.js";
import { curvesIn, hasTrait } from "../../data/curves.js";
import type { Snapshot } from "../../data/snapshot.js";
import type { Lineup } from "./lineup.js";

const KINDS_FIRST: readonly TensorKind[] = ["loss", "metric", "gradient_norm", "learning_rate"];

export type Metric = Pick<MetricSummary, "name" | "mode" | "kind" | "bookkeeping">;

function rankOf({ kind, bookkeeping }: Metric): number {
  const rank = KINDS_FIRST.indexOf(kind);
  return bookkeeping ? KINDS_FIRST.length + 1 : rank < 0 ? KINDS_FIRST.length : rank;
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
    const entry = found.get(key) ?? { metric, count: 0 };
    found.set(key, entry);
    entry.count++;
  }
  return [...found.values()]
    .sort((a, b) => rankOf(a.metric) - rankOf(b.metric) || b.count - a.count)
    .map(({ metric }) => metric);
}
