// The strokes and bands of a plot, within the zoom.
import { counted } from "../../../wasm/src/text.js";
import type { Range } from "../data/steps.js";
import { headroomFor, paintLanes, type Lane } from "./fault-marks.js";
import type { Line } from "./lines.js";
import { clipped, type Frame, type ChartSpec, type Sheet, type Stroke } from "./spec.js";
import { envelope, lonePoints, rowsWithin, thinned, type Slat } from "./thinning.js";
import { axisOf, scaleFor, type ValueScale } from "./value-scale.js";

const PIXELS_PER_STRETCH = 3;
const MOST_POINTS_WITH_DOTS = 60;
const BAND_OPACITY = 0.14;
const DASH = [6, 4];

export interface ShownLine extends Line {
  smooth?: Float64Array;
}

interface Drawing {
  range: Range;
  scale: ValueScale;
  stretches: number;
  sheet: Sheet;
}

function cropped(line: ShownLine, range: Range): ShownLine {
  const rows = rowsWithin(line.x, range);
  const crop = (column: Float64Array): Float64Array => column.subarray(...rows);
  const bands = line.bands.map((band) => ({ ...band, low: crop(band.low), high: crop(band.high) }));
  return { ...line, x: crop(line.x), y: crop(line.y), smooth: line.smooth && crop(line.smooth), bands };
}

/** A point beyond the zoom is drawn, but a spike there must not flatten what is within. */
function valuesInSight({ x, y, bands }: ShownLine, [from, to]: Range): Float64Array[] {
  const [start, end] = [(x[0] ?? NaN) < from ? 1 : 0, (x.at(-1) ?? NaN) > to ? x.length - 1 : x.length];
  const inSight = (column: Float64Array): Float64Array =>
    end > start ? column.subarray(start, end) : column;
  const [widest] = bands;
  if (!widest) return [inSight(y)];
  // A mean near zero must not decide the kind of scale, so it counts only where the band is missing.
  const [low, high] = [inSight(widest.low), inSight(widest.high)];
  return [low, high, inSight(y).filter((_, row) => Number.isNaN((low[row] ?? NaN) + (high[row] ?? NaN)))];
}

function strokesOf(line: ShownLine, { range, scale, stretches, sheet }: Drawing): Stroke[] {
  const { label, x } = line;
  const colour = sheet.palette[line.colour];
  const pointsOf = (y: Float64Array): Stroke["points"] =>
    thinned(
      x,
      y.map((value) => scale.place(value)),
      range,
      stretches,
    );
  const points = pointsOf(line.smooth ?? line.y);
  const dots =
    x.length <= MOST_POINTS_WITH_DOTS ? points.filter(({ y }) => !Number.isNaN(y)) : lonePoints(points);
  const faint = `color-mix(in srgb, ${colour} 28%, transparent)`;
  return [
    ...(line.smooth
      ? [{ label: `${label}, unsmoothed`, points: pointsOf(line.y), colour: faint, width: 1 }]
      : []),
    {
      label,
      points,
      colour,
      width: points.length > stretches ? 1.1 : 1.6,
      dash: line.isDashed ? DASH : undefined,
    },
    { label: `${label}, dots`, points: dots, colour, width: 0, dotRadius: 2.3 },
  ];
}

function paintBand(frame: Frame, runs: readonly Slat[][], scale: ValueScale): void {
  const { context } = frame;
  // An edge that a log axis cannot show runs off the bottom.
  const y = (value: number): number => frame.y(scale.place(value)) || frame.bottom;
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

export function lineSpec(
  all: readonly ShownLine[],
  lanes: readonly Lane[],
  range: Range,
  wish: "linear" | "log" | undefined,
  sheet: Sheet,
): Omit<ChartSpec, "x"> {
  const lines = all.map((line) => cropped(line, range));
  const scale = scaleFor(
    lines.flatMap((line) => valuesInSight(line, range)),
    wish,
  );
  const stretches = Math.ceil(sheet.width / PIXELS_PER_STRETCH);
  const bands = lines.flatMap(({ x, bands, colour }) =>
    bands.map(({ low, high }) => ({
      colour: sheet.palette[colour],
      runs: envelope(x, low, high, range, stretches),
    })),
  );
  const note = noteOn(scale, lines);
  return {
    y: axisOf(scale),
    strokes: lines
      .flatMap((line) => strokesOf(line, { range, scale, stretches, sheet }))
      .filter(({ points }) => points.length > 0),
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
