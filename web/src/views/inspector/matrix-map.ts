// Two axes of a tensor as a heat map.
import { html, nothing } from "lit";
import { property } from "lit/decorators.js";
import { formatShape, grouped } from "../../../../wasm/src/text.js";
import { CanvasChart } from "../../charts/canvas-chart.js";
import { frameOf, type DrawnChart } from "../../charts/chartjs.js";
import {
  addFault,
  bitmapOf,
  faultLegend,
  paintBitmap,
  paintFaults,
  SEQUENTIAL,
  type FaultyArea,
} from "../../charts/heat.js";
import type { LegendItem, ChartSpec, Point, Tick } from "../../charts/spec.js";
import { clamp } from "../../data/sorted.js";
import type { Table } from "../../ui/download.js";
import { shown } from "../../ui/format.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { colouringOf, flagOf } from "./colouring.js";
import { describeElement, type Matrix } from "./matrix.js";
import { sampleStem } from "./sample.js";
import type { Cell } from "./window.js";

const MOST_TICKS = 8;
const AXES_HEIGHT = 42;

function ticksFor(count: number, origin: number, stride: number): Tick[] {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(count / MOST_TICKS)));
  return Array.from({ length: Math.ceil(count / step) }, (_, at) => ({
    value: at * step,
    label: String(origin + at * step * stride),
  }));
}

function differenceNote({ numbers }: Matrix): string {
  const differing = numbers.filter((number) => number !== 0);
  const largest = differing.reduce((most, number) => (Math.abs(number) > most ? Math.abs(number) : most), 0);
  const count = (part: Float64Array): string => grouped(part.length);
  return differing.length === 0
    ? `All ${count(numbers)} shown are the same.`
    : `${count(differing)} of the ${count(numbers)} shown differ${largest > 0 ? `, by up to ${shown(largest)}` : ""}.`;
}

@element("trs-matrix-map")
export class MatrixMap extends CanvasChart<Matrix> {
  @property({ attribute: false }) matrixOf?: Question<Matrix>;
  @property({ attribute: false }) index: readonly number[] = [];

  #faults = 0;

  protected override question(): Question<Matrix> | undefined {
    return this.matrixOf;
  }

  protected override looks(): readonly unknown[] {
    return [this.scope.view.scale];
  }

  protected override headingOf(matrix: Matrix | undefined): string {
    return matrix?.otherSample ? `Difference from ${matrix.otherSample.label}` : "Heat map";
  }

  protected override heightOf({ window }: Matrix): number {
    return clamp(window.rows * 24, 40, 290) + AXES_HEIGHT;
  }

  protected override specOf(matrix: Matrix): ChartSpec {
    const { window, numbers } = matrix;
    const { rows, columns, origin } = window;
    const colouring = colouringOf(numbers, SEQUENTIAL, this.scope.view.scale);
    const faults: FaultyArea[] = [];
    const bitmap = bitmapOf(columns, rows, (pixels) => {
      for (let row = 0; row < rows; row++) {
        for (let column = 0; column < columns; column++) {
          const value = numbers[window.offsetOf({ row, column })];
          pixels[row * columns + column] = value === undefined ? 0 : colouring.pixel(value);
          const flags = flagOf(value ?? 0);
          if (flags) addFault(faults, { x: [column - 0.5, column + 0.5], y: [row - 0.5, row + 0.5], flags });
        }
      }
    });
    this.#faults = colouring.faults;
    const [x, y] = [
      [-0.5, columns - 0.5],
      [-0.5, rows - 0.5],
    ] as const;
    const part = `This is the part [${window.slice.map((range) => range?.join(":")).join(", ")}].`;
    return {
      x: { range: x, hasGrid: false, title: window.columnTitle, ticks: ticksFor(columns, origin.column, 1) },
      y: {
        range: y,
        hasGrid: false,
        title: window.rowTitle,
        ticks: ticksFor(rows, origin.row, window.rowStride),
        isReversed: true,
      },
      colourBar: colouring.bar,
      notes: [matrix.other && differenceNote(matrix), colouring.note, !window.isWhole && part].filter(
        (note) => typeof note === "string",
      ),
      paint(frame) {
        paintBitmap(frame, bitmap, x, y);
        paintFaults(frame, faults);
      },
    };
  }

  protected override legendOf(): LegendItem[] {
    return faultLegend(this.#faults);
  }

  #cellAt({ window, numbers }: Matrix, { x, y }: Point): Cell | undefined {
    const cell = {
      row: clamp(Math.round(y), 0, window.rows - 1),
      column: clamp(Math.round(x), 0, window.columns - 1),
    };
    return window.offsetOf(cell) < numbers.length ? cell : undefined;
  }

  protected override tipOf(matrix: Matrix, place: Point): unknown {
    const cell = this.#cellAt(matrix, place);
    return (
      cell &&
      html`<b>${formatShape(matrix.window.indexOf(cell))}</b>
        ${describeElement(matrix, matrix.window.offsetOf(cell))}`
    );
  }

  protected override onPick(matrix: Matrix, place: Point): void {
    const cell = this.#cellAt(matrix, place);
    if (cell) this.adjust({ at: matrix.window.indexOf(cell) });
  }

  protected override renderOverlay(chart: DrawnChart): unknown {
    const cell = this.reading.value?.window.cellOf(this.index);
    if (!cell) return nothing;
    const frame = frameOf(chart);
    const [left, top] = [frame.x(cell.column - 0.5), frame.y(cell.row - 0.5)];
    const box = `left: ${left}px; top: ${top}px; width: ${frame.x(cell.column + 0.5) - left}px; height: ${frame.y(cell.row + 0.5) - top}px`;
    return html`<div
      class="rule"
      .style=${`${box}; background: none; box-shadow: 0 0 0 1.5px #fff, 0 0 0 3px #000`}
    ></div>`;
  }

  protected override stemOf({ sample, otherSample, window }: Matrix): string {
    const part =
      window.isWhole && window.slice.length <= 2
        ? ""
        : window.slice.map((range) => range?.join("-")).join(" ");
    return sampleStem(this.scope, sample, `heat map ${part}`, otherSample);
  }

  protected override tableOf({ window, numbers }: Matrix): Table {
    const columns = Array.from({ length: window.columns }, (_, column) => column);
    return {
      columns: [
        `${window.rowTitle} \\ ${window.columnTitle}`,
        ...columns.map((column) => String(window.origin.column + column)),
      ],
      rows: Array.from({ length: window.rows }, (_, row) => [
        window.origin.row + row * window.rowStride,
        ...columns.map((column) => numbers[window.offsetOf({ row, column })]),
      ]),
    };
  }
}
