// The runs' lines on a canvas. Thousands are drawn over several frames, so that nothing waits for them.
import type { RunRow } from "../../../data/sweep/state.js";
import type { Axis } from "./axis.js";

const LINES_A_FRAME = 400;
const REACH_PIXELS = 7;

/** In CSS pixels. The axes stand in the middle of equal shares of the width. */
export interface Area {
  width: number;
  height: number;
  /** Above and below the axes. */
  margin: number;
}

export class Lines {
  readonly #places = new WeakMap<RunRow, number[]>();

  constructor(
    readonly axes: readonly Axis[],
    readonly area: Area,
  ) {}

  xOf(axis: number): number {
    return ((axis + 0.5) * this.area.width) / this.axes.length;
  }

  yOf(place: number): number {
    const { height, margin } = this.area;
    return margin + place * (height - 2 * margin);
  }

  placeAt(y: number): number {
    const { height, margin } = this.area;
    return (y - margin) / (height - 2 * margin);
  }

  /** Where it crosses each axis. */
  heightsOf(row: RunRow): number[] {
    const heights = this.#places.get(row) ?? this.axes.map((axis) => this.yOf(axis.placeOf(row)));
    this.#places.set(row, heights);
    return heights;
  }

  nearest(rows: readonly RunRow[], x: number, y: number): RunRow | undefined {
    const spacing = this.area.width / this.axes.length;
    const along = x / spacing - 0.5;
    if (along < 0 || along > this.axes.length - 1) return undefined;
    const left = Math.floor(along);
    let [found, least] = [undefined as RunRow | undefined, REACH_PIXELS];
    for (const row of rows) {
      const heights = this.heightsOf(row);
      const from = heights[left] ?? 0;
      const rise = (heights[left + 1] ?? from) - from;
      const distance = (Math.abs(from + (along - left) * rise - y) * spacing) / Math.hypot(spacing, rise);
      if (distance < least) [found, least] = [row, distance];
    }
    return found;
  }

  /** Clears the canvas first, and stops once `signal` is aborted. */
  async paint(
    canvas: HTMLCanvasElement,
    rows: readonly RunRow[],
    colourOf: (row: RunRow) => string,
    signal: AbortSignal,
  ): Promise<void> {
    const { width, height } = this.area;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = canvas.getContext("2d");
    if (!context) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    // A hairline is drawn many times faster than any wider one.
    context.lineWidth = rows.length > LINES_A_FRAME ? 1 / devicePixelRatio : 1.4;
    context.globalAlpha = Math.max(0.12, Math.min(0.8, 6 / Math.sqrt(rows.length)));
    for (const [at, row] of rows.entries()) {
      if (at > 0 && at % LINES_A_FRAME === 0) await new Promise(requestAnimationFrame);
      if (signal.aborted) return;
      context.strokeStyle = colourOf(row);
      context.beginPath();
      this.heightsOf(row).forEach((y, axis) => context.lineTo(this.xOf(axis), y));
      context.stroke();
    }
  }
}
