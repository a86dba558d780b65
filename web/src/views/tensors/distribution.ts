// A tensor's histograms over the steps in the zoom, for the heat map and the quantile bands.
import type { Histograms, Mode } from "../../../../wasm/src/types.js";
import type { Plot } from "../../charts/lines.js";
import { notRecorded, workerOf } from "../../charts/tensor-plot.js";
import { rowsWithin } from "../../charts/thinning.js";
import { overlap, passes, spanOf } from "../../data/steps.js";
import type { Scope } from "../../state/scope.js";
import type { Question } from "../../ui/reading.js";
import { modeColour } from "../../ui/theme.js";

const MOST_ROWS = 200;
const QUANTILES = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1];
const QUANTILE_LABELS = ["min", "5%", "25%", "median", "75%", "95%", "max"];

export interface Distribution extends Histograms {
  /** These two by row. */
  firstX: Float64Array;
  lastX: Float64Array;
  isMerged: boolean;
  isSpread: boolean;
  mode: Mode;
  worker: string;
}

export function noDistribution(scope: Scope, { step }: Distribution): string {
  if (step.length === 0) return notRecorded(scope);
  return scope.snapshot.isLog
    ? "No distribution of finite values was kept here."
    : "No finite values were kept here. Saved reductions have no distribution.";
}

export function distributionOf(scope: Scope, name: string): Question<Distribution> {
  const { snapshot, axis, worker, view } = scope;
  return {
    key: [snapshot, axis, scope.mode, worker, name, String(view.zoom)],
    async ask(signal) {
      // Of one mode, since a row that merged TRAIN with EVAL would be true of neither.
      const { steps } = snapshot;
      const all = await snapshot.seriesByMode(name, worker, signal);
      const series = all.find(({ mode }) => mode && passes(mode, scope.mode)) ?? all[0];
      const { globalStep } = series;
      const isIn = (wanted: string): boolean =>
        globalStep.some((step) => steps.inMode(step)?.mode === wanted);
      const mode =
        series.mode === "GLOBAL"
          ? series.mode
          : (scope.mode ?? series.mode ?? snapshot.info.modes.find(isIn));
      const { zoom } = view;
      // A log's steps may repeat, so there it goes by the rows of the series.
      const places = snapshot.isLog ? steps.placesOf(axis, series) : undefined;
      const isZoomed = places && zoom && overlap(zoom, spanOf([places]) ?? zoom);
      const [start, end] = isZoomed ? rowsWithin(places, zoom) : [0, globalStep.length];
      const span = places
        ? { rows: [start, Math.max(start, end - 1)] as const }
        : { globalSteps: zoom && axis.span(zoom) };
      const wish = { mode, worker, ...span, maxRows: MOST_ROWS, quantiles: QUANTILES };
      const histograms = await snapshot.ask(
        [`Reading ${name}`, "histograms", wish],
        (trial, options) => trial.histograms(name, { ...wish, ...options }),
        signal,
      );
      const merged = histograms.step;
      const firstRowOf = (at: number): number => start + Math.floor((at * (end - start)) / merged.length);
      return {
        ...histograms,
        worker: await workerOf(scope, name, signal),
        mode: mode ?? "GLOBAL",
        firstX: places
          ? merged.map((_, at) => places[firstRowOf(at)] ?? NaN)
          : axis.placesOf(histograms.globalStep),
        lastX: places
          ? merged.map((_, at) => places[firstRowOf(at + 1) - 1] ?? NaN)
          : axis.placesOf(histograms.lastGlobalStep),
        isSpread: steps.spreads(axis, series),
        isMerged: places
          ? merged.length < end - start
          : histograms.globalStep.some((step, row) => step !== histograms.lastGlobalStep[row]),
      };
    },
  };
}

export function notesOn({ isMerged }: Distribution): string[] {
  return isMerged ? ["Neighbouring steps are merged until you zoom in."] : [];
}

export function quantilePlot(scope: Scope, name: string): Question<Plot> {
  const { snapshot } = scope;
  const question = distributionOf(scope, name);
  return {
    key: question.key,
    async ask(signal) {
      const distribution = await question.ask(signal);
      const { globalStep: step, firstX: x, flags, quantiles, count, isMerged, isSpread, mode } = distribution;
      const column = (at: number): Float64Array => quantiles.at(at) ?? new Float64Array();
      const bands = [0, 1, 2].map((at) => ({
        labels: [QUANTILE_LABELS[at] ?? "", QUANTILE_LABELS.at(-1 - at) ?? ""] as const,
        low: column(at),
        high: column(-1 - at),
      }));
      return {
        heading: "Quantiles",
        subject: `${name} quantiles`,
        worker: distribution.worker,
        quantity: "median",
        lines:
          count.length > 0
            ? [
                {
                  label: mode,
                  colour: modeColour(mode),
                  mode,
                  steps: snapshot.steps,
                  step,
                  x,
                  isSpread,
                  y: column(3),
                  flags,
                  bands,
                },
              ]
            : [],
        emptiness: noDistribution(scope, distribution),
        notes: ["The median, and bands for 25–75%, 5–95% and min to max.", ...notesOn(distribution)],
        isMerged,
      };
    },
  };
}
