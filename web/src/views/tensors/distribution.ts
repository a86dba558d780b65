// A tensor's histograms over the steps in the zoom, for the heat map and the quantile bands.
import type { Histograms, Mode } from "../../../../wasm/src/types.js";
import type { Plot } from "../../charts/lines.js";
import { notRecorded } from "../../charts/tensor-plot.js";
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
  mode: Mode;
}

export function noDistribution(scope: Scope, { step }: Distribution): string {
  return step.length === 0
    ? notRecorded(scope)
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
      const own = steps.fitted(axis, series);
      const { zoom } = view;
      const missesZoom = snapshot.isLog && zoom && !overlap(zoom, spanOf([own.placesOf(globalStep)]) ?? zoom);
      const globalSteps = zoom && !missesZoom ? own.span(zoom) : undefined;
      const wish = { mode, worker, globalSteps, maxRows: MOST_ROWS, quantiles: QUANTILES };
      const histograms = await snapshot.ask(
        [`Reading ${name}`, "histograms", wish],
        (trial, options) => trial.histograms(name, { ...wish, ...options }),
        signal,
      );
      return {
        ...histograms,
        mode: mode ?? "GLOBAL",
        firstX: own.placesOf(histograms.globalStep),
        lastX: own.placesOf(histograms.lastGlobalStep),
        isMerged: histograms.globalStep.some((step, row) => step !== histograms.lastGlobalStep[row]),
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
      const { globalStep: step, firstX: x, flags, quantiles, count, isMerged, mode } = distribution;
      const column = (at: number): Float64Array => quantiles.at(at) ?? new Float64Array();
      const bands = [0, 1, 2].map((at) => ({
        labels: [QUANTILE_LABELS[at] ?? "", QUANTILE_LABELS.at(-1 - at) ?? ""] as const,
        low: column(at),
        high: column(-1 - at),
      }));
      return {
        heading: "Quantiles",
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
