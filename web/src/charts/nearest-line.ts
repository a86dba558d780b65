// The line that passes nearest to the pointer.
import { clamp, countBelow, countUpTo } from "../data/sorted.js";
import { placeNear, type Drawing } from "./line-spec.js";
import type { Line } from "./lines.js";
import type { Frame, Point } from "./spec.js";

/** In pixels. */
const [REACH, SLACK] = [24, 6];
const MOST_ROWS_TRIED = 64;

function distanceToSegment(point: Point, from: Point, to: Point): number {
  const [across, down] = [to.x - from.x, to.y - from.y];
  const along = ((point.x - from.x) * across + (point.y - from.y) * down) / (across ** 2 + down ** 2);
  if (Number.isNaN(along)) return Math.hypot(point.x - to.x, point.y - to.y);
  const share = clamp(along, 0, 1);
  return Math.hypot(point.x - from.x - share * across, point.y - from.y - share * down);
}

/** `place` is in the axes' units. Undefined if none is within reach. */
export function nearestLine<Kind extends Line>(
  lines: readonly Kind[],
  place: Point,
  frame: Frame,
  { scale }: Drawing,
): Kind | undefined {
  const pointer = { x: frame.x(place.x), y: frame.y(place.y) };
  const slack = SLACK / (frame.x(1) - frame.x(0));
  let [nearest, least]: [Kind | undefined, number] = [undefined, REACH];
  for (const line of lines) {
    const { x, smooth: y = line.y } = line;
    const pixelOf = (row: number): Point => ({
      x: frame.x(x[row] ?? NaN),
      y: frame.y(placeNear(scale, y[row] ?? NaN)),
    });
    const first = Math.max(0, countBelow(x, place.x - slack) - 1);
    const last = Math.min(x.length - 1, countUpTo(x, place.x + slack));
    const stride = Math.ceil((last - first + 1) / MOST_ROWS_TRIED);
    for (let row = first; row <= last; row += stride) {
      const to = pixelOf(row);
      // A lone point beyond the chart has its arrow at the edge.
      if (x.length === 1) to.y = clamp(to.y, frame.top, frame.bottom);
      const distance = distanceToSegment(pointer, row > first ? pixelOf(row - stride) : to, to);
      if (distance <= least) [nearest, least] = [line, distance];
    }
  }
  return nearest;
}
