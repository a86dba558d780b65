// What the viewer is showing, and its form in a URL's fragment. docs/guides/viewer.md lists the fields.
import type { Mode } from "../../../wasm/src/types.js";
import { MEASURE_NAMES } from "../data/measures.js";
import { AXIS_KINDS, type Range } from "../data/steps.js";

export const VIEWS = ["overview", "tensors", "inspector", "trace", "compare", "runs"] as const;
export type ViewName = (typeof VIEWS)[number];
export const LISTS = ["ops", "tensors"] as const;
export const OVERLAYS = ["runs", "workers", "attempts"] as const;

/** Reads a field from the values that the fragment has for it. Undefined if they are not valid. */
type Field<T> = (values: string[]) => T | undefined;

const text: Field<string> = ([value]) => value;
const texts: Field<readonly string[]> = (values) => (values.length > 0 ? values : undefined);
const flag: Field<boolean> = ([value]) => (value === "true" ? true : value === "false" ? false : undefined);

const oneOf =
  <const T extends string>(options: readonly T[]): Field<T> =>
  ([value]) =>
    options.find((option) => option === value);

const numbers =
  (isValid: (number: number) => boolean): Field<readonly number[]> =>
  ([value]) => {
    const parsed = value ? value.split(",").map(Number) : undefined;
    return parsed?.every(isValid) ? parsed : undefined;
  };

const indices = numbers((number) => Number.isSafeInteger(number) && number >= 0);
const index: Field<number> = (values) => indices(values)?.[0];
const integer: Field<number> = (values) => numbers(Number.isInteger)(values)?.[0];
const weight: Field<number> = (values) => numbers((number) => number > 0 && number < 1)(values)?.[0];

const range: Field<Range> = (values) => {
  const [from = NaN, to = NaN] = numbers(Number.isFinite)(values) ?? [];
  return from < to ? [from, to] : undefined;
};

const FIELDS = {
  view: oneOf(VIEWS),
  run: text,
  attempt: index,
  mode: oneOf<Mode>(["TRAIN", "EVAL", "PREDICT"]),
  worker: text,
  tensor: text,
  /** Global. */
  step: integer,

  x: oneOf(AXIS_KINDS),
  /** In the units of x. */
  zoom: range,
  scale: oneOf(["linear", "log"]),
  smooth: weight,

  colour: oneOf(MEASURE_NAMES),
  relative: flag,
  layers: text,

  search: text,
  regex: flag,
  tree: oneOf(["module", "collection"]),
  stat: oneOf(MEASURE_NAMES),
  /** Each is a statistic, a colon and a tensor's name. */
  pin: texts,

  as: oneOf(["values", "images"]),
  axes: indices,
  at: indices,
  /** "step", "worker", "run" or "attempt", a colon, and which. */
  against: text,

  list: oneOf(LISTS),
  /** Its place among the step's ops. */
  op: index,
  filter: text,

  overlay: oneOf(OVERLAYS),
  /** These three say what is ticked: see ticks.ts. */
  show: texts,
  hide: texts,
  among: text,
  seeds: flag,
  /** "all", "folder", or "by" or "over", a colon and a setting. */
  average: text,
  /** "verdict", or "h", a colon and a setting. */
  hue: text,
  fit: flag,
  baseline: text,

  /** A column of the table of runs, after a "-" for descending. */
  sort: text,
  where: text,
  /** Columns to add, or after a "-" to leave out. "all" or "none" stands in for the default ones. */
  column: texts,
  parallel: flag,
  /** The column that colours the parallel coordinates. */
  tint: text,
};

/** What is left out takes the viewer's default. */
export type ViewState = { [Name in keyof typeof FIELDS]?: ReturnType<(typeof FIELDS)[Name]> };

export function parseFragment(fragment: string): ViewState {
  const given = new URLSearchParams(fragment.replace(/^#/, ""));
  return Object.fromEntries(Object.entries(FIELDS).map(([name, read]) => [name, read(given.getAll(name))]));
}

export function toFragment(view: ViewState): string {
  const fields = new URLSearchParams();
  for (const name of Object.keys(FIELDS) as (keyof ViewState)[]) {
    const value = view[name];
    const isListOfTexts = FIELDS[name] === texts;
    for (const each of isListOfTexts ? [value].flat() : [value])
      if (each !== undefined) fields.append(name, String(each));
  }
  // These need no escape in a fragment, and names are easier to read with them.
  return fields.toString().replace(/%(2F|2C|3A)/g, decodeURIComponent);
}

/** Whether it names nothing that only a view of runs' data could show. */
export function suitsTable({ view, ...rest }: ViewState): boolean {
  const others = {
    ...rest,
    sort: undefined,
    where: undefined,
    column: undefined,
    parallel: undefined,
    tint: undefined,
  };
  return view === undefined && Object.values(others).every((value) => value === undefined);
}

/** Splits a field such as "step:12". */
export function splitAtColon(field: string): [before: string, after: string] {
  const colon = field.indexOf(":");
  return [field.slice(0, Math.max(0, colon)), field.slice(colon + 1)];
}
