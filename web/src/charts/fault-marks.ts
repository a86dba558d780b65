// Lanes above a chart for the steps that hold NaN or an infinity, each with a shape of its own.
import { countBelow, countUpTo } from "../data/sorted.js";
import type { Range } from "../data/steps.js";
import { FAULTS, type Fault } from "../ui/format.js";
import type { Colour, Palette } from "../ui/theme.js";
import { paintRowLabel, type Frame, type LegendItem } from "./spec.js";

const LANE_HEIGHT = 12;
const MARK_WIDTH = 8;
const SIGNS: Record<Fault["label"], string> = {
  "+inf": "▲",
  NaN: "✕",
  "−inf": "▼",
  "NaN or inf": "◆",
  unreadable: "?",
};
const SHORT_LABELS: Partial<typeof SIGNS> = { "NaN or inf": "bad", unreadable: "lost" };

export interface Flagged {
  x: Float64Array;
  flags: Float64Array;
}

export interface Lane {
  fault: Fault;
  /** Ascending. */
  x: Float64Array;
}

/** Of the marks within the range. */
export function lanesOf(sources: readonly Flagged[], [from, to]: Range = [-Infinity, Infinity]): Lane[] {
  const marked = FAULTS.map((): number[] => []);
  for (const { x, flags } of sources) {
    for (let row = countBelow(x, from), end = countUpTo(x, to); row < end; row++) {
      const held = flags[row] ?? 0;
      if (held !== 0) FAULTS.forEach(({ flag }, at) => held & flag && marked[at]?.push(x[row] ?? NaN));
    }
  }
  return FAULTS.map((fault, at) => ({ fault, x: new Float64Array(marked[at] ?? []).sort() })).filter(
    ({ x }) => x.length > 0,
  );
}

export function headroomFor(lanes: readonly Lane[]): number {
  return 6 + lanes.length * LANE_HEIGHT;
}

const colourOf = ({ label }: Fault): Colour => (label === "unreadable" ? "muted" : "alarm");

export function paintLanes(frame: Frame, lanes: readonly Lane[], palette: Palette): void {
  const { context, left, right } = frame;
  for (const [at, { fault, x }] of lanes.entries()) {
    const y = (at + 0.5) * LANE_HEIGHT + 1;
    context.fillStyle = palette[colourOf(fault)];
    paintRowLabel(frame, SHORT_LABELS[fault.label] ?? fault.label, y);
    context.textAlign = "center";
    const [origin, pixelsPerUnit] = [frame.x(0), frame.x(1) - frame.x(0)];
    let free = -Infinity;
    for (const place of x) {
      const pixel = origin + place * pixelsPerUnit;
      if (pixel < Math.max(free, left - 1) || pixel > right + 1) continue;
      context.fillText(SIGNS[fault.label], pixel, y);
      free = pixel + MARK_WIDTH;
    }
  }
}

/** `whereOf` words where a lane's marks are. */
export function laneLegend(lanes: readonly Lane[], whereOf?: (lane: Lane) => string): LegendItem[] {
  return lanes.map((lane) => ({
    label: whereOf ? `${lane.fault.label} ${whereOf(lane)}` : lane.fault.label,
    colour: colourOf(lane.fault),
    sign: SIGNS[lane.fault.label],
  }));
}
