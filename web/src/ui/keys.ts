// Where the keys lead in lists and grids.
import { clamp } from "../data/sorted.js";

const PAGE = 10;
const ARROWS: Record<string, readonly [down: number, across: number] | undefined> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-1, 0],
  PageDown: [1, 0],
};

/** How far an arrow or paging key leads in a grid; an arrow goes further with Shift. Undefined for any other key. */
export function moveOfKey(
  { key, shiftKey }: KeyboardEvent,
  page = PAGE,
): { down: number; across: number } | undefined {
  const way = ARROWS[key];
  const stride = key.startsWith("Page") ? page : shiftKey ? PAGE : 1;
  return way && { down: way[0] * stride, across: way[1] * stride };
}

/** Where an arrow or paging key leads in a list. Undefined for any other key. */
export function rowAfterKey(key: string, row: number, count: number): number | undefined {
  const moves: Record<string, number> = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: PAGE,
    PageUp: -PAGE,
    Home: -count,
    End: count,
  };
  const move = moves[key];
  return move === undefined ? undefined : clamp(row + move, 0, count - 1);
}
