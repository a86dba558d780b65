// The columns that are shown, which the fragment has as exceptions to the default ones, to all or to none.
import { RUN, type Column } from "../../data/sweep/columns.js";

type Field = readonly string[] | undefined;

const BASES: [Field, (column: Column) => boolean][] = [
  [["all"], () => true],
  [["none"], () => false],
  [undefined, ({ isDefault }) => isDefault],
];

export function chosenAmong(columns: readonly Column[], field: Field): Column[] {
  const given = new Set(field);
  const isInBase = ({ isDefault }: Column): boolean => given.has("all") || (isDefault && !given.has("none"));
  return columns.filter(
    (column) => column === RUN || given.has(column.id) || (isInBase(column) && !given.has(`-${column.id}`)),
  );
}

export function fieldFor(columns: readonly Column[], isChosen: (column: Column) => boolean): Field {
  const ways = BASES.map(([base = [], isInBase]) => [
    ...base,
    ...columns
      .filter((column) => column !== RUN && isChosen(column) !== isInBase(column))
      .map((column) => (isChosen(column) ? column.id : `-${column.id}`)),
  ]);
  const shortest = ways.reduce((best, way) => (way.length <= best.length ? way : best));
  return shortest.length > 0 ? shortest : undefined;
}
