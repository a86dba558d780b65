// What a chart is to draw, apart from how Chart.js is told so.
import type { Range } from "../data/steps.js";
import { shortened } from "../ui/names.js";
import type { Ink, Palette } from "../ui/theme.js";

export interface Point {
  x: number;
  /** NaN breaks the line. */
  y: number;
}

export interface Tick {
  value: number;
  label: string;
}

export interface AxisSpec {
  range: Range;
  /** Round numbers by default. */
  ticks?: readonly Tick[];
  isWhole?: boolean;
  title?: string;
  hasGrid?: boolean;
  /** Runs downwards. */
  isReversed?: boolean;
  /** In pixels: the width of a y axis, or the height of an x axis. */
  size?: number;
}

export interface Stroke {
  label: string;
  points: Point[];
  colour: string;
  /** With 0 there are only dots. */
  width: number;
  dotRadius?: number;
  dash?: readonly number[];
}

/** The plot area, and the pixel of a place along each axis. */
export interface Frame {
  context: CanvasRenderingContext2D;
  left: number;
  right: number;
  top: number;
  bottom: number;
  x(place: number): number;
  y(place: number): number;
}

export interface ChartSpec {
  x: AxisSpec;
  y: AxisSpec;
  strokes?: Stroke[];
  /** Pixels left free above the plot area. */
  headroom?: number;
  /** Under the strokes. */
  paint?(frame: Frame): void;
  /** What a reader must know so as not to be misled. */
  notes?: string[];
  colourBar?: ColourBar;
}

export interface ColourBar {
  colours: readonly string[];
  low: string;
  high: string;
}

export interface Sheet {
  /** Of the whole canvas. */
  width: number;
  height: number;
  palette: Palette;
}

export interface LegendItem {
  label: string;
  colour?: Ink;
  /** Either takes the place of the colour's swatch. */
  sign?: string;
  dash?: readonly number[];
  value?: string;
  /** Called as the pointer comes and goes. */
  onPoint?(isOver: boolean): void;
  isLit?: boolean;
}

export function clipped(frame: Frame, paint: () => void): void {
  const { context, left, right, top, bottom } = frame;
  context.save();
  context.beginPath();
  context.rect(left, top, right - left, bottom - top);
  context.clip();
  paint();
  context.restore();
}

/** Ends at the plot's left edge, and loses some of its words if it is too long. */
export function paintRowLabel({ context, left }: Frame, text: string, y: number): void {
  const gap = 7;
  const label = shortened(text, (each) => context.measureText(each).width <= left - gap);
  context.textAlign = "right";
  context.fillText(label, left - gap, y);
}
