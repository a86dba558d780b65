// Lines along the steps, with their figures at the cursor.
import { property } from "lit/decorators.js";
import type { Mode } from "../../../wasm/src/types.js";
import { NON_FINITE } from "../data/measures.js";
import { indexOf, nearestIndex } from "../data/sorted.js";
import type { Cell, Table } from "../ui/download.js";
import { faultsIn, figure } from "../ui/format.js";
import { Memo } from "../state/memo.js";
import { element } from "../ui/part.js";
import type { Question } from "../ui/reading.js";
import { laneLegend, lanesOf, type Lane } from "./fault-marks.js";
import { lineSpec, type ShownLine } from "./line-spec.js";
import type { Line, Plot } from "./lines.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "./spec.js";
import { StepChart } from "./step-chart.js";
import { smoothed } from "./thinning.js";

const DIGITS = 5;

function readout({ y, flags, bands, smooth }: ShownLine, row: number): string {
  const value = y[row] ?? NaN;
  const faults = faultsIn(flags[row] ?? 0);
  if (!Number.isFinite(value)) return faults || "–";
  const widest = bands[0];
  const asides = [
    smooth && `smoothed ${figure(smooth[row], DIGITS)}`,
    widest && `${figure(widest.low[row], 3)} to ${figure(widest.high[row], 3)}`,
    (flags[row] ?? 0) & NON_FINITE && `with ${faults}`,
  ].filter(Boolean);
  return figure(value, DIGITS) + (asides.length > 0 ? ` (${asides.join("; ")})` : "");
}

function placed(label: string, mode: Mode, modeStep: number): string {
  if (label !== mode) return `${label}, step ${modeStep}`;
  return mode === "GLOBAL" ? `step ${modeStep}` : `${mode} step ${modeStep}`;
}

function* rowsOf({ lines }: Plot): Generator<Cell[]> {
  for (const { label, mode, steps, step, y, flags, bands, wallTime } of lines) {
    for (const [row, global] of step.entries()) {
      const at = indexOf(steps.all, global);
      const time = wallTime?.[row] ?? steps.timeline.wallTime[at];
      const edges = bands.flatMap(({ low, high }) => [low[row], high[row]]);
      const holds = faultsIn(flags[row] ?? 0)
        .replace("+inf", "inf")
        .replace("−inf", "minus inf");
      yield [
        label,
        global,
        mode,
        steps.timeline.modeStep[at],
        Number.isNaN(time) ? undefined : time,
        y[row],
        holds,
        ...edges,
      ];
    }
  }
}

@element("trs-line-chart")
export class LineChart extends StepChart<Plot> {
  @property({ attribute: false }) plotOf?: Question<Plot>;

  readonly #lines = new Memo<ShownLine[]>();
  readonly #lanes = new Memo<Lane[]>();

  protected override question(): Question<Plot> | undefined {
    return this.plotOf;
  }

  protected override looks(): readonly unknown[] {
    return [...super.looks(), this.scope.view.scale, this.scope.view.smooth];
  }

  protected override placesIn({ lines }: Plot): Float64Array[] {
    return lines.map(({ x }) => x);
  }

  protected override headingOf(plot: Plot | undefined): string {
    return plot?.heading ?? this.heading;
  }

  protected override emptiness({ lines, emptiness }: Plot): string | undefined {
    return lines.length === 0 ? emptiness : undefined;
  }

  protected override specOf(plot: Plot, sheet: Sheet): ChartSpec {
    const spec = lineSpec(this.#linesOf(plot), this.#lanesOf(plot), this.range, this.scope.view.scale, sheet);
    return {
      ...spec,
      x: plot.lines.some(({ isSpread }) => isSpread) ? this.spreadXSpec : this.xSpec,
      notes: [...(spec.notes ?? []), ...(plot.notes ?? [])],
    };
  }

  protected override tableOf(plot: Plot): Table {
    const edges =
      plot.lines.find(({ bands }) => bands.length > 0)?.bands.flatMap(({ labels }) => labels) ?? [];
    return {
      columns: ["line", "global step", "mode", "mode step", "wall time", plot.quantity, "holds", ...edges],
      rows: rowsOf(plot),
    };
  }

  protected override legendOf(plot: Plot): LegendItem[] {
    const lines = this.#linesOf(plot);
    const [first] = lines;
    const firstAt = first?.step[this.#rowOf(first)];
    const items = lines.map((line): LegendItem => {
      const row = this.#rowOf(line);
      const step = line.step[row] ?? NaN;
      const { modeStep = step } = line.steps.inMode(step) ?? {};
      const isElsewhere = line === first || step !== firstAt;
      return {
        label: `${isElsewhere ? placed(line.label, line.mode, modeStep) : line.label}:`,
        colour: line.colour,
        sign: line.isDashed ? "╍" : undefined,
        value: readout(line, row),
      };
    });
    return [
      ...items,
      ...laneLegend(this.#lanesOf(plot), plot.isMerged ? undefined : (lane) => firstMarked(lines, lane)),
    ];
  }

  protected override onPick({ lines }: Plot, place: Point): void {
    const distance = ({ x }: Line): number => Math.abs((x[nearestIndex(x, place.x)] ?? Infinity) - place.x);
    const own = lines.filter(({ steps }) => steps === this.scope.snapshot.steps);
    const [line] = own.sort((a, b) => distance(a) - distance(b));
    this.change({ step: line ? line.step[nearestIndex(line.x, place.x)] : this.scope.axis.stepAt(place.x) });
  }

  /** At the cursor, or the chosen step, or else the end. */
  #rowOf({ x, step, steps }: Line): number {
    const { cursor, view, snapshot } = this.scope;
    const exact =
      cursor.place === undefined && steps === snapshot.steps ? step.lastIndexOf(view.step ?? NaN) : -1;
    const place = this.readoutPlace;
    return exact >= 0 ? exact : place === undefined ? x.length - 1 : nearestIndex(x, place);
  }

  #linesOf(plot: Plot): ShownLine[] {
    const { smooth } = this.scope.view;
    return this.#lines.get([plot, smooth], () =>
      plot.lines.map((line) => ({ ...line, smooth: smooth ? smoothed(line.y, smooth) : undefined })),
    );
  }

  #lanesOf(plot: Plot): Lane[] {
    return this.#lanes.get([plot], () => lanesOf(plot.lines));
  }
}

function firstMarked(lines: readonly Line[], { fault, x }: Lane): string {
  const firsts = lines.flatMap((line) => {
    let row = nearestIndex(line.x, x[0] ?? 0);
    while (line.x[row] === x[0] && !((line.flags[row] ?? 0) & fault.flag)) row++;
    return line.x[row] === x[0] ? [{ steps: line.steps, step: line.step[row] ?? NaN }] : [];
  });
  const [first] = firsts.sort((a, b) => a.step - b.step);
  return first?.steps.label(first.step) ?? "";
}
