// A plot, in Chart.js's terms.
import type { ChartConfiguration, ChartDataset, ChartOptions, PointStyle, TooltipItem } from "chart.js";
import { formatNumber } from "../../wasm/src/text.js";
import type { MarkLabel, Plot, PlotLine, PlotPoint } from "./plot.js";

type Dataset = ChartDataset<"line", PlotPoint[]>;
type Colours = (variable: string) => string;

export type SeriesChartConfig = ChartConfiguration<"line", PlotPoint[]>;

const MOST_POINTS_WITH_DOTS = 80;
const BAND_OPACITY = "24";
const LANE_WEIGHT = 0.06;

const MARK_SHAPES: Record<MarkLabel, { pointStyle: PointStyle; pointRotation?: number }> = {
  "+inf": { pointStyle: "triangle" },
  NaN: { pointStyle: "crossRot" },
  "−inf": { pointStyle: "triangle", pointRotation: 180 },
  unreadable: { pointStyle: "rect" },
};

function isDrawn(point: PlotPoint | undefined): boolean {
  return point !== undefined && !Number.isNaN(point.y);
}

function lineDataset({ mode, points }: PlotLine, colour: Colours, isFirst: boolean): Dataset {
  const tint = colour(`mode-${mode}`);
  // A point with a gap on each side has no line to show it.
  const hasDot = (at: number): boolean =>
    points.length <= MOST_POINTS_WITH_DOTS || !(isDrawn(points[at - 1]) || isDrawn(points[at + 1]));
  return {
    label: mode,
    data: points,
    borderColor: tint,
    backgroundColor: tint,
    borderWidth: 1.6,
    pointRadius: points.map((_, at) => (hasDot(at) ? 2.2 : 0)),
    order: isFirst ? 2 : 1,
  };
}

function bandDatasets({ band, lines }: Plot, colour: Colours): Dataset[] {
  if (!band) return [];
  const tint = colour(`mode-${lines[0]?.mode ?? "GLOBAL"}`);
  const edge = {
    borderWidth: 0,
    pointRadius: 0,
    pointHoverRadius: 0,
    backgroundColor: tint + BAND_OPACITY,
    order: 3,
  };
  return [
    { ...edge, data: band.low },
    { ...edge, data: band.high, fill: "-1" },
  ];
}

function markDatasets(plot: Plot, colour: Colours): Dataset[] {
  return plot.marks.map(({ label, rows }, lane) => {
    const tint = colour(label === "unreadable" ? "muted" : "alarm");
    return {
      label,
      data: rows.map((row) => ({ x: plot.x[row] ?? NaN, y: lane, row })),
      yAxisID: "marks",
      showLine: false,
      pointRadius: 4,
      pointHoverRadius: 6,
      borderWidth: 1.5,
      borderColor: tint,
      backgroundColor: tint,
      ...MARK_SHAPES[label],
    };
  });
}

function rowOf(item: TooltipItem<"line"> | undefined): number {
  return (item?.raw as PlotPoint | undefined)?.row ?? -1;
}

function describePoint({ series, yLabel, marks }: Plot, row: number): string[] {
  const names =
    yLabel === "value"
      ? (["value"] as const)
      : [...new Set([yLabel, "min", "mean", "max", "nan", "inf"] as const)];
  const known = names.flatMap((name) => {
    const number = series[name]?.[row] ?? NaN;
    const isQuietCount = number === 0 && name !== yLabel && (name === "nan" || name === "inf");
    return Number.isNaN(number) || isQuietCount ? [] : [`${name}: ${formatNumber(number)}`];
  });
  return known.length > 0 ? known : marks.filter(({ rows }) => rows.includes(row)).map(({ label }) => label);
}

function scales(plot: Plot, colour: Colours): ChartOptions<"line">["scales"] {
  const muted = colour("muted");
  const frame = { grid: { color: colour("grid") }, border: { color: colour("line") } };
  const first = plot.x[0] ?? 0;
  const last = plot.x.at(-1) ?? 0;
  const margin = first === last ? 1 : 0;
  return {
    x: {
      type: "linear",
      ...frame,
      min: first - margin,
      max: last + margin,
      title: { display: true, text: plot.xLabel, color: muted },
      ticks: { color: muted, precision: 0, maxRotation: 0, autoSkipPadding: 24, includeBounds: false },
    },
    y: {
      type: plot.logarithmic ? "logarithmic" : "linear",
      ...frame,
      stack: "vertical",
      title: { display: true, text: plot.yLabel, color: muted },
      ticks: {
        color: muted,
        maxTicksLimit: plot.logarithmic ? 12 : 8,
        callback: (tick) => formatNumber(Number(tick), 12),
      },
    },
    ...(plot.marks.length > 0 && {
      marks: {
        type: "category",
        ...frame,
        // The empty lane keeps the lowest label clear of the axis below.
        labels: [...plot.marks.map(({ label }) => label), ""],
        position: "left",
        offset: true,
        stack: "vertical",
        stackWeight: LANE_WEIGHT * (plot.marks.length + 1),
        grid: { display: false },
        ticks: { color: colour("alarm"), autoSkip: false },
      },
    }),
  };
}

export function chartConfig(plot: Plot, colour: Colours, onZoom: () => void): SeriesChartConfig {
  const lines = plot.lines.map((line, index) => lineDataset(line, colour, index === 0));
  return {
    type: "line",
    data: { datasets: [...lines, ...bandDatasets(plot, colour), ...markDatasets(plot, colour)] },
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      layout: { padding: { top: 4, right: 10 } },
      datasets: { line: { clip: 6 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: scales(plot, colour),
      plugins: {
        tooltip: {
          displayColors: false,
          // Every dataset at a step tells of the same row.
          filter: (_, index) => index === 0,
          callbacks: {
            title: ([item]) => (item ? plot.describeRow(rowOf(item)) : ""),
            label: (item) => describePoint(plot, rowOf(item)),
          },
        },
        zoom: {
          limits: { x: { min: "original", max: "original", minRange: 2 } },
          zoom: {
            mode: "x",
            drag: { enabled: true, threshold: 4, backgroundColor: colour("accent") + BAND_OPACITY },
            onZoomComplete: onZoom,
          },
        },
      },
    },
  };
}
