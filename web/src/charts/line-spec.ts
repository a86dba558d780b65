// The strokes and bands of a plot, within the zoom.
import { counted } from "../../../wasm/src/text.js";
import { clamp } from "../data/sorted.js";
import type { Range } from "../data/steps.js";
import { paintOf } from "../ui/theme.js";
import { headroomFor, paintLanes, type Lane } from "./fault-marks.js";
import { withColumns, type Line } from "./lines.js";
import { clipped, type Frame, type ChartSpec, type Point, type Sheet, type Stroke } from "./spec.js";
import { envelope, lonePoints, rowsWithin, thinned, type Slat } from "./thinning.js";
import { axisOf, type ValueScale } from "./value-scale.js";

const PIXELS_PER_STRETCH = 3;
/** For all lines together, of which each has at least the second number. */
const [MOST_STRETCHES, LEAST_STRETCHES] = [40_000, 8];
const MOST_POINTS_WITH_DOTS = 60;
/** Among more, dots and unsmoothed lines only add to the tangle. */
const MOST_LINES_IN_DETAIL = 12;
const BAND_OPACITY = 0.14;
/** In heights of the plot. A canvas misdraws a line to a point that is very far off. */
const MOST_OVERSHOOT = 50;

export interface Drawing {
  range: Range;
  scale: ValueScale;
  stretches: number;
  sheet: Sheet;
  isDetailed: boolean;
}

export function cropped<Kind extends Line>(line: Kind, range: Range): Kind {
  const rows = rowsWithin(line.x, range);
  return rows[1] - rows[0] === line.x.length ? line : withColumns(line, (column) => column.subarray(...rows));
}

/** A point beyond the zoom is drawn, but a spike there must not flatten what is within. */
export function valuesInSight({ x, y, bands }: Line, [from, to]: Range): Float64Array[] {
  const [start, end] = [(x[0] ?? NaN) < from ? 1 : 0, (x.at(-1) ?? NaN) > to ? x.length - 1 : x.length];
  const inSight = (column: Float64Array): Float64Array =>
    end > start ? column.subarray(start, end) : column;
  const [widest] = bands;
  if (!widest) return [inSight(y)];
  // A mean near zero must not decide the kind of scale, so it counts only where the band is missing.
  const [low, high] = [inSight(widest.low), inSight(widest.high)];
  return [low, high, inSight(y).filter((_, row) => Number.isNaN((low[row] ?? NaN) + (high[row] ?? NaN)))];
}

export function placeNear(scale: ValueScale, value: number): number {
  const { 0: low, 1: high } = scale.range;
  const reach = MOST_OVERSHOOT * (high - low || Math.abs(high) || 1);
  return clamp(scale.place(value), low - reach, high + reach);
}

export function pointsOf(x: Float64Array, y: Float64Array, { range, scale, stretches }: Drawing): Point[] {
  const places = new Float64Array(y.length);
  for (let row = 0; row < y.length; row++) places[row] = placeNear(scale, y[row] ?? NaN);
  return thinned(x, places, range, stretches);
}

/** A mean is faint where it is not of all that it was given. */
function strokesOf(line: Line, drawing: Drawing): Stroke[] {
  const { label, x, dash, behind } = line;
  const { isDetailed, stretches, sheet } = drawing;
  const colour = paintOf(line.colour, sheet.palette);
  const faint = (share: number): string => `color-mix(in srgb, ${colour} ${share}%, transparent)`;
  const y = line.smooth ?? line.y;
  const points = pointsOf(x, y, drawing);
  const isPartial = behind?.counts.some((count) => count < behind.most);
  const whole = isPartial
    ? pointsOf(
        x,
        y.map((value, row) => (behind?.counts[row] === behind?.most ? value : NaN)),
        drawing,
      )
    : points;
  const dots =
    isDetailed && x.length <= MOST_POINTS_WITH_DOTS
      ? points.filter(({ y }) => !Number.isNaN(y))
      : lonePoints(points);
  const width = points.length > stretches ? (isDetailed ? 1.1 : 1) : 1.6;
  return [
    ...(line.smooth && isDetailed
      ? [{ label: `${label}, unsmoothed`, points: pointsOf(x, line.y, drawing), colour: faint(28), width: 1 }]
      : []),
    { label, points, colour: isPartial ? faint(50) : colour, width, dash },
    ...(isPartial ? [{ label: `${label}, of all`, points: whole, colour, width, dash }] : []),
    { label: `${label}, dots`, points: dots, colour, width: 0, dotRadius: x.length > 1 ? 2.3 : 3 },
  ];
}

function paintBand(frame: Frame, runs: readonly Slat[][], scale: ValueScale): void {
  const { context } = frame;
  // An edge that a log axis cannot show runs off the bottom.
  const y = (value: number): number => frame.y(placeNear(scale, value)) || frame.bottom;
  for (const run of runs) {
    const spread = run.length === 1 ? 2 : 0;
    context.beginPath();
    for (const { from, to, high } of run) {
      context.lineTo(frame.x(from) - spread, y(high));
      context.lineTo(frame.x(to) + spread, y(high));
    }
    for (const { from, to, low } of run.toReversed()) {
      context.lineTo(frame.x(to) + spread, y(low));
      context.lineTo(frame.x(from) - spread, y(low));
    }
    context.fill();
  }
}

function noteOn(scale: ValueScale, lines: readonly Line[]): string | undefined {
  if (scale.kind !== "log") return scale.note;
  const zeros = lines.reduce((sum, { y }) => sum + y.filter((value) => value === 0).length, 0);
  return zeros > 0 ? `The log scale leaves out ${counted(zeros, "point")} at 0.` : "Log scale.";
}

export function drawingOf(lineCount: number, range: Range, scale: ValueScale, sheet: Sheet): Drawing {
  const share = Math.max(LEAST_STRETCHES, MOST_STRETCHES / lineCount);
  const stretches = Math.ceil(Math.min(sheet.width / PIXELS_PER_STRETCH, share));
  return { range, scale, stretches, sheet, isDetailed: lineCount <= MOST_LINES_IN_DETAIL };
}

/** The lines have been cropped. */
export function lineSpec(
  lines: readonly Line[],
  lanes: readonly Lane[],
  drawing: Drawing,
): Omit<ChartSpec, "x"> {
  const { range, scale, stretches, sheet } = drawing;
  const bands = lines.flatMap(({ x, bands, colour }) =>
    bands.map(({ low, high }) => ({
      colour: paintOf(colour, sheet.palette),
      runs: envelope(x, low, high, range, stretches),
    })),
  );
  const note = noteOn(scale, lines);
  return {
    y: axisOf(scale),
    strokes: lines.flatMap((line) => strokesOf(line, drawing)).filter(({ points }) => points.length > 0),
    headroom: headroomFor(lanes),
    notes: note ? [note] : [],
    paint(frame) {
      paintLanes(frame, lanes, sheet.palette);
      clipped(frame, () => {
        frame.context.globalAlpha = BAND_OPACITY;
        for (const { colour, runs } of bands) {
          frame.context.fillStyle = colour;
          paintBand(frame, runs, scale);
        }
      });
    },
  };
}
