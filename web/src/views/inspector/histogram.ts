// A sample's histogram, with another's as an outline.
import { property } from "lit/decorators.js";
import { grouped } from "../../../../wasm/src/text.js";
import type { Histograms } from "../../../../wasm/src/types.js";
import { spread } from "../../charts/bins.js";
import { CanvasChart } from "../../charts/canvas-chart.js";
import { shareOf } from "../../charts/heat.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "../../charts/spec.js";
import { axisOf, scaleFor } from "../../charts/value-scale.js";
import type { Table } from "../../ui/download.js";
import { shown } from "../../ui/format.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { seriesColour } from "../../ui/theme.js";
import { sampleStem, type Sample } from "./sample.js";

const BARS = 48;

type Labelled = Histograms & { label: string };

@element("trs-histogram")
export class Histogram extends CanvasChart<Labelled[]> {
  @property({ attribute: false }) sample!: Sample;
  @property({ attribute: false }) other?: Sample;
  override heading = "Histogram";

  #tipAt?: (x: number) => string | undefined;

  protected override question(): Question<Labelled[]> {
    const read = async (
      { snapshot, name, step, info: { worker }, label }: Sample,
      signal: AbortSignal,
    ): Promise<Labelled> => {
      const wish = { worker, globalSteps: [step, step] as const };
      return {
        label,
        ...(await snapshot.ask(
          [`Reading ${name}`, "histograms", wish],
          (trial, options) => trial.histograms(name, { ...wish, ...options }),
          signal,
        )),
      };
    };
    const samples = [this.sample, ...(this.other ? [this.other] : [])];
    return { key: samples, ask: (signal) => Promise.all(samples.map((sample) => read(sample, signal))) };
  }

  protected override looks(): readonly unknown[] {
    return [this.scope.view.scale];
  }

  protected override emptiness([own]: Labelled[]): string | undefined {
    return own?.count.length
      ? undefined
      : "There is no histogram: no element is finite, or only reductions were saved.";
  }

  protected override specOf(histograms: Labelled[], { palette }: Sheet): ChartSpec {
    const edges = histograms.flatMap(({ lower, upper }) => [lower, upper]);
    // Bins crowd around zero by design, so their edges say nothing of how wide the values range.
    const scale = scaleFor(edges, this.scope.view.scale ?? "linear", true);
    const x = axisOf(scale, 0.02);
    const bars = histograms.map((each) => spread(each, 0, scale, x.range, BARS));
    const edge = (bar: number): number => x.range[0] + ((x.range[1] - x.range[0]) * bar) / BARS;
    this.#tipAt = (place) => {
      const bar = Math.floor(shareOf(place, x.range) * BARS);
      const count = bars[0]?.[bar];
      return count === undefined
        ? undefined
        : `About ${grouped(Math.round(count))} from ${shown(scale.value(edge(bar)), 3)} to ${shown(scale.value(edge(bar + 1)), 3)}`;
    };
    const outline = Array.from(bars[1] ?? [], (y, bar) => [
      { x: edge(bar), y },
      { x: edge(bar + 1), y },
    ]).flat();
    return {
      x: { ...x, hasGrid: false },
      y: { range: [0, 1.05 * Math.max(...bars.flatMap((each) => [...each]))], isWhole: true },
      strokes: [{ label: "other", points: outline, colour: palette[seriesColour(1)], width: 1.6 }],
      notes: [
        `Finite elements; coarser away from 0. ${scale.kind === "linear" ? "" : (scale.note ?? "Log scale.")}`,
      ],
      paint(frame) {
        frame.context.fillStyle = palette[seriesColour(0)];
        for (const [bar, count] of (bars[0] ?? []).entries()) {
          // A few outliers must not vanish.
          const height = count > 0 ? Math.max(1.5, frame.bottom - frame.y(count)) : 0;
          frame.context.fillRect(
            frame.x(edge(bar)),
            frame.bottom - height,
            frame.x(edge(1)) - frame.x(edge(0)) - 1,
            height,
          );
        }
      },
    };
  }

  protected override tipOf(_: Labelled[], { x }: Point): unknown {
    return this.#tipAt?.(x);
  }

  protected override legendOf(histograms: Labelled[]): LegendItem[] {
    return histograms.length > 1
      ? histograms.map(({ label }, at) => ({ label, colour: seriesColour(at) }))
      : [];
  }

  protected override stemOf(): string {
    return sampleStem(this.scope, this.sample, "histogram", this.other);
  }

  protected override tableOf(histograms: Labelled[]): Table {
    return {
      columns: ["of", "lower", "upper", "count"],
      rows: histograms.flatMap(({ label, lower, upper, count }) =>
        Array.from(count, (each, bin) => [label, lower[bin], upper[bin], each]),
      ),
    };
  }
}
