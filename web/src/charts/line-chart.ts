// Lines along the steps, with their figures at the cursor.
import { property } from "lit/decorators.js";
import { counted } from "../../../wasm/src/text.js";
import { NON_FINITE } from "../data/measures.js";
import { clamp, countBelow, countUpTo, nearestIndex } from "../data/sorted.js";
import type { Cell, Table } from "../ui/download.js";
import { fileStem } from "../ui/file-name.js";
import { faultsIn, figure } from "../ui/format.js";
import { Memo } from "../state/memo.js";
import { element } from "../ui/part.js";
import type { Question } from "../ui/reading.js";
import { laneLegend, lanesOf, type Lane } from "./fault-marks.js";
import { cropped, drawingOf, lineSpec, valuesInSight, type Drawing } from "./line-spec.js";
import { modeStepAt, stepLabelAt, timeAt, type Line, type Plot } from "./lines.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "./spec.js";
import { StepChart } from "./step-chart.js";
import { smoothed } from "./thinning.js";
import { scaleFor, type ValueScale } from "./value-scale.js";

const DIGITS = 5;

export function readout({ y, flags, bands, smooth, behind }: Line, row: number): string {
  const value = y[row] ?? NaN;
  const faults = faultsIn(flags[row] ?? 0);
  if (!Number.isFinite(value)) return faults || "–";
  const widest = bands[0];
  const count = behind?.counts[row];
  const asides = [
    smooth && `smoothed ${figure(smooth[row], DIGITS)}`,
    widest && count !== 1 && `${figure(widest.low[row], 3)} to ${figure(widest.high[row], 3)}`,
    count !== behind?.most && `only ${count} of ${behind?.most}`,
    (flags[row] ?? 0) & NON_FINITE && `with ${faults}`,
  ].filter(Boolean);
  return figure(value, DIGITS) + (asides.length > 0 ? ` (${asides.join("; ")})` : "");
}

function* rowsOf(lines: readonly Line[], hasEdges: boolean, hasCounts: boolean): Generator<Cell[]> {
  for (const line of lines) {
    const { label, mode, step, y, flags, bands, behind } = line;
    for (const [row, global] of step.entries()) {
      const edges = bands.flatMap(({ low, high }) => [low[row], high[row]]);
      const holds = faultsIn(flags[row] ?? 0)
        .replace("+inf", "inf")
        .replace("−inf", "minus inf");
      const cells = [label, global, mode, modeStepAt(line, row), timeAt(line, row), y[row], holds, ...edges];
      if (hasCounts && hasEdges && edges.length === 0) cells.push(undefined, undefined);
      yield hasCounts ? [...cells, behind?.counts[row]] : cells;
    }
  }
}

export function tableOfLines({ lines, quantity }: Plot): Table {
  const edges = lines.find(({ bands }) => bands.length > 0)?.bands.flatMap(({ labels }) => labels) ?? [];
  const counts = lines.some(({ behind }) => behind) ? ["averaged"] : [];
  return {
    columns: [
      "line",
      "global step",
      "mode",
      "mode step",
      "wall time",
      quantity,
      "holds",
      ...edges,
      ...counts,
    ],
    rows: rowsOf(lines, edges.length > 0, counts.length > 0),
  };
}

/** The row of a line that holds a lane's first mark, or -1. */
export function firstMarkIn({ x, flags }: Line, { fault, x: [first = NaN] }: Lane): number {
  let row = countBelow(x, first);
  while (x[row] === first && !((flags[row] ?? 0) & fault.flag)) row++;
  return x[row] === first ? row : -1;
}

@element("trs-line-chart")
export class LineChart<Data extends Plot = Plot> extends StepChart<Data> {
  @property({ attribute: false }) plotOf?: Question<Data>;

  /** Of what is on the canvas. */
  protected drawing?: Drawing;
  readonly #lines = new Memo<Data["lines"]>();
  readonly #lanes = new Memo<Lane[]>();

  protected override question(): Question<Data> | undefined {
    return this.plotOf;
  }

  protected override looks(): readonly unknown[] {
    return [...super.looks(), this.scope.view.scale, this.scope.view.smooth];
  }

  protected override placesIn({ lines }: Data): Float64Array[] {
    return lines.map(({ x }) => x);
  }

  protected override headingOf(plot: Data | undefined): string {
    return plot?.heading ?? this.heading;
  }

  protected override emptiness({ lines, emptiness }: Data): string | undefined {
    return lines.length === 0 ? emptiness : undefined;
  }

  /** The lines have been cropped to the zoom. */
  protected scaleOf(_plot: Data, lines: readonly Line[]): ValueScale {
    const { range } = this;
    return scaleFor(
      lines.flatMap((line) => valuesInSight(line, range)),
      this.scope.view.scale,
    );
  }

  protected override specOf(plot: Data, sheet: Sheet): ChartSpec {
    const { range } = this;
    const lines = this.linesOf(plot).map((line) => cropped(line, range));
    this.drawing = drawingOf(lines.length, range, this.scaleOf(plot, lines), sheet);
    const spec = lineSpec(lines, this.#lanesOf(plot), this.drawing);
    return {
      ...spec,
      x: plot.lines.some(({ isSpread }) => isSpread) ? this.spreadXSpec : this.xSpec,
      notes: [...(spec.notes ?? []), ...(plot.notes ?? [])],
    };
  }

  /** A plot that names no worker is of several workers or runs. */
  protected override stemOf({ worker, subject }: Data, title: string): string {
    return worker === undefined ? title : fileStem(this.scope, subject ?? title, { worker });
  }

  protected override tableOf(plot: Data): Table | Promise<Table> {
    return tableOfLines(plot);
  }

  protected override legendOf(plot: Data): LegendItem[] {
    return [...this.readoutsOf(this.linesOf(plot)), ...this.faultsOf(plot)];
  }

  /** One for each line. It names its step, unless that is the first line's. */
  protected readoutsOf(lines: readonly Line[]): LegendItem[] {
    const [first] = lines;
    const firstAt = first?.step[this.rowOf(first)];
    return lines.map((line): LegendItem => {
      const { label, colour, dash, mode } = line;
      const row = this.rowOf(line);
      if (row < 0)
        return {
          label: `${label === "GLOBAL" ? "value" : label}:`,
          colour,
          dash,
          value: "no point in sight",
        };
      const isElsewhere = line === first || line.step[row] !== firstAt;
      const placed = label === mode ? stepLabelAt(line, row) : `${label}, step ${modeStepAt(line, row)}`;
      return { label: `${isElsewhere ? placed : label}:`, colour, dash, value: readout(line, row) };
    });
  }

  protected faultsOf(plot: Data): LegendItem[] {
    return laneLegend(this.#lanesOf(plot), plot.isMerged ? undefined : (lane) => this.whereOf(plot, lane));
  }

  protected whereOf({ lines }: Data, lane: Lane): string {
    const firsts = lines.flatMap((line) => {
      const step = line.step[firstMarkIn(line, lane)];
      return step === undefined ? [] : [{ steps: line.steps, step }];
    });
    const [first] = firsts.sort((a, b) => a.step - b.step);
    const scope = this.isZoomed ? " in sight" : "";
    return `at ${counted(lane.x.length, "step")}${scope}, first at ${first?.steps?.label(first.step)}`;
  }

  protected override onPick({ lines }: Data, place: Point): void {
    const distance = ({ x }: Line): number => Math.abs((x[nearestIndex(x, place.x)] ?? Infinity) - place.x);
    const own = lines.filter(({ steps }) => steps === this.scope.snapshot.steps);
    const [line] = own.sort((a, b) => distance(a) - distance(b));
    this.change({ step: line ? line.step[nearestIndex(line.x, place.x)] : this.scope.axis.stepAt(place.x) });
  }

  /** Of those in sight: at the cursor, or the chosen step, or else the last. -1 if none is in sight. */
  protected rowOf({ x, step, steps }: Line): number {
    const { cursor, view, snapshot } = this.scope;
    const [from, to] = this.isZoomed ? this.range : [-Infinity, Infinity];
    const [first, last] = [countBelow(x, from), countUpTo(x, to) - 1];
    if (first > last) return -1;
    const place = this.readoutPlace;
    if (place === undefined) return last;
    const exact =
      cursor.place === undefined && steps === snapshot.steps ? step.lastIndexOf(view.step ?? NaN) : -1;
    return clamp(exact >= 0 ? exact : nearestIndex(x, place), first, last);
  }

  protected linesOf(plot: Data): Data["lines"] {
    const { smooth } = this.scope.view;
    return this.#lines.get([plot, smooth], () =>
      plot.lines.map((line) => ({ ...line, smooth: smooth ? smoothed(line.y, smooth) : undefined })),
    );
  }

  #lanesOf(plot: Data): Lane[] {
    const zoom = this.isZoomed ? this.range : undefined;
    return this.#lanes.get([plot, String(zoom)], () => lanesOf(plot.lines, zoom));
  }
}
