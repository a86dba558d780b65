// A spec, in Chart.js's terms.
import {
  Chart,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  type ChartDataset,
  type ChartOptions,
  type Plugin,
  type ScaleOptions,
} from "chart.js";
import zoomPlugin from "chartjs-plugin-zoom";
import type { Range } from "../data/steps.js";
import { tickLabel } from "../ui/format.js";
import type { Palette } from "../ui/theme.js";
import {
  clipped,
  type AxisSpec,
  type Frame,
  type ChartSpec,
  type Point,
  type Sheet,
  type Stroke,
} from "./spec.js";

Chart.register(LineController, LineElement, PointElement, LinearScale, zoomPlugin);

export type DrawnChart = Chart<"line", Point[]>;

export interface Zooming {
  limits: Range;
  leastWidth: number;
  onZoom(range: Range): void;
}

const TICK_SIZE = 11;
const LEAST_Y_WIDTH = 52;
const LEAST_DRAG = 5;
/** Chart.js makes objects for each line and point, so more than these are painted without it. */
const MOST_KEPT = { strokes: 64, points: 30_000 };

const specs = new WeakMap<HTMLCanvasElement, { spec: ChartSpec; palette: Palette }>();

export function frameOf({ ctx, chartArea, scales }: DrawnChart): Frame {
  return {
    context: ctx,
    ...chartArea,
    x: (place) => scales.x?.getPixelForValue(place) ?? NaN,
    y: (place) => scales.y?.getPixelForValue(place) ?? NaN,
  };
}

function isCrowded({ strokes = [] }: ChartSpec): boolean {
  const points = strokes.reduce((sum, { points }) => sum + points.length, 0);
  return strokes.length > MOST_KEPT.strokes || points > MOST_KEPT.points;
}

function paintStroke(frame: Frame, { points, colour, width, dotRadius = 0, dash = [] }: Stroke): void {
  const { context } = frame;
  context.beginPath();
  let isJoined = false;
  for (const point of points) {
    const [x, y] = [frame.x(point.x), frame.y(point.y)];
    if (Number.isNaN(y)) isJoined = false;
    else if (width === 0) {
      context.moveTo(x + dotRadius, y);
      context.arc(x, y, dotRadius, 0, 2 * Math.PI);
    } else if (isJoined) context.lineTo(x, y);
    else {
      context.moveTo(x, y);
      isJoined = true;
    }
  }
  context.fillStyle = context.strokeStyle = colour;
  context.lineWidth = width;
  context.lineJoin = "bevel";
  context.setLineDash(dash);
  if (width === 0) context.fill();
  else context.stroke();
}

const painter: Plugin<"line"> = {
  id: "painter",
  beforeDatasetsDraw(chart) {
    const { spec, palette } = specs.get(chart.canvas) ?? {};
    chart.ctx.save();
    chart.ctx.font = `${TICK_SIZE}px ${palette?.font}`;
    chart.ctx.textBaseline = "middle";
    const frame = frameOf(chart as DrawnChart);
    spec?.paint?.(frame);
    if (spec && isCrowded(spec))
      clipped(frame, () => spec.strokes?.forEach((stroke) => paintStroke(frame, stroke)));
    chart.ctx.restore();
  },
};

function scaleOf(axis: AxisSpec, side: "x" | "y", palette: Palette): ScaleOptions<"linear"> {
  const { range, ticks, size } = axis;
  const font = { family: palette.font, size: TICK_SIZE };
  return {
    min: range[0],
    max: range[1],
    reverse: axis.isReversed,
    border: { display: false },
    grid: { display: axis.hasGrid ?? true, color: palette.grid, drawTicks: false },
    title: { display: axis.title !== undefined, text: axis.title, color: palette.muted, font, padding: 0 },
    ticks: {
      color: palette.muted,
      font,
      padding: 5,
      maxRotation: 0,
      autoSkipPadding: side === "x" ? 28 : 6,
      maxTicksLimit: ticks ? undefined : side === "x" ? 11 : 7,
      includeBounds: false,
      precision: axis.isWhole ? 0 : undefined,
      callback: (value, _index, all) =>
        ticks?.find((tick) => tick.value === value)?.label ??
        (axis.isWhole
          ? String(value)
          : tickLabel(Number(value), Math.max(...all.map((tick) => Math.abs(tick.value))))),
    },
    afterBuildTicks(scale) {
      if (ticks) scale.ticks = ticks.map(({ value }) => ({ value }));
    },
    afterFit(scale) {
      if (side === "y") scale.width = size ?? Math.max(scale.width, LEAST_Y_WIDTH);
      else if (size !== undefined) scale.height = size;
    },
  };
}

function datasetOf({
  label,
  points,
  colour,
  width,
  dotRadius = 0,
  dash,
}: Stroke): ChartDataset<"line", Point[]> {
  return {
    label,
    data: points,
    showLine: width > 0,
    borderWidth: width,
    borderColor: colour,
    borderDash: dash && [...dash],
    borderJoinStyle: "round",
    backgroundColor: colour,
    pointRadius: dotRadius,
    pointBorderWidth: 0,
    clip: 3,
  };
}

function zoomOptions(zooming: Zooming, palette: Palette): NonNullable<ChartOptions["plugins"]>["zoom"] {
  const report = ({ chart }: { chart: Chart }): void =>
    zooming.onZoom([chart.scales.x?.min ?? NaN, chart.scales.x?.max ?? NaN]);
  return {
    limits: { x: { min: zooming.limits[0], max: zooming.limits[1], minRange: zooming.leastWidth } },
    pan: { enabled: true, mode: "x", modifierKey: "shift", onPanComplete: report },
    zoom: {
      mode: "x",
      drag: {
        enabled: true,
        threshold: LEAST_DRAG,
        drawTime: "afterDraw",
        backgroundColor: "#8496ab44",
        borderColor: palette.accent,
        borderWidth: 1,
      },
      // A plain wheel scrolls the page.
      wheel: { enabled: true, modifierKey: "ctrl" },
      pinch: { enabled: true },
      onZoomComplete: report,
    },
  };
}

/** Draws on `chart`, or on a new one. */
export function draw(
  canvas: HTMLCanvasElement,
  chart: DrawnChart | undefined,
  spec: ChartSpec,
  { width, height, palette }: Sheet,
  zooming?: Zooming,
): DrawnChart {
  const options: ChartOptions<"line"> = {
    animation: false,
    responsive: false,
    maintainAspectRatio: false,
    parsing: false,
    events: [],
    layout: { autoPadding: false, padding: { top: spec.headroom ?? 6, right: 12 } },
    scales: {
      x: { type: "linear", ...scaleOf(spec.x, "x", palette) },
      y: { type: "linear", ...scaleOf(spec.y, "y", palette) },
    },
    plugins: { zoom: zooming ? zoomOptions(zooming, palette) : false } as ChartOptions["plugins"],
  };
  // Chart.js draws the first dataset on top.
  const data = { datasets: (isCrowded(spec) ? [] : (spec.strokes ?? [])).map(datasetOf).reverse() };
  specs.set(canvas, { spec, palette });
  if (!chart) {
    Object.assign(canvas, { width, height });
    return new Chart(canvas, { type: "line", data, options, plugins: [painter] });
  }
  Object.assign(chart, { options, data });
  chart.resize(width, height);
  chart.update();
  return chart;
}
