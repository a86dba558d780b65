// A run's losses and metrics. Those that differ only in their data, as loss and val_loss do, are one curve.
import type { ListedTensor, TensorKind, Trial } from "../../../wasm/src/types.js";
import type { Snapshot } from "./snapshot.js";

const KINDS: TensorKind[] = ["loss", "metric", "gradient_norm", "learning_rate", "loss_scale"];
/** These come by the hundred, and are no curves. */
const TREE_MODEL_PARTS = /^(trees|feature_importance|average_shap|full_shap|hyperparameters)\//;
const SPLIT = "(train|training|val|valid|validation|eval|test)";
const SPLIT_IN_NAME = new RegExp(`^${SPLIT}(_\\d)?[-_/]|[-_/]${SPLIT}$`, "i");

export interface Curve {
  heading: string;
  names: string[];
}

/** A TensorFlow graph's shapes and constants describe the run as metrics do, but only those that were collected are curves. */
function isGraphMetric({ kind, name }: ListedTensor): boolean {
  return kind === "metric" && /:\d+$/.test(name);
}

/** What trainers log about themselves, and Keras's second copy of each validation metric. */
export function isBookkeeping(name: string): boolean {
  return /(^|\/)(epoch|hp_metric)$|(^|[/_])(runtime|flos|per_second|vs_iterations)$/.test(name);
}

/** The metrics collection, where `chartable` needs it. */
export async function collectedMetrics({ tensors, trial }: Snapshot): Promise<string[] | undefined> {
  return tensors.some(isGraphMetric) ? (await trial.collections()).metrics : undefined;
}

/** A trial's tensors but for those that only look like curves. */
export function chartable(
  tensors: readonly ListedTensor[],
  collected: readonly string[] = [],
): ListedTensor[] {
  return tensors.filter(
    (tensor) =>
      !TREE_MODEL_PARTS.test(tensor.name) && (!isGraphMetric(tensor) || collected.includes(tensor.name)),
  );
}

export function curvesIn(tensors: readonly ListedTensor[]): Curve[] {
  const byStem = new Map<string, string[]>(tensors.some(({ name }) => name === "loss") ? [["loss", []]] : []);
  for (const wanted of KINDS) {
    for (const { name } of tensors.filter(({ kind }) => kind === wanted)) {
      // Lightning logs train_loss as train_loss_step and train_loss_epoch.
      const stem = name.replace(/(?<=^train_.+)_(step|epoch)$/, "").replace(SPLIT_IN_NAME, "");
      byStem.set(stem, [...(byStem.get(stem) ?? []), name]);
    }
  }
  return [...byStem]
    .flatMap(([stem, names]) => (names[0] ? { heading: names.length > 1 ? stem : names[0], names } : []))
    .sort((a, b) => Number(isBookkeeping(a.heading)) - Number(isBookkeeping(b.heading)));
}

/** The names of a log's curves that have no second point. */
export function singlesIn(snapshot: Snapshot, signal: AbortSignal): Promise<Set<string>> {
  const read = async (trial: Trial): Promise<Set<string>> => {
    const isSingle = async (name: string): Promise<boolean> =>
      (await trial.tensorInfo(name)).stepCount <= snapshot.modesOf(name).length;
    const curves = curvesIn(snapshot.tensors);
    const verdicts = await Promise.all(curves.map(({ names }) => Promise.all(names.map(isSingle))));
    return new Set(curves.flatMap(({ names }, at) => (verdicts[at]?.every(Boolean) ? names : [])));
  };
  return snapshot.ask(["Counting the points"], read, signal);
}
