// The health map on a canvas. Along y, a unit is a pixel.
import {
  addFault,
  bitmapOf,
  cellsAcross,
  DIVERGING,
  paintBitmap,
  paintFaults,
  pixelOf,
  SEQUENTIAL,
  shareOf,
  type FaultyArea,
  type Ramp,
} from "../../charts/heat.js";
import { paintRowLabel, type Frame, type Sheet } from "../../charts/spec.js";
import { NON_FINITE } from "../../data/measures.js";
import type { Range } from "../../data/steps.js";
import type { Health, HealthRow } from "./health.js";

export const LABELLED_ROW = 13;
const TALLEST_ROW = 18;
const TITLE_HEIGHT = 21;
const LEAST_SECTION = 40;
const MINOR_SHARE = 0.2;
const ZERO = pixelOf(128, 134, 142);

export interface PlacedSection {
  title: string;
  rows: readonly HealthRow[];
  top: number;
  rowHeight: number;
}

export interface Layout {
  sections: PlacedSection[];
  height: number;
}

/** The sections that have any of these rows, counting through them all. */
export function sectionsWithin({ sections }: Health, start: number, stop: number): Health["sections"] {
  let first = 0;
  return sections.flatMap((section) => {
    const rows = section.rows.slice(Math.max(0, start - first), Math.max(0, stop - first));
    first += section.rows.length;
    return rows.length > 0 ? { ...section, rows } : [];
  });
}

export function layOut(sections: Health["sections"], room: number): Layout {
  const count = sections.reduce((sum, { rows }) => sum + rows.length, 0);
  const isCrowded = count * LABELLED_ROW > room && sections.some(({ isMinor }) => !isMinor);
  const weightOf = (isMinor = false): number => (isMinor && isCrowded ? MINOR_SHARE : 1);
  const weights = sections.reduce((sum, { rows, isMinor }) => sum + rows.length * weightOf(isMinor), 0);
  let bottom = 0;
  const placed = sections.map(({ title, rows, isMinor }) => {
    const even = weightOf(isMinor) * Math.min(TALLEST_ROW, room / weights);
    const least = Math.min(TALLEST_ROW, LEAST_SECTION / rows.length);
    const exact = even >= LABELLED_ROW ? even : Math.max(even, least);
    const rowHeight = exact >= 3 ? Math.floor(exact) : exact;
    const top = bottom + TITLE_HEIGHT;
    bottom = top + Math.round(rowHeight * rows.length);
    return { title, rows, top, rowHeight };
  });
  return { sections: placed, height: bottom };
}

export function rampOf({ isRelative }: Health): Ramp {
  return isRelative ? DIVERGING : SEQUENTIAL;
}

/** Of rows that share a pixel, that which stands out in a column: by a fault, or else by its colour. */
function standingOut(rows: readonly HealthRow[], column: number, range: Range): HealthRow | undefined {
  const middle = (range[0] + range[1]) / 2;
  let best = rows[0];
  let greatest = -1;
  for (const row of rows) {
    const distance =
      (row.flags[column] ?? 0) & NON_FINITE
        ? Infinity
        : Math.min(Math.abs((row.levels[column] ?? NaN) - middle), Number.MAX_VALUE);
    if (distance > greatest) {
      best = row;
      greatest = distance;
    }
  }
  return best;
}

/** A line is a row, or a pixel's worth of them. */
function linesOf({ rows, rowHeight }: PlacedSection): (readonly HealthRow[])[] {
  const count = Math.min(rows.length, Math.round(rowHeight * rows.length));
  return Array.from({ length: count }, (_, line) =>
    rows.slice(Math.floor((line * rows.length) / count), Math.floor(((line + 1) * rows.length) / count)),
  );
}

const extentOf = ({ top, rows, rowHeight }: PlacedSection): Range => [
  top,
  top + Math.round(rowHeight * rows.length),
];

export function rowAt(
  health: Health,
  { sections }: Layout,
  y: number,
  column: number,
): HealthRow | undefined {
  const section = sections.find((each) => y >= each.top && y < extentOf(each)[1]);
  const lines = section ? linesOf(section) : [];
  return (
    section &&
    standingOut(lines[Math.floor(shareOf(y, extentOf(section)) * lines.length)] ?? [], column, health.range)
  );
}

/** A small function, so that it is soon compiled: it is run for every pixel. */
function stretch(colours: Uint32Array, cells: Int32Array, pixels: Uint32Array): void {
  for (let pixel = 0; pixel < cells.length; pixel++) {
    const cell = cells[pixel] ?? -1;
    if (cell >= 0) pixels[pixel] = colours[cell] ?? 0;
  }
}

function pictureOf(
  health: Health,
  section: PlacedSection,
  cells: Int32Array,
): { bitmap: HTMLCanvasElement; faults: FaultyArea[] } {
  const { edges, range } = health;
  const ramp = rampOf(health);
  const lines = linesOf(section);
  const [top, bottom] = extentOf(section);
  const faults: FaultyArea[] = [];
  const colours = new Uint32Array(edges.length - 1);
  const bitmap = bitmapOf(cells.length, lines.length, (pixels) => {
    for (const [line, rows] of lines.entries()) {
      const y = [line, line + 1].map((at) => top + (at * (bottom - top)) / lines.length) as [number, number];
      for (let column = 0; column < colours.length; column++) {
        const row = rows.length === 1 ? rows[0] : standingOut(rows, column, range);
        const level = row?.levels[column] ?? NaN;
        const isFinite = health.isBare && !Number.isNaN(row?.flags[column] ?? NaN);
        colours[column] = level === -Infinity || isFinite ? ZERO : ramp.at(shareOf(level, range));
        const flags = (row?.flags[column] ?? 0) & NON_FINITE;
        if (flags) addFault(faults, { x: [edges[column] ?? NaN, edges[column + 1] ?? NaN], y, flags });
      }
      stretch(colours, cells, pixels.subarray(line * cells.length));
    }
  });
  return { bitmap, faults };
}

/** What all their names begin with, such as "gradient/Net_". */
function sharedStart(rows: readonly HealthRow[]): string {
  let start = /^([^/]*\/)*([A-Z][^_.]*_)?/.exec(rows[0]?.name ?? "")?.[0] ?? "";
  for (const { name } of rows)
    while (start && (!name.startsWith(start) || name === start)) start = start.replace(/[^/]*.$/s, "");
  return rows.length > 1 ? start : "";
}

function paintLabels(frame: Frame, { title, rows, top, rowHeight }: PlacedSection, { palette }: Sheet): void {
  const { context, left, right } = frame;
  const font = context.font;
  context.fillStyle = palette.muted;
  const shared = sharedStart(rows).length;
  // Nearly every activation's name ends so, which would crowd out its layer's number.
  const labelOf = (row: number): string => rows[row]?.name.slice(shared).replace(/_output_0$/, "") ?? "";
  const stride = Math.ceil((LABELLED_ROW - 1) / rowHeight);
  for (let row = Math.floor(stride / 2); row < rows.length; row += stride)
    paintRowLabel(frame, labelOf(row), frame.y(top + (row + 0.5) * rowHeight));
  context.fillStyle = palette.surface;
  for (let row = 1; rowHeight >= LABELLED_ROW - 1 && row < rows.length; row++)
    context.fillRect(left, Math.round(frame.y(top + row * rowHeight)), right - left, 1);
  context.font = `600 ${font}`;
  context.fillStyle = palette.text;
  context.textAlign = "left";
  context.fillText(title, left, frame.y(top - 8));
  context.font = font;
}

export function painterOf(
  health: Health,
  layout: Layout,
  range: Range,
  sheet: Sheet,
): (frame: Frame) => void {
  const cells = cellsAcross(health.edges, range, sheet.width);
  const pictures = layout.sections.map((section) => ({ section, ...pictureOf(health, section, cells) }));
  return (frame) => {
    for (const { section, bitmap, faults } of pictures) {
      paintBitmap(frame, bitmap, range, extentOf(section));
      paintFaults(frame, faults);
      paintLabels(frame, section, sheet);
    }
  };
}
