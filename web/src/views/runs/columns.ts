// The columns of the table of runs, and its order.
import type { Summary } from "../../data/summary.js";

const MOST_FINALS = 12;

export type Entry = string | number | boolean | undefined;

export interface Row {
  name: string;
  /** Neither is there until the run has been read. */
  summary?: Summary;
  error?: unknown;
}

export interface Column {
  /** Its group, a colon and its label, as in the fragment. */
  id: string;
  group: "" | "Hyperparameters" | "Final values";
  label: string;
  of: (row: Row) => Entry;
}

export interface Layout {
  columns: Column[];
  /** How many hyperparameters were left out for being the same in every run. */
  constants: number;
}

const columnOf = (group: Column["group"], label: string, of: Column["of"]): Column => ({
  id: `${group.charAt(0).toLowerCase()}:${label}`,
  group,
  label,
  of,
});

export function layoutOf(rows: readonly Row[]): Layout {
  const read = rows.filter(({ summary }) => summary);
  const union = (namesOf: (summary: Summary) => Iterable<string>): string[] => [
    ...new Set(read.flatMap(({ summary }) => (summary ? [...namesOf(summary)] : []))),
  ];
  const settings = union(({ hyperparameters }) => Object.keys(hyperparameters))
    .sort()
    .map((name) =>
      columnOf("Hyperparameters", name, ({ summary }) =>
        summary && Object.hasOwn(summary.hyperparameters, name) ? summary.hyperparameters[name] : undefined,
      ),
    );
  const varied = settings.filter(({ of }) => new Set(read.map(of)).size > 1);
  const runsWith = (name: string): number => read.filter(({ summary }) => summary?.finals.has(name)).length;
  const finals = union(({ finals }) => finals.keys())
    .sort((a, b) => runsWith(b) - runsWith(a))
    .flatMap((name) => {
      const modes = union(({ finals }) => finals.get(name)?.keys() ?? []);
      return modes.map((mode) =>
        columnOf("Final values", modes.length > 1 ? `${name}, ${mode}` : name, ({ summary }) =>
          summary?.finals.get(name)?.get(mode),
        ),
      );
    })
    .slice(0, MOST_FINALS);
  return {
    columns: [
      columnOf("", "run", ({ name }) => name),
      columnOf("", "last step", ({ summary }) => summary?.lastStep),
      ...varied,
      ...finals,
    ],
    constants: settings.length - varied.length,
  };
}

const natural = new Intl.Collator("en", { numeric: true });

/** What is absent or NaN comes last, either way. */
export function sorted(rows: readonly Row[], { of }: Column, isDescending: boolean): Row[] {
  const isBlank = (entry: Entry): boolean => entry === undefined || Number.isNaN(entry);
  return rows.toSorted((left, right) => {
    const [a, b] = [of(left), of(right)];
    if (isBlank(a) || isBlank(b)) return Number(isBlank(a)) - Number(isBlank(b));
    const order =
      typeof a === "number" && typeof b === "number"
        ? Number(a > b) - Number(a < b)
        : natural.compare(String(a), String(b));
    return isDescending ? -order : order;
  });
}
