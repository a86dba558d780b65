// One tensor at one step of one worker, and the other that it is compared with.
import type { Series, Slice, TensorInfo } from "../../../../wasm/src/types.js";
import { inOwnMode } from "../../data/own-mode.js";
import { indexOf } from "../../data/sorted.js";
import type { Snapshot } from "../../data/snapshot.js";
import type { Scope } from "../../state/scope.js";
import { splitAtColon } from "../../state/view-state.js";
import { fileStem } from "../../ui/file-name.js";
import { attemptName } from "../compare/members.js";
import { Elements } from "./elements.js";

export interface Sample {
  /** Sets it apart from the one that it is compared with. */
  label: string;
  snapshot: Snapshot;
  name: string;
  step: number;
  info: TensorInfo;
  series: Series;
  /** Of the series. */
  row: number;
}

export async function readSample(
  label: string,
  snapshot: Snapshot,
  name: string,
  step: number,
  worker: string | undefined,
  signal: AbortSignal,
): Promise<Sample> {
  const info = await snapshot.tensorInfo(name, { ...inOwnMode(snapshot.steps, step), worker }, signal);
  const series = await snapshot.series(name, info.worker, signal);
  return { label, snapshot, name, step, info, series, row: indexOf(series.globalStep, step) };
}

/** For a download that is of a sample, or of its difference from another. */
export function sampleStem(scope: Scope, { name, step, info }: Sample, what = "", other?: Sample): string {
  const stem = fileStem(scope, `${name} ${what}`, { step, worker: info.worker });
  return other ? `${stem} against ${other.label}` : stem;
}

export function hasValue({ info, series, row }: Sample): boolean {
  return (
    info.saved === "values" ||
    (info.saved === "statistics" && info.dtype !== "string" && series.count[row] === 1)
  );
}

export async function readElements(
  { snapshot, name, step, info: { worker } }: Sample,
  slice: Slice,
  signal: AbortSignal,
): Promise<Elements> {
  const wish = { worker, slice, widen: true };
  return new Elements(
    await snapshot.ask(
      [`Reading ${name}`, step, wish],
      (trial, options) => trial.value(name, step, { ...wish, ...options }),
      signal,
    ),
  );
}

/** Undefined if the view compares with nothing. */
export async function readOther(
  { view, library, runName }: Scope,
  { snapshot, name, step, info }: Sample,
  signal: AbortSignal,
): Promise<Sample | undefined> {
  const [kind, which] = splitAtColon(view.against ?? "");
  if (kind === "worker") return readSample(which, snapshot, name, step, which, signal);
  if (kind === "step")
    return readSample(
      snapshot.steps.label(Number(which)),
      snapshot,
      name,
      Number(which),
      info.worker,
      signal,
    );
  if (kind !== "run" && kind !== "attempt") return undefined;
  const attempt = which ? Number(which) : undefined;
  const label = kind === "run" ? which : attemptName(attempt);
  const other = (await (kind === "run" ? library.open(which) : library.open(runName, attempt))).snapshot;
  const { mode, modeStep = step } = snapshot.steps.inMode(step) ?? {};
  const same = other.steps.find(mode, modeStep);
  if (same === undefined)
    throw new Error(`${label} has no ${snapshot.steps.label(step)}. Choose another step.`);
  return readSample(
    label,
    other,
    name,
    same,
    other.info.workers.find((worker) => worker === info.worker),
    signal,
  );
}
