// One tensor's statistic in the run on screen, with a line for each mode.
import { MEASURES, measuresIn, type MeasureName } from "../data/measures.js";
import type { Series } from "../../../wasm/src/types.js";
import type { Scope } from "../state/scope.js";
import { faultsIn } from "../ui/format.js";
import type { Question } from "../ui/reading.js";
import { linesOf, type Plot } from "./lines.js";

const FALLBACKS: MeasureName[] = ["mean", "l2", "max", "min", "std", "l1", "nan"];

export function notRecorded({ mode, worker }: Scope): string {
  const where = [mode && `in ${mode}`, worker && `by ${worker}`].filter(Boolean).join(" ");
  return `This tensor was not recorded ${where || "here"}. Choose another mode or worker.`;
}

/** The wanted one; or else the usual one, if it was recorded; or else the first that was. */
export function measureFor(
  series: Series,
  wanted: MeasureName | undefined,
  usual: MeasureName = "mean",
): MeasureName {
  if (wanted) return wanted;
  const known = measuresIn(series);
  return [usual, ...FALLBACKS].find((name) => known.includes(name)) ?? usual;
}

export function quantityOf(series: Series, measure: MeasureName): string {
  return series.value ? "value" : MEASURES[measure].label;
}

/** The chosen one, or else the first that recorded the tensor. */
export async function workerOf(
  { snapshot, worker }: Scope,
  name: string,
  signal: AbortSignal,
): Promise<string> {
  const [first = "", other] = snapshot.info.workers;
  if (worker !== undefined || other === undefined) return worker ?? first;
  return (await snapshot.tensorInfo(name, {}, signal)).worker;
}

export function tensorPlot(scope: Scope, name: string, wanted?: MeasureName): Question<Plot> {
  const { snapshot, axis, mode, worker } = scope;
  return {
    key: [snapshot, axis, mode, worker, name, wanted],
    async ask(signal) {
      const all = await snapshot.seriesByMode(name, worker, signal);
      const [series] = all;
      const measure = measureFor(series, wanted);
      const quantity = quantityOf(series, measure);
      const lines = all.flatMap((each) =>
        linesOf(each, {
          steps: snapshot.steps,
          axis,
          measure,
          mode,
          hasBand: each === series || mode !== undefined,
        }),
      );
      const hasNothing =
        lines.length > 0 &&
        lines.every(({ y, flags }) =>
          y.every((value, row) => Number.isNaN(value) && !faultsIn(flags[row] ?? 0)),
        );
      return {
        worker: await workerOf(scope, name, signal),
        heading: series.value ? name : `${name}: ${quantity}`,
        quantity,
        lines: hasNothing ? [] : lines,
        emptiness: hasNothing
          ? `No ${quantity} was recorded for this tensor. Choose another statistic, or inspect it.`
          : notRecorded(scope),
        notes: lines.some(({ bands }) => bands.length > 0) ? ["The band runs from min to max."] : [],
      };
    },
  };
}
