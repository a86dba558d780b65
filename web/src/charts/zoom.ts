// Ranges of x that stay within a run.
import { clamp } from "../data/sorted.js";
import type { Axis, Range } from "../data/steps.js";

const DIGITS = 12;
const PADDING = 0.012;

export function leastWidth({ kind }: Pick<Axis, "kind">): number {
  return kind === "time" ? 0.002 : 2;
}

/** The whole run, with room for what is drawn at its first and last step. That is where runs fail. */
export function padded({ whole: [first, last] }: Pick<Axis, "whole">): Range {
  const room = (last - first) * PADDING;
  return [first - room, last + room];
}

/** Undefined for the whole run, so that the charts grow with it. */
export function zoomedTo(axis: Pick<Axis, "kind" | "whole">, [from, to]: Range): Range | undefined {
  const [first, last] = axis.whole;
  const unit = leastWidth(axis) / 2;
  const width = Math.max(2 * unit, Math.round((to - from) / unit) * unit);
  if (!(width < last - first)) return undefined;
  const start = clamp(Math.round(from / unit) * unit, first, last - width);
  return [Number(start.toPrecision(DIGITS)), Number((start + width).toPrecision(DIGITS))];
}

export function zoomedBy(
  axis: Axis,
  [from, to]: Range,
  factor: number,
  centre = (from + to) / 2,
): Range | undefined {
  const half = (to - from) / factor / 2;
  return zoomedTo(axis, [centre - half, centre + half]);
}

/** The same steps along another axis. */
export function carriedOver(range: Range | undefined, from: Axis, to: Axis): Range | undefined {
  const placeOf = (place: number): number => to.place(from.stepAt(place) ?? 0);
  return range && zoomedTo(to, [placeOf(range[0]), placeOf(range[1])]);
}
