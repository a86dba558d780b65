// A filter as it is typed, such as `lr < 1e-3, optimizer = adam | sgd`. docs/guides/viewer.md has its forms.
import { numberIn, type Column } from "./columns.js";
import type { Condition, Relation } from "./filter.js";

const MISSING = "missing";
const MOST_SUGGESTED = 3;
const SIGNS = "[<>=!~≤≥≠]+";
const RELATIONS: Record<string, Relation | undefined> = {
  ...Object.fromEntries((["<", "<=", ">", ">=", "=", "!=", "~"] as const).map((each) => [each, each])),
  "==": "=",
  "≤": "<=",
  "≥": ">=",
  "≠": "!=",
};
const QUOTED = /^(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`)/s;
const RELATION = new RegExp(`^\\s*(${SIGNS})\\s*`);
const SEPARATOR = /^\s*(?:[,;]|&&?|and(?=\s|$))\s*/i;
const ALTERNATIVE = /^\s*(?:\|\|?|or(?=\s|$))\s*/i;
/** A list is one word, though it has commas. */
const WORD = /^\s*(?:\[.*?\]+|[^\s,;|&])+/;
const LOWER_BOUND = /^([+\-.\d][\w.+-]*)\s*(<=?|>=?|≤|≥)\s*/;

export interface Filter {
  conditions: Condition[];
  /** What is wrong with each part that was left out. */
  slips: string[];
}

class Slip extends Error {}

/** How many edits lie between them. */
function distance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min((row[j] ?? 0) + Number(a[i] !== b[j]), (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    row = next;
  }
  return row[b.length] ?? 0;
}

class Parser {
  /** Each way to call a column, the surest first. */
  readonly #spellings: [string, Column][];

  constructor(
    private rest: string,
    private readonly columns: readonly Column[],
  ) {
    this.#spellings = [
      ...columns.map((column): [string, Column] => [column.name, column]),
      ...columns.flatMap((column) =>
        [...column.aliases, column.id].map((each): [string, Column] => [each, column]),
      ),
    ];
  }

  parse(): Filter {
    const filter: Filter = { conditions: [], slips: [] };
    while ((this.rest = this.rest.trimStart())) {
      if (this.#take(SEPARATOR)) continue;
      try {
        filter.conditions.push(...this.#conditions());
      } catch (error) {
        if (!(error instanceof Slip)) throw error;
        filter.slips.push(error.message);
        this.#take(/^.*?(?=[,;&]|\sand\s|$)/is);
      }
    }
    return filter;
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    const match = pattern.exec(this.rest);
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }

  #quoted(): string | undefined {
    const [, double, single, back] = this.#take(QUOTED) ?? [];
    return double?.replace(/\\(.)/gs, "$1") ?? single ?? back;
  }

  /** The longest name of a column that the text begins with, if a relation follows it. Any name may so go unquoted. */
  #spellingAt(text: string, follower = RELATION): string | undefined {
    const lower = text.toLowerCase();
    const lengths = this.#spellings
      .filter(
        ([each]) => each && lower.startsWith(each.toLowerCase()) && follower.test(text.slice(each.length)),
      )
      .map(([each]) => each.length);
    return lengths.length > 0
      ? text.slice(
          0,
          lengths.reduce((a, b) => Math.max(a, b)),
        )
      : undefined;
  }

  #takeSpelling(follower?: RegExp): string | undefined {
    const spelling = this.#spellingAt(this.rest, follower);
    this.rest = this.rest.slice(spelling?.length ?? 0);
    return spelling;
  }

  #columnNamed(name: string): Column {
    const lower = name.toLowerCase();
    const [, known] =
      this.#spellings.find(([each]) => each === name) ??
      this.#spellings.find(([each]) => each.toLowerCase() === lower) ??
      [];
    if (known) return known;
    // "lr" will do for "optimizer.lr", if it can mean nothing else.
    const plain = this.columns.filter(({ group }) => group !== "Best values" && group !== "Extremes");
    const ending = plain.filter((each) =>
      [".", "/"].some((mark) => each.name.toLowerCase().endsWith(mark + lower)),
    );
    const settings = ending.filter(({ group }) => group === "Hyperparameters");
    const [only, other] = settings.length > 0 ? settings : ending;
    if (only && !other) return only;
    const near = plain
      .map(({ name }) => ({
        name,
        edits: name.toLowerCase().includes(lower) ? 0 : distance(name.toLowerCase(), lower),
      }))
      .filter(({ edits }) => edits <= Math.max(2, name.length / 3))
      .sort((a, b) => a.edits - b.edits)
      .slice(0, MOST_SUGGESTED)
      .map((each) => `"${each.name}"`);
    const remedy = near.length > 0 ? `Did you mean ${near.join(" or ")}?` : "Columns lists them all.";
    throw new Slip(`No column is named "${name}". ${remedy}`);
  }

  #conditions(): Condition[] {
    const bound = this.#spellingAt(this.rest) === undefined ? this.#take(LOWER_BOUND) : null;
    if (bound) return this.#between(bound[1] ?? "", bound[2] ?? "");
    if (this.#take(ALTERNATIVE))
      throw new Slip('"or" joins the values of one column, as in optimizer = adam or sgd.');
    const name = this.#takeSpelling() ?? this.#quoted() ?? this.#take(/^[^\s,;|&<>=!~≤≥≠]*/)?.[0] ?? "";
    if (!RELATION.test(this.rest)) return [{ relation: "~", values: [name, ...this.#alternatives()] }];
    if (!name) throw new Slip(`Put a column's name before ${this.#take(RELATION)?.[1]}, as in lr < 1e-3.`);
    return [this.#comparison(this.#columnNamed(name))];
  }

  /** As in 1e-4 < lr < 1e-2, whose second half may be left out. */
  #between(value: string, sign: string): Condition[] {
    const name =
      this.#takeSpelling(/^(?:[\s,;&<>≤≥]|$)/) ?? this.#quoted() ?? this.#take(/^[^\s,;&<>≤≥]*/)?.[0];
    if (!name) throw new Slip(`Put a column's name after ${sign}.`);
    const column = this.#columnNamed(name);
    const mirrored = RELATIONS[sign]?.replace(/[<>]/, (each) => (each === "<" ? ">" : "<")) as Relation;
    const first = checked({ column, relation: mirrored, values: [value] });
    return RELATION.test(this.rest) ? [first, this.#comparison(column)] : [first];
  }

  #comparison(column: Column): Condition {
    const sign = this.#take(RELATION)?.[1] ?? "";
    const relation = RELATIONS[sign];
    if (!relation) throw new Slip(`${sign} is no comparison. Use <, <=, >, >=, =, != or ~.`);
    const value = this.#value();
    if (value === null) throw new Slip(`Put a value after "${column.name} ${sign}".`);
    return checked({ column, relation, values: [value, ...this.#alternatives()] });
  }

  #alternatives(): Condition["values"] {
    const values: Condition["values"] = [];
    while (this.#take(ALTERNATIVE)) {
      if (this.#spellingAt(this.rest) !== undefined)
        throw new Slip('"or" joins the values of one column, as in optimizer = adam or sgd.');
      const value = this.#value();
      if (value !== null) values.push(value);
    }
    return values;
  }

  /** Null if there is none. A number ends it, and text goes on until the next condition. */
  #value(): string | undefined | null {
    const quoted = this.#quoted();
    if (quoted !== undefined) return quoted;
    let value = this.#take(WORD)?.[0];
    if (value === undefined) return null;
    const goesOn = (): boolean =>
      !SEPARATOR.test(this.rest) &&
      !ALTERNATIVE.test(this.rest) &&
      !new RegExp(`^\\s*\\S*?\\s*${SIGNS}`).test(this.rest) &&
      this.#spellingAt(this.rest.trimStart()) === undefined;
    while (numberIn(value) === undefined && WORD.test(this.rest) && goesOn())
      value += this.#take(WORD)?.[0] ?? "";
    return value.toLowerCase() === MISSING ? undefined : value;
  }
}

function checked(condition: Condition): Condition {
  const { relation, values } = condition;
  if (/[<>]/.test(relation) && Number.isNaN(numberIn(values[0]) ?? NaN))
    throw new Slip(
      `${relation} needs a number, and "${values[0] ?? MISSING}" is not one. Use = or ~ for text.`,
    );
  return condition;
}

export function parseFilter(text: string | undefined, columns: readonly Column[]): Filter {
  return text ? new Parser(text, columns).parse() : { conditions: [], slips: [] };
}

function quoted(text: string): string {
  const isPlain = /^[\p{L}\p{N}_./+-]+$/u.test(text) && !["and", "or", MISSING].includes(text.toLowerCase());
  return isPlain ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** What `parseFilter` reads as the same conditions. Undefined for none. */
export function filterText(conditions: readonly Condition[]): string | undefined {
  const parts = conditions.map(({ column, relation, values }) => {
    const any = values.map((value) => (value === undefined ? MISSING : quoted(value))).join(" | ");
    return column ? `${quoted(column.name)} ${relation} ${any}` : any;
  });
  return parts.join(", ") || undefined;
}
