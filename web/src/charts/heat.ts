// Cells as colours. Both ramps read in order of lightness, and so for colour-blind readers too.
import { interpolateGreys, interpolateRdBu, interpolateViridis } from "d3-scale-chromatic";
import { RowFlag } from "../../../wasm/src/types.js";
import { clamp } from "../data/sorted.js";
import type { Range } from "../data/steps.js";
import { FAULT_COLOURS } from "../ui/theme.js";
import { clipped, type ColourBar, type Frame, type LegendItem } from "./spec.js";

const LEVELS = 256;
const BAR_STOPS = 9;

/** As an ImageData's four bytes are on a little-endian machine. 0 is transparent. */
export type Pixel = number;

export function pixelOf(red: number, green: number, blue: number): Pixel {
  return ((255 << 24) | (blue << 16) | (green << 8) | red) >>> 0;
}

function parsed(colour: string): Pixel {
  const channels = colour.startsWith("#")
    ? colour.match(/\w\w/g)?.map((hex) => parseInt(hex, 16))
    : colour.match(/\d+/g)?.map(Number);
  const [red = 0, green = 0, blue = 0] = channels ?? [];
  return pixelOf(red, green, blue);
}

export class Ramp {
  /** Made at first use, so as not to hold up the page's start. */
  #pixels?: Uint32Array;

  constructor(private readonly colour: (share: number) => string) {}

  /** From 0 to 1. NaN is transparent. */
  at(share: number): Pixel {
    this.#pixels ??= new Uint32Array(LEVELS).map((_, level) => parsed(this.colour(level / (LEVELS - 1))));
    return this.#pixels[Math.round(clamp(share, 0, 1) * (LEVELS - 1))] ?? 0;
  }

  bar(low: string, high: string): ColourBar {
    return {
      low,
      high,
      colours: Array.from({ length: BAR_STOPS }, (_, at) => this.colour(at / (BAR_STOPS - 1))),
    };
  }
}

export const SEQUENTIAL = new Ramp(interpolateViridis);
/** Its ends are left out, so that the darkest is not taken for a fault. */
export const DIVERGING = new Ramp((share) => interpolateRdBu(0.94 - 0.88 * share));
export const GREYS = new Ramp((share) => interpolateGreys(1 - share));

export function shareOf(value: number, { 0: low, 1: high }: Range): number {
  return high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : Number.isNaN(value) ? NaN : 0.5;
}

export function bitmapOf(
  width: number,
  height: number,
  fill: (pixels: Uint32Array) => void,
): HTMLCanvasElement {
  const canvas = Object.assign(document.createElement("canvas"), {
    width: Math.max(1, width),
    height: Math.max(1, height),
  });
  const image = new ImageData(canvas.width, canvas.height);
  fill(new Uint32Array(image.data.buffer));
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/** The ranges are in the axes' units. The bitmap's first row lies at the start of `y`. */
export function paintBitmap(frame: Frame, bitmap: HTMLCanvasElement, x: Range, y: Range): void {
  const [left, top] = [frame.x(x[0]), frame.y(y[0])];
  clipped(frame, () => {
    frame.context.imageSmoothingEnabled = false;
    frame.context.drawImage(bitmap, left, top, frame.x(x[1]) - left, frame.y(y[1]) - top);
  });
}

/** Neither is in any ramp, and their stripes lean apart, so that they do not rest on colour alone. */
const HATCHES = {
  nan: { colour: FAULT_COLOURS.nan, lean: 1 },
  inf: { colour: FAULT_COLOURS.inf, lean: -1 },
};
const HATCH_SIZE = 7;

export function faultPixel(isNan: boolean): Pixel {
  return parsed(HATCHES[isNan ? "nan" : "inf"].colour);
}

function hatch(context: CanvasRenderingContext2D, kind: keyof typeof HATCHES): CanvasPattern | string {
  const { colour, lean } = HATCHES[kind];
  const tile = bitmapOf(HATCH_SIZE, HATCH_SIZE, (pixels) => {
    pixels.fill(parsed(colour));
    for (let row = 0; row < HATCH_SIZE; row++)
      pixels[row * HATCH_SIZE + (lean > 0 ? HATCH_SIZE - 1 - row : row)] = pixelOf(255, 215, 225);
  });
  return context.createPattern(tile, "repeat") ?? colour;
}

export interface FaultyArea {
  x: Range;
  y: Range;
  flags: number;
}

/** One that carries on from the last is joined to it. */
export function addFault(areas: FaultyArea[], area: FaultyArea): void {
  const last = areas.at(-1);
  if (last?.flags === area.flags && last.y[0] === area.y[0] && last.x[1] === area.x[0])
    last.x = [last.x[0], area.x[1]];
  else areas.push(area);
}

/** Each is at least three pixels wide and two high, so that none is lost. */
export function paintFaults(frame: Frame, areas: readonly FaultyArea[]): void {
  clipped(frame, () => {
    for (const kind of ["inf", "nan"] as const) {
      frame.context.fillStyle = hatch(frame.context, kind);
      for (const { x, y, flags } of areas) {
        if (Boolean(flags & (RowFlag.nan | RowFlag.nanOrInf)) !== (kind === "nan")) continue;
        const [right, top] = [Math.round(frame.x(x[1])), Math.round(frame.y(y[0]))];
        const width = Math.max(3, right - Math.round(frame.x(x[0])));
        const left = clamp(Math.round(frame.x(x[0])), right - width, frame.right - 3);
        frame.context.fillRect(left, top, width, Math.max(2, Math.round(frame.y(y[1])) - top));
      }
    }
  });
}

export function faultLegend(flags: number): LegendItem[] {
  return [
    ...(flags & RowFlag.nan ? [{ label: "NaN", colour: "nan", sign: "▨" } as const] : []),
    ...(flags & RowFlag.nanOrInf ? [{ label: "NaN or infinity", colour: "nan", sign: "▨" } as const] : []),
    ...(flags & (RowFlag.positiveInf | RowFlag.negativeInf)
      ? [{ label: "infinity", colour: "inf", sign: "▧" } as const]
      : []),
  ];
}

/** Where neighbouring cells meet, from the first and last place of each. There is one more than there are cells. */
export function edgesOf(first: ArrayLike<number>, last: ArrayLike<number>): Float64Array {
  const count = first.length;
  const edges = new Float64Array(count + 1).map((_, at) => ((last[at - 1] ?? NaN) + (first[at] ?? NaN)) / 2);
  const [start = 0, end = 0] = [first[0], last[count - 1]];
  edges[0] = start - (count > 1 ? (edges[1] ?? 0) - (last[0] ?? 0) : 0.5);
  edges[count] = end + (count > 1 ? (first[count - 1] ?? 0) - (edges[count - 1] ?? 0) : 0.5);
  return edges;
}

/** For each of `width` pixels across a range, the cell that it lies in, or -1. */
export function cellsAcross(edges: Float64Array, [from, to]: Range, width: number): Int32Array {
  let cell = -1;
  return new Int32Array(width).map((_, pixel) => {
    const place = from + ((pixel + 0.5) * (to - from)) / width;
    while ((edges[cell + 1] ?? Infinity) <= place) cell++;
    return cell < edges.length - 1 ? cell : -1;
  });
}
