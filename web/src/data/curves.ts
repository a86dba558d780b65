// A run's losses and metrics. Those that differ only in their data, as loss and val_loss do, are one curve.
import type { ListedTensor, TensorKind, Trial } from "../../../wasm/src/types.js";
import type { Snapshot } from "./snapshot.js";

const KINDS: TensorKind[] = ["loss", "metric", "gradient_norm", "learning_rate", "loss_scale"];

export interface Curve {
  heading: string;
  names: string[];
}

export function hasTrait(
  tensor: ListedTensor | undefined,
  ...wanted: NonNullable<ListedTensor["traits"]>
): boolean {
  return tensor?.traits?.some((trait) => wanted.includes(trait)) ?? false;
}

export function curvesIn(tensors: readonly ListedTensor[]): Curve[] {
  const byStem = new Map<string, ListedTensor[]>(
    tensors.filter((each) => hasTrait(each, "headline")).map(({ name }) => [name, []]),
  );
  for (const wanted of KINDS) {
    for (const tensor of tensors.filter((each) => each.kind === wanted && hasTrait(each, "curve"))) {
      const stem = tensor.stem ?? tensor.name;
      byStem.set(stem, [...(byStem.get(stem) ?? []), tensor]);
    }
  }
  return [...byStem]
    .sort(([, [a]], [, [b]]) => Number(hasTrait(a, "bookkeeping")) - Number(hasTrait(b, "bookkeeping")))
    .flatMap(([stem, members]) => {
      const names = members.map(({ name }) => name);
      return names[0] ? { heading: names.length > 1 ? stem : names[0], names } : [];
    });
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
