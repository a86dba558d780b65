// The losses and metrics of the first screen. Those that differ only in their data, as loss and val_loss do, share a chart.
import type { ListedTensor, TensorKind } from "../../../../wasm/src/types.js";
import type { Plot } from "../../charts/lines.js";
import { tensorPlot } from "../../charts/tensor-plot.js";
import type { Scope } from "../../state/scope.js";
import type { Question } from "../../ui/reading.js";
import { seriesColour } from "../../ui/theme.js";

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
export function isGraphMetric({ kind, name }: ListedTensor): boolean {
  return kind === "metric" && /:\d+$/.test(name);
}

export function curvesIn(all: readonly ListedTensor[], collected: readonly string[] = []): Curve[] {
  const tensors = all.filter((tensor) => !isGraphMetric(tensor) || collected.includes(tensor.name));
  const byStem = new Map<string, string[]>(tensors.some(({ name }) => name === "loss") ? [["loss", []]] : []);
  for (const wanted of KINDS) {
    for (const { name } of tensors.filter(
      ({ kind, name }) => kind === wanted && !TREE_MODEL_PARTS.test(name),
    )) {
      const stem = name.replace(SPLIT_IN_NAME, "");
      byStem.set(stem, [...(byStem.get(stem) ?? []), name]);
    }
  }
  return [...byStem].flatMap(([stem, names]) =>
    names[0] ? { heading: names.length > 1 ? stem : names[0], names } : [],
  );
}

export function curvePlot(scope: Scope, { heading, names }: Curve): Question<Plot> {
  const questions = names.map((name) => tensorPlot(scope, name));
  return {
    key: questions.flatMap(({ key }) => key),
    async ask(signal) {
      const plots = (await Promise.all(questions.map((question) => question.ask(signal)))) as [
        Plot,
        ...Plot[],
      ];
      if (plots.length === 1) return plots[0];
      const lines = plots.flatMap((plot, at) =>
        plot.lines.map((line) => ({
          ...line,
          label: `${names[at]}${plot.lines.length > 1 ? ` in ${line.label}` : ""}`,
        })),
      );
      return {
        ...plots[0],
        heading,
        lines: lines.map((line, at) => ({ ...line, colour: seriesColour(at) })),
      };
    },
  };
}
