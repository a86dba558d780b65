// Every column that the table of runs can have, and the order that one gives the rows.
import type { MetricSummary, RunSummary, RunVerdict } from "../../../../wasm/src/sweep-types.js";
import type { RunRow, SweepState } from "./state.js";

export type Entry = string | number | boolean | undefined;

export type Group = "" | "Hyperparameters" | "Environment" | "Last values" | "Best values" | "Extremes";

export interface Column {
  /** As in the fragment: a prefix, a colon and a label. */
  id: string;
  group: Group;
  /** No other column has it. It is the heading, in CSV too, and what a filter calls the column. */
  name: string;
  /** What else a filter may call it. */
  aliases: string[];
  isDefault: boolean;
  goal?: MetricSummary["goal"];
  bookkeeping?: true;
  of: (row: RunRow) => Entry;
}

/** The gravest first. */
const STANDINGS: RunVerdict["standing"][] = ["failed", "warned", "no_verdict", "incomplete", "passed"];

export const standingOf = ({ verdict }: RunRow): string | undefined => verdict?.standing.replace("_", " ");

function own(label: string, of: Column["of"], isDefault = true): Column {
  return { id: `:${label}`, group: "", name: label, aliases: [], isDefault, of };
}

export const RUN = own("run", ({ name }) => name);
export const VERDICT = own("verdict", (row) =>
  row.summary?.error === undefined ? (row.verdict?.trouble ?? standingOf(row)) : "unreadable",
);
export const FINDING = own("finding", ({ summary, verdict }) => summary?.error ?? verdict?.message, false);
export const TROUBLE = own("trouble", ({ trouble }) => trouble, false);
const LAST_STEP = own("last step", ({ summary }) => summary?.lastStep);

export const isMetric = ({ group }: Column): boolean =>
  !["", "Hyperparameters", "Environment"].includes(group);

/** Made at first use, since loading its data would hold up the page's start. */
let collator: Intl.Collator | undefined;
const inNaturalOrder = (a: string, b: string): number =>
  (collator ??= new Intl.Collator("en", { numeric: true })).compare(a, b);

const entryIn = (record: Readonly<Record<string, Entry>> | undefined, key: string): Entry =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;

function keysIn(rows: readonly RunRow[], recordsOf: (row: RunRow) => (object | undefined)[]): string[] {
  const keys = new Set<string>();
  for (const row of rows) for (const record of recordsOf(row)) for (const key in record) keys.add(key);
  return [...keys].sort(inNaturalOrder);
}

/** Among the runs that have it. */
function varies(rows: readonly RunRow[], of: Column["of"]): boolean {
  let first: Entry;
  return rows.some((row) => {
    const entry = of(row);
    return entry !== undefined && !Object.is(entry, (first ??= entry));
  });
}

function settingColumns({ rows, groups }: SweepState): Column[] {
  const differing = groups && new Set(groups.differing);
  return keysIn(rows, ({ summary, named }) => [summary?.hyperparameters, named]).map((name): Column => {
    const of: Column["of"] = ({ summary, named }) =>
      entryIn(summary?.hyperparameters, name) ?? entryIn(named, name);
    const isDefault = differing?.has(name) ?? varies(rows, of);
    return {
      id: `h:${name}`,
      group: "Hyperparameters",
      name,
      aliases: [`hyperparameter ${name}`],
      isDefault,
      of,
    };
  });
}

function environmentColumns(rows: readonly RunRow[]): Column[] {
  return keysIn(rows, ({ summary }) => [summary?.environment]).map((name): Column => {
    const of: Column["of"] = ({ summary }) => entryIn(summary?.environment, name);
    return {
      id: `e:${name}`,
      group: "Environment",
      name,
      aliases: [`environment ${name}`],
      isDefault: varies(rows, of),
      of,
    };
  });
}

interface Metric {
  sample: MetricSummary;
  /** Runs that have it at the same place in their lists find it at once. */
  place: number;
  runs: number;
  /** In some run. */
  hasSeveralValues: boolean;
}

function metricsIn(rows: readonly RunRow[]): Metric[][] {
  const byName = new Map<string, Metric[]>();
  for (const { summary } of rows)
    summary?.metrics.forEach((sample, place) => {
      let modes = byName.get(sample.name);
      if (!modes) byName.set(sample.name, (modes = []));
      let metric = modes.find((each) => each.sample.mode === sample.mode);
      if (!metric) modes.push((metric = { sample, place, runs: 0, hasSeveralValues: false }));
      metric.runs++;
      metric.hasSeveralValues ||= !Object.is(sample.min, sample.max) || !Object.is(sample.min, sample.last);
    });
  const rankOf = ([metric]: Metric[]): number =>
    metric?.sample.bookkeeping
      ? 3
      : metric?.sample.kind === "loss"
        ? 0
        : metric?.sample.kind === "metric"
          ? 1
          : 2;
  return [...byName.values()].sort((a, b) => rankOf(a) - rankOf(b) || (b[0]?.runs ?? 0) - (a[0]?.runs ?? 0));
}

function metricIn(summary: RunSummary | undefined, { sample, place }: Metric): MetricSummary | undefined {
  const isIt = (each?: MetricSummary): boolean => each?.name === sample.name && each.mode === sample.mode;
  return isIt(summary?.metrics[place]) ? summary?.metrics[place] : summary?.metrics.find(isIt);
}

function metricColumns(rows: readonly RunRow[]): Column[] {
  const [lasts, bests, extremes]: [Column[], Column[], Column[]] = [[], [], []];
  for (const modes of metricsIn(rows))
    for (const metric of modes) {
      const { name, mode, goal, bookkeeping } = metric.sample;
      const label = modes.length > 1 ? `${name}, ${mode}` : name;
      const reading = (figure: "last" | "min" | "max"): Pick<Column, "goal" | "bookkeeping" | "of"> => ({
        goal,
        bookkeeping,
        of: ({ summary }) => metricIn(summary, metric)?.[figure],
      });
      lasts.push({
        id: `f:${label}`,
        group: "Last values",
        name: label,
        aliases: [`last ${label}`],
        isDefault: true,
        ...reading("last"),
      });
      for (const end of ["min", "max"] as const) {
        const plain = `${end} ${label}`;
        const isDefault = metric.hasSeveralValues && !bookkeeping;
        if (end === goal)
          bests.push({
            id: `b:${label}`,
            group: "Best values",
            name: `best ${label}`,
            aliases: [plain],
            isDefault,
            ...reading(end),
          });
        else
          extremes.push({
            id: `${end}:${label}`,
            group: "Extremes",
            name: plain,
            aliases: [],
            isDefault: false,
            ...reading(end),
          });
      }
    }
  return [...lasts, ...bests, ...extremes];
}

const known = new WeakMap<SweepState, Column[]>();

export function columnsOf(sweep: SweepState): readonly Column[] {
  let columns = known.get(sweep);
  if (columns) return columns;
  const taken = new Set<string>();
  columns = [
    RUN,
    VERDICT,
    TROUBLE,
    FINDING,
    LAST_STEP,
    ...settingColumns(sweep),
    ...metricColumns(sweep.rows),
    ...environmentColumns(sweep.rows),
  ].map((column) => {
    const name = [column.name, ...column.aliases].find((each) => !taken.has(each)) ?? column.id;
    taken.add(name);
    return name === column.name ? column : { ...column, name };
  });
  known.set(sweep, columns);
  return columns;
}

/** Undefined if it is not one. A setting may be a number in quotes, as YAML makes of 1e-3. */
export function numberIn(entry: Entry): number | undefined {
  if (typeof entry !== "string") return typeof entry === "number" ? entry : undefined;
  const text = entry.replace("−", "-");
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  return /^nan$/i.test(text) ? NaN : undefined;
}

export const isBlank = (entry: Entry): boolean => entry === undefined || Number.isNaN(entry);

/** Numbers come before text. Neither may be blank. */
export function compareEntries(a: Entry, b: Entry): number {
  if (typeof a === "number" && typeof b === "number") return Number(a > b) - Number(a < b);
  return (
    Number(typeof b === "number") - Number(typeof a === "number") || inNaturalOrder(String(a), String(b))
  );
}

/** NaN and then what is absent come last, either way. */
export function sorted(rows: readonly RunRow[], column: Column, isDescending: boolean): RunRow[] {
  const keyOf = (row: RunRow): Entry => {
    const entry = column.of(row);
    if (column === VERDICT) return row.verdict && `${STANDINGS.indexOf(row.verdict.standing)} ${entry}`;
    return column.group === "Hyperparameters" ? (numberIn(entry) ?? entry) : entry;
  };
  const keyed = rows.map((row) => ({ row, key: keyOf(row) }));
  return [
    ...keyed
      .filter(({ key }) => !isBlank(key))
      .sort((a, b) => (isDescending ? -1 : 1) * compareEntries(a.key, b.key)),
    ...keyed.filter(({ key }) => Number.isNaN(key)),
    ...keyed.filter(({ key }) => key === undefined),
  ].map(({ row }) => row);
}
