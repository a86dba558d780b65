// A tree model's features, ranked at the chosen step.
import type { ListedTensor, Overview } from "../../../../wasm/src/types.js";
import { state } from "lit/decorators.js";
import { CanvasChart } from "../../charts/canvas-chart.js";
import { paintRowLabel, type ChartSpec, type Point, type Sheet } from "../../charts/spec.js";
import { hasTrait } from "../../data/curves.js";
import { nearest } from "../../data/sorted.js";
import type { Table } from "../../ui/download.js";
import { shown } from "../../ui/format.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { menu } from "../../ui/widgets.js";

const MOST_BARS = 15;
const BAR_HEIGHT = 17;

interface Ranking {
  prefix: string;
  step: number;
  bars: { name: string; value: number }[];
}

function prefixOf(tensor: ListedTensor): string | undefined {
  const { name, stem = "" } = tensor;
  return hasTrait(tensor, "importance") ? name.slice(0, name.length - stem.length) : undefined;
}

/** The kinds of importance that a run has, as the starts of their names. */
export function importancePrefixes(tensors: readonly ListedTensor[]): string[] {
  return [...new Set(tensors.flatMap((each) => prefixOf(each) ?? []))];
}

@element("trs-importances")
export class Importances extends CanvasChart<Ranking> {
  @state() private chosenPrefix?: string;

  protected override question(): Question<Ranking> {
    const { snapshot, worker, view } = this.scope;
    const prefixes = importancePrefixes(snapshot.tensors);
    const prefix =
      prefixes.find((each) => each === (this.chosenPrefix ?? "feature_importance/gain/")) ??
      prefixes[0] ??
      "";
    const names = snapshot.tensors.filter((each) => prefixOf(each) === prefix).map(({ name }) => name);
    const ask = async (signal: AbortSignal): Promise<Ranking> => {
      const recorded = (await snapshot.series(names[0] ?? "", worker, signal)).globalStep;
      const step = nearest(recorded, view.step ?? Number.MAX_SAFE_INTEGER) ?? 0;
      const overview: Overview = await snapshot.ask(
        ["Ranking the features", prefix, step, worker],
        (trial, options) => trial.overview("mean", { names, worker, globalSteps: [step, step], ...options }),
        signal,
      );
      const bars = overview.names.map((name, at) => ({ name, value: overview.high[at]?.[0] ?? NaN }));
      return {
        prefix,
        step,
        bars: bars
          .filter(({ value }) => Number.isFinite(value))
          .sort((a, b) => Math.abs(b.value) - Math.abs(a.value)),
      };
    };
    return { key: [snapshot, worker, prefix, view.step], ask };
  }

  protected override headingOf(ranking: Ranking | undefined): string {
    return `Feature importance${ranking ? ` at ${this.scope.snapshot.steps.label(ranking.step)}` : ""}`;
  }

  protected override emptiness({ bars }: Ranking): string | undefined {
    return bars.length === 0
      ? "No feature has one at this step. Choose a later step on the timeline."
      : undefined;
  }

  protected override heightOf({ bars }: Ranking): number {
    return Math.min(bars.length, MOST_BARS) * BAR_HEIGHT + 30;
  }

  protected override specOf({ prefix, bars: all }: Ranking, { width, palette }: Sheet): ChartSpec {
    const bars = all.slice(0, MOST_BARS);
    const values = bars.map(({ value }) => value);
    const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
    return {
      // The figures need room beside the bars.
      x: { range: [least, most + (most - least || 1) * 0.2] },
      y: { range: [0, bars.length], isReversed: true, ticks: [], size: Math.min(150, width / 3) },
      notes: [
        `${all.length > bars.length ? `The first ${bars.length} of ${all.length}. ` : ""}Choose a step on the timeline, or a bar for its history.`,
      ],
      paint(frame) {
        const { context } = frame;
        for (const [row, { name, value }] of bars.entries()) {
          const y = frame.y(row + 0.5);
          context.fillStyle = palette["series-1"];
          context.fillRect(frame.x(0), y - 6, frame.x(value) - frame.x(0), 12);
          context.fillStyle = palette.muted;
          paintRowLabel(frame, name.slice(prefix.length), y);
          context.textAlign = "left";
          context.fillText(shown(value, 3), frame.x(Math.max(0, value)) + 4, y);
        }
      },
    };
  }

  protected override tableOf({ bars, prefix }: Ranking): Table {
    return {
      columns: ["feature", prefix.slice(0, -1)],
      rows: bars.map(({ name, value }) => [name.slice(prefix.length), value]),
    };
  }

  protected override onPick({ bars }: Ranking, { y }: Point): void {
    const bar = bars[Math.floor(y)];
    if (bar) this.choose(bar.name, { view: "tensors" });
  }

  protected override renderTools(ranking: Ranking | undefined): unknown {
    const label = (prefix = ""): string => prefix.split("/").at(-2)?.replaceAll("_", " ") ?? "";
    return menu(
      "Kind of importance",
      importancePrefixes(this.scope.snapshot.tensors),
      ranking?.prefix,
      (prefix) => (this.chosenPrefix = prefix),
      label,
    );
  }
}
