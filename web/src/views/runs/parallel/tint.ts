// The colours of the lines, by a verdict, a number or a category.
import { interpolateViridis } from "d3-scale-chromatic";
import { standingOf, VERDICT } from "../../../data/sweep/columns.js";
import type { RunRow } from "../../../data/sweep/state.js";
import { shown } from "../../../ui/format.js";
import { seriesColour, SERIES_COLOURS, type Colour, type Palette } from "../../../ui/theme.js";
import { levelOf, textOf } from "../common/cells.js";
import type { Axis } from "./axis.js";

const BAR_STOPS = 9;

const LEVEL_COLOURS: Record<ReturnType<typeof levelOf>, Colour> = {
  error: "alarm",
  warning: "series-2",
  good: "series-1",
  muted: "muted",
};

export interface Tint {
  of(row: RunRow): string;
  /** Its colours by their labels, for those that occur. */
  keys: Map<string, string>;
  bar?: { low: string; high: string; colours: string[] };
}

export function tintBy(
  { column, line }: Axis,
  rows: readonly RunRow[],
  palette: Palette,
  isDark: boolean,
): Tint {
  // The end of the ramp that would vanish into the background is left out.
  const ramp = (share: number): string => interpolateViridis(isDark ? 0.35 + 0.65 * share : 0.88 * share);
  const keys = new Map<string, string>();
  const keyed = (label: string, colour: Colour): string => {
    if (!keys.has(label)) keys.set(label, palette[colour]);
    return keys.get(label) ?? "";
  };
  const of = (row: RunRow): string => {
    const entry = column.of(row);
    if (column === VERDICT)
      return keyed(
        entry === "unreadable" ? entry : (standingOf(row) ?? "no verdict"),
        LEVEL_COLOURS[levelOf(row)],
      );
    if (entry === undefined) return keyed("missing", "muted");
    if (typeof entry === "number")
      return Number.isFinite(entry)
        ? ramp(Math.max(0, line?.shareOf(entry) ?? 0))
        : keyed(textOf(entry), Number.isNaN(entry) ? "nan" : "inf");
    const isToldApart = keys.has(String(entry)) || keys.size < SERIES_COLOURS;
    return isToldApart ? keyed(String(entry), seriesColour(keys.size)) : keyed("others", "muted");
  };
  rows.forEach(of);
  const colours = Array.from({ length: BAR_STOPS }, (_, at) => ramp(at / (BAR_STOPS - 1)));
  return { of, keys, bar: line && { low: shown(line.low, 3), high: shown(line.high, 3), colours } };
}
