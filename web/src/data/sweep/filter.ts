// The conditions of a filter, and the runs that meet them.
import { numberIn, standingOf, VERDICT, type Column, type Entry } from "./columns.js";
import type { RunRow } from "./state.js";

export type Relation = "<" | "<=" | ">" | ">=" | "=" | "!=" | "~";

export interface Condition {
  /** Without one, the value is a word of the run's name or verdict. */
  column?: Column;
  relation: Relation;
  /** Any of them will do. Undefined stands for a missing entry. */
  values: (string | undefined)[];
}

/** A log keeps 0.001 as the nearest float32, which is a little more. */
const isSame = (entry: number, wanted: number): boolean =>
  entry === wanted || Object.is(entry, Number.isInteger(wanted) ? wanted : Math.fround(wanted));

function testOf(relation: Relation, value: string | undefined): (entry: Entry) => boolean {
  if (value === undefined) return (entry) => entry === undefined;
  const [lower, wanted] = [value.toLowerCase(), numberIn(value)];
  if (relation === "~") return (entry) => entry !== undefined && String(entry).toLowerCase().includes(lower);
  // A value that has no place in an order can only be met, as in "loss > 2 or nan".
  const isOrder = /[<>]/.test(relation) && !Number.isNaN(wanted);
  return (entry) => {
    const number = numberIn(entry);
    if (number === undefined || wanted === undefined)
      return entry !== undefined && String(entry).toLowerCase() === lower;
    if (isSame(number, wanted)) return !isOrder || relation.endsWith("=");
    return isOrder && (relation.startsWith("<") ? number < wanted : number > wanted);
  };
}

function entriesOf(column: Column | undefined, row: RunRow): Entry[] {
  if (column && column !== VERDICT) return [column.of(row)];
  return [VERDICT.of(row), standingOf(row), ...(row.verdict?.also ?? []), ...(column ? [] : [row.name])];
}

export function passing(rows: readonly RunRow[], conditions: readonly Condition[]): readonly RunRow[] {
  return conditions.reduce((left, { column, relation, values }) => {
    const tests = values.map((value) => testOf(relation, value));
    const holds = (entry: Entry): boolean => tests.some((test) => test(entry));
    return left.filter((row) => entriesOf(column, row).some(holds) !== (relation === "!="));
  }, rows);
}
