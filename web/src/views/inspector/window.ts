// The part of a tensor that is on screen: two axes as a grid, a page of them at a time, and one place along each other.
import type { Slice } from "../../../../wasm/src/types.js";
import { clamp } from "../../data/sorted.js";

const PAGE = { rows: 128, columns: 256 };
/** A vector is wrapped like text. */
const VECTOR = { width: 32, page: 2048 };

export interface Cell {
  row: number;
  column: number;
}

export interface Window {
  slice: Slice;
  rows: number;
  columns: number;
  rowTitle: string;
  columnTitle: string;
  /** What the first row and column are numbered, and by how much the rows' numbers rise. */
  origin: Cell;
  rowStride: number;
  /** How many rows and columns all the windows have together. */
  extent: Cell;
  isWhole: boolean;
  /** Among the slice's elements. It may lie beyond the last of a wrapped vector. */
  offsetOf(cell: Cell): number;
  indexOf(cell: Cell): number[];
  cellOf(index: readonly number[]): Cell;
}

/** An index that the tensor has, from one that it may not. */
export function within(shape: readonly number[], index: readonly number[] = []): number[] {
  return shape.map((size, axis) => clamp(index[axis] ?? 0, 0, size - 1));
}

/** Two different axes: the last two, unless others are wanted. */
export function axesFor(
  { length: rank }: readonly number[],
  wanted: readonly number[] = [],
): [rows: number, columns: number] {
  const [rows = rank, columns = rank] = wanted;
  return rows < rank && columns < rank && rows !== columns ? [rows, columns] : [rank - 2, rank - 1];
}

export function pageAround(place: number, pageSize: number, size: number): [start: number, stop: number] {
  const start = place - (place % pageSize);
  return [start, Math.min(size, start + pageSize)];
}

function vectorWindow(shape: readonly number[], [place = 0]: readonly number[]): Window {
  const [size = 1] = shape;
  const [start, stop] = pageAround(place, VECTOR.page, size);
  const columns = Math.min(size, VECTOR.width);
  const offsetOf = ({ row, column }: Cell): number => row * columns + column;
  return {
    slice: shape.map(() => [start, stop]),
    rows: Math.ceil((stop - start) / columns),
    columns,
    rowTitle: size > columns ? "index" : "",
    columnTitle: size > columns ? "plus" : "index",
    origin: { row: start, column: 0 },
    rowStride: columns,
    extent: { row: Math.ceil(size / columns), column: columns },
    isWhole: stop - start === size,
    offsetOf,
    indexOf: (cell) => within(shape, [start + offsetOf(cell)]),
    cellOf: ([at = 0]) => ({ row: Math.floor((at - start) / columns), column: at % columns }),
  };
}

export function windowOn(
  shape: readonly number[],
  wantedAxes: readonly number[] | undefined,
  index: readonly number[],
): Window {
  if (shape.length < 2) return vectorWindow(shape, index);
  const [down, across] = axesFor(shape, wantedAxes);
  const slice = shape.map((size, axis) =>
    pageAround(index[axis] ?? 0, axis === down ? PAGE.rows : axis === across ? PAGE.columns : 1, size),
  );
  const [[top = 0, bottom = 0] = [], [left = 0, right = 0] = []] = [slice[down], slice[across]];
  const [rows, columns] = [bottom - top, right - left];
  return {
    slice,
    rows,
    columns,
    rowTitle: `axis ${down}`,
    columnTitle: `axis ${across}`,
    origin: { row: top, column: left },
    rowStride: 1,
    extent: { row: shape[down] ?? 0, column: shape[across] ?? 0 },
    isWhole: rows === shape[down] && columns === shape[across],
    offsetOf: ({ row, column }) => (down < across ? row * columns + column : column * rows + row),
    indexOf: ({ row, column }) =>
      within(
        shape,
        index.map((place, axis) => (axis === down ? top + row : axis === across ? left + column : place)),
      ),
    cellOf: (at) => ({ row: (at[down] ?? 0) - top, column: (at[across] ?? 0) - left }),
  };
}
