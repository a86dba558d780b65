// A classifier's labels against its predictions, at the stored step nearest to the chosen one.
import { grouped } from "../../../../wasm/src/text.js";
import type { Confusion } from "../../../../wasm/src/types.js";
import { CanvasChart } from "../../charts/canvas-chart.js";
import { bitmapOf, paintBitmap, SEQUENTIAL } from "../../charts/heat.js";
import type { ChartSpec, Point, Sheet } from "../../charts/spec.js";
import type { Table } from "../../ui/download.js";
import { fileStem } from "../../ui/file-name.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { stepAmong } from "../step-slider.js";

const LEAST_CELL_FOR_TEXT = { width: 26, height: 14 };
const HEIGHT = 285;

const sum = (numbers: ArrayLike<number> = []): number =>
  Array.from(numbers).reduce((total, each) => total + each, 0);
const percent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;

@element("trs-confusion")
export class ConfusionMatrix extends CanvasChart<Confusion | null> {
  protected override question(): Question<Confusion | null> {
    const { snapshot, worker, mode, view } = this.scope;
    const read = (step: number | undefined, signal: AbortSignal): Promise<Confusion> =>
      snapshot.ask(
        ["Counting the predictions", step, worker],
        (trial, options) => trial.confusion({ step, worker, ...options }),
        signal,
      );
    const ask = async (signal: AbortSignal): Promise<Confusion | null> => {
      try {
        const last = await read(undefined, signal);
        const stored = await snapshot.trial.storedSteps(last.predictions, { worker });
        const step = stepAmong(
          this.scope,
          Float64Array.from(stored.filter((each) => !mode || snapshot.steps.inMode(each)?.mode === mode)),
        );
        return step === undefined ? null : step === last.step ? last : await read(step, signal);
      } catch (error) {
        if ((error as { code?: string }).code === "not_found") return null; // a regression, say
        throw error;
      }
    };
    return { key: [snapshot, worker, mode, view.step], ask };
  }

  protected override headingOf(confusion: Confusion | null | undefined): string {
    return `Confusion matrix${confusion ? ` at ${this.scope.snapshot.steps.label(confusion.step)}` : ""}`;
  }

  protected override heightOf(): number {
    return HEIGHT;
  }

  protected override specOf(confusion: Confusion | null, { width }: Sheet): ChartSpec {
    const counts = confusion?.counts ?? [];
    const classes = counts.length;
    const totals = counts.map(sum);
    const shareAt = (label: number, predicted: number): number =>
      (counts[label]?.[predicted] ?? NaN) / (totals[label] ?? NaN);
    const bitmap = bitmapOf(classes, classes, (pixels) =>
      pixels.forEach(
        (_, at) => (pixels[at] = SEQUENTIAL.at(shareAt(Math.floor(at / classes), at % classes))),
      ),
    );
    const range = [-0.5, classes - 0.5] as const;
    const ticks = classes <= 20 ? counts.map((_, value) => ({ value, label: String(value) })) : undefined;
    const hasText =
      width / classes >= LEAST_CELL_FOR_TEXT.width && HEIGHT / classes >= LEAST_CELL_FOR_TEXT.height;
    return {
      x: { range, ticks, isWhole: true, hasGrid: false, title: "prediction" },
      y: { range, ticks, isWhole: true, hasGrid: false, title: "label", isReversed: true },
      colourBar: SEQUENTIAL.bar("0%", "100% of the label"),
      notes: [
        `${percent(sum(counts.map((row, label) => row[label] ?? 0)) / sum(totals))} of ${grouped(sum(totals))} are right.`,
        `From ${confusion?.labels} and ${confusion?.predictions}.`,
      ],
      paint(frame) {
        paintBitmap(frame, bitmap, range, range);
        frame.context.textAlign = "center";
        for (const [label, row] of (hasText ? counts : []).entries()) {
          for (const [predicted, count] of row.entries()) {
            frame.context.fillStyle = shareAt(label, predicted) > 0.55 ? "#000" : "#fff";
            if (count > 0) frame.context.fillText(String(count), frame.x(predicted), frame.y(label));
          }
        }
      },
    };
  }

  protected override tipOf(confusion: Confusion | null, { x, y }: Point): unknown {
    const [label, predicted] = [Math.round(y), Math.round(x)];
    const count = confusion?.counts[label]?.[predicted];
    return count === undefined
      ? undefined
      : `${count} of the ${sum(confusion?.counts[label])} with label ${label} were predicted as ${predicted}`;
  }

  protected override stemOf(confusion: Confusion | null): string {
    const { scope } = this;
    const worker = scope.worker ?? scope.snapshot.info.workers[0];
    return fileStem(scope, "confusion matrix", { step: confusion?.step, worker });
  }

  protected override tableOf(confusion: Confusion | null): Table {
    const counts = confusion?.counts ?? [];
    return {
      columns: ["label", ...counts.map((_, predicted) => `predicted ${predicted}`)],
      rows: counts.map((row, label) => [label, ...row]),
    };
  }

  override updated(): void {
    this.hidden = !this.reading.value && !this.reading.error;
  }
}
