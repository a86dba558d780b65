// The colours and dashes that tell lines apart.
import { interpolateViridis } from "d3-scale-chromatic";
import type { RunVerdict } from "../../../../wasm/src/sweep-types.js";
import type { ColourBar, LegendItem } from "../../charts/spec.js";
import type { ThemeName } from "../../state/scope.js";
import { splitAtColon } from "../../state/view-state.js";
import { SERIES_COLOURS, seriesColour, type Ink } from "../../ui/theme.js";
import type { Group } from "./grouping.js";
import { settingOf, type Member } from "./members.js";
import { settingText, type Setting } from "./settings.js";

const DASHES = [[], [7, 3], [2, 2], [9, 3, 2, 3], [3, 6]];
const LOOKS = SERIES_COLOURS * DASHES.length;
/** The part of the ramp that shows on each theme's surface. */
const RAMP_ENDS: Record<ThemeName, [number, number]> = { light: [0, 0.88], dark: [0.38, 1] };
/** So few numbers are easier to tell apart by the series' colours. */
const MOST_VALUES_WITHOUT_RAMP = 3;
const MOST_VALUES_LISTED = 12;
const BAR_STOPS = 9;
const STANDINGS: Record<RunVerdict["standing"], LegendItem & { colour: Ink }> = {
  failed: { label: "failed", colour: "alarm" },
  warned: { label: "warned", colour: "series-2" },
  incomplete: { label: "incomplete", colour: "series-4" },
  no_verdict: { label: "no verdict", colour: "muted" },
  passed: { label: "passed", colour: "series-1" },
};

export interface Look {
  colour: Ink;
  dash: readonly number[];
}

const lookAt = (index: number): Look => ({
  colour: seriesColour(index),
  dash: DASHES[Math.floor(index / SERIES_COLOURS) % DASHES.length] ?? [],
});

/** A line keeps its look, unless another that is drawn has the same while some look is free. */
export class Looks {
  readonly #indices = new Map<string, number>();
  #drawn = new Set<string>();
  readonly #given = { alone: 0, means: 0 };

  /** `all` is in an order that ticks do not change. */
  assign(all: readonly Group[], drawn: readonly Group[]): void {
    const hasMeans = all.some(({ members }) => members.length > 1);
    for (const { id } of all)
      if (!this.#indices.has(id)) this.#indices.set(id, this.#given[hasMeans ? "means" : "alone"]++ % LOOKS);
    const ids = drawn.map(({ id }) => id);
    const earlier = this.#drawn;
    this.#drawn = new Set(ids);
    if (ids.length > LOOKS) return;
    const taken = new Set<number | undefined>();
    const clashing = ids
      .sort((a, b) => Number(earlier.has(b)) - Number(earlier.has(a)))
      .filter((id) => taken.size === taken.add(this.#indices.get(id)).size);
    for (const id of clashing) {
      let free = 0;
      while (taken.has(free)) free++;
      taken.add(free);
      this.#indices.set(id, free);
    }
  }

  of(id: string): Look {
    return lookAt(this.#indices.get(id) ?? 0);
  }
}

/** Colours that stand for a setting or a verdict. */
export interface Tinting {
  title: string;
  colourOf(member: Member): Ink;
  key: LegendItem[];
  bar?: ColourBar;
}

function byVerdict(members: readonly Member[]): Tinting {
  const itemOf = ({ row }: Member): LegendItem & { colour: Ink } =>
    STANDINGS[row?.verdict?.standing ?? "no_verdict"];
  const used = new Set(members.map(itemOf));
  return {
    title: "verdict",
    colourOf: (member) => itemOf(member).colour,
    key: Object.values(STANDINGS).filter((item) => used.has(item)),
  };
}

/** Numbers lie along the ramp by their rank, which suits a grid and a logarithmic search alike. */
function bySetting(members: readonly Member[], setting: string, theme: ThemeName): Tinting {
  const found = new Set(members.map((member) => settingOf(member, setting)));
  const values = [...found].filter((value) => value !== undefined);
  const isNumeric = values.every((value) => typeof value === "number");
  if (isNumeric) values.sort((a, b) => a - b);
  const isRamp = isNumeric && values.length > MOST_VALUES_WITHOUT_RAMP;
  const [low, high] = RAMP_ENDS[theme];
  const ramp = (share: number): Ink => interpolateViridis(low + share * (high - low)) as Ink;
  const colours = new Map<Setting, Ink>(
    values.map((value, at) => [value, isRamp ? ramp(at / (values.length - 1)) : seriesColour(at)]),
  );
  const hasBar = isRamp && values.length > MOST_VALUES_LISTED;
  const listed = hasBar ? [] : values.slice(0, MOST_VALUES_LISTED);
  return {
    title: setting,
    colourOf: (member) => colours.get(settingOf(member, setting)) ?? "muted",
    key: [
      ...[...listed, ...(found.has(undefined) ? [undefined] : [])].map((value) => ({
        label: settingText(value),
        colour: colours.get(value) ?? "muted",
      })),
      ...(!isRamp && values.length > SERIES_COLOURS
        ? [{ label: `(${values.length} values share ${SERIES_COLOURS} colours)` }]
        : []),
    ],
    bar: hasBar
      ? {
          low: settingText(values[0]),
          high: settingText(values.at(-1)),
          colours: Array.from({ length: BAR_STOPS }, (_, at) => ramp(at / (BAR_STOPS - 1))),
        }
      : undefined,
  };
}

/** `tint` is the view's `hue`. Give it all the members, so that ticks change no colour. */
export function tintingOf(
  members: readonly Member[],
  tint: string | undefined,
  theme: ThemeName,
): Tinting | undefined {
  const [kind, setting] = splitAtColon(tint ?? "");
  return tint === "verdict"
    ? byVerdict(members)
    : kind === "h"
      ? bySetting(members, setting, theme)
      : undefined;
}

/** A mean of members that differ in colour is grey. */
export function tintOf({ members }: Group, tinting: Tinting): Ink {
  const [colour = "muted", ...others] = new Set(members.map((member) => tinting.colourOf(member)));
  return others.length > 0 ? "muted" : colour;
}
