// Which runs, workers or attempts are ticked. The fragment lists the fewer of the ticked and the others, or has a filter.
import { columnsOf } from "../data/sweep/columns.js";
import { parseFilter } from "../data/sweep/filter-text.js";
import { passing } from "../data/sweep/filter.js";
import type { SweepState } from "../data/sweep/state.js";
import type { ViewState } from "./view-state.js";

export type Ticks = Pick<ViewState, "show" | "hide" | "among">;

export const ALL_TICKED: Ticks = { show: undefined, hide: undefined, among: undefined };
/** An empty name stands for none, since an empty list would be the default. */
export const NONE_TICKED: Ticks = { ...ALL_TICKED, show: [""] };

/** None until the filter can be judged. */
function matching(among: string | undefined, sweep: SweepState | undefined): Set<string> {
  if (among === undefined || !sweep?.isRead) return new Set();
  const { conditions } = parseFilter(among, columnsOf(sweep));
  return new Set(passing(sweep.rows, conditions).map(({ name }) => name));
}

/** In the order of `names`. Only runs have a `sweep`. */
export function tickedAmong(
  names: readonly string[],
  { show, hide, among }: Ticks,
  sweep?: SweepState,
): string[] {
  const [shown, hidden, matched] = [new Set(show), new Set(hide), matching(among, sweep)];
  const isAll = !show && (among === undefined || !sweep);
  return names.filter((name) => (isAll || shown.has(name) || matched.has(name)) && !hidden.has(name));
}

/** The shortest way to say that `chosen` are ticked, which may be as exceptions to the filter `among`. */
export function ticksOf(
  names: readonly string[],
  chosen: Iterable<string>,
  among?: string,
  sweep?: SweepState,
): Ticks {
  const [wanted, matched] = [new Set(chosen), matching(among, sweep)];
  const listed = (keeps: (name: string) => boolean): string[] | undefined => {
    const list = names.filter(keeps);
    return list.length > 0 ? list : undefined;
  };
  const ways: Ticks[] = [
    { ...ALL_TICKED, show: listed((name) => wanted.has(name)) ?? NONE_TICKED.show },
    { ...ALL_TICKED, hide: listed((name) => !wanted.has(name)) },
  ];
  if (matched.size > 0)
    ways.push({
      among,
      show: listed((name) => wanted.has(name) && !matched.has(name)),
      hide: listed((name) => !wanted.has(name) && matched.has(name)),
    });
  const lengthOf = ({ show = [], hide = [] }: Ticks): number => show.length + hide.length;
  return ways.reduce((best, way) => (lengthOf(way) < lengthOf(best) ? way : best));
}

export function tickTurned(names: readonly string[], ticks: Ticks, name: string, sweep?: SweepState): Ticks {
  const ticked = new Set(tickedAmong(names, ticks, sweep));
  if (!ticked.delete(name)) ticked.add(name);
  return ticksOf(names, ticked, ticks.among, sweep);
}
