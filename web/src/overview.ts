// What the viewer needs to know of a trial before any tensor is read.
import type { Selection, Timeline, Trial, TrialInfo } from "../../wasm/src/types.js";

export interface TensorGroup {
  title: string;
  names: string[];
}

export interface Overview {
  info: TrialInfo;
  /** What was asked for, less a mode or worker that this trial does not have. */
  selection: Selection;
  timeline: Timeline;
  groups: TensorGroup[];
  /** In any mode, by any worker. */
  tensorNames: string[];
  defaultTensor: string | undefined;
}

const FIRST_COLLECTIONS = ["losses", "metrics"];

function groupByCollection(collections: Record<string, string[]>, names: string[]): TensorGroup[] {
  const wanted = new Set(names);
  // "all" would repeat every other group.
  const titles = new Set([
    ...FIRST_COLLECTIONS,
    ...Object.keys(collections).filter((title) => title !== "all"),
  ]);
  const groups = [...titles].map((title) => ({
    title,
    names: (collections[title] ?? []).filter((name) => wanted.has(name)),
  }));
  const grouped = new Set(groups.flatMap((group) => group.names));
  groups.push({
    title: grouped.size > 0 ? "other" : "all",
    names: names.filter((name) => !grouped.has(name)),
  });
  return groups.filter((group) => group.names.length > 0);
}

export async function loadOverview(trial: Trial, wanted: Selection): Promise<Overview> {
  const info = await trial.info({ checkFiles: false });
  const selection = {
    mode: info.modes.find((mode) => mode === wanted.mode),
    worker: info.workers.find((worker) => worker === wanted.worker),
  };
  const [timeline, collections, everyName, names] = await Promise.all([
    trial.timeline(selection),
    trial.collections(),
    trial.tensorNames(),
    trial.tensorNames(selection),
  ]);
  return {
    info,
    selection,
    timeline,
    groups: groupByCollection(collections, names),
    tensorNames: everyName,
    // From every name, so that changing a filter does not change the tensor.
    defaultTensor: everyName.includes("loss")
      ? "loss"
      : groupByCollection(collections, everyName)[0]?.names[0],
  };
}
