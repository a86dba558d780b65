// A rerun's ops in execution order, under their passes, modules and lines.
import { grouped } from "../../../../wasm/src/text.js";
import type { OpFigures, OpTrace, TracedOp } from "../../../../wasm/src/op-types.js";
import { briefPlaceOf } from "../../ui/code.js";
import { figure } from "../../ui/format.js";
import { closestMatches } from "../../ui/name-filter.js";

/** The ops that had a part in the failure besides its origin, in the order in which they act. */
const ROLES = {
  maskedBy: "masked its input",
  firstUsedBy: "first used it",
  madeNanIn: "made it NaN",
  hiddenBy: "hid it",
  escapedIn: "let it escape",
} as const;

export interface Accomplice {
  role: string;
  op: TracedOp;
  /** Among the trace's ops. Undefined if it was left out of them. */
  index?: number;
}

export type OpRow =
  | { kind: "pass"; op: TracedOp }
  /** Above the ops that one line made within one module. */
  | { kind: "line"; op: TracedOp; beginsModule: boolean; text: string; isInLibrary: boolean }
  | { kind: "op"; op: TracedOp; index: number; position: number };

export interface OpListing {
  rows: OpRow[];
  /** Of the ops that are among the rows. */
  indices: number[];
}

export function moduleOf({ module }: TracedOp): string {
  return module === null ? "outside the model" : module || "the model";
}

export function rangeOf({ min, max }: OpFigures): string {
  return min < max ? `${figure(min, 3)} to ${figure(max, 3)}` : figure(min, 3);
}

/** "3 NaN, 1 −inf" */
export function nonFiniteIn({ nan, positiveInf, negativeInf }: OpFigures): string {
  return Object.entries({ NaN: nan, "+inf": positiveInf, "−inf": negativeInf })
    .flatMap(([label, count]) => (count > 0 ? `${grouped(count)} ${label}` : []))
    .join(", ");
}

export function accomplicesOf({ origin, ops, originIndex }: OpTrace): Accomplice[] {
  return (Object.keys(ROLES) as (keyof typeof ROLES)[]).flatMap((member) => {
    const op = origin?.[member];
    if (!op) return [];
    // A trace gives these by value. Of twins, as in a loop, it means the nearest on that side of the origin.
    const wanted = JSON.stringify(op);
    const twins = ops.flatMap((each, at) => (each.op === op.op && JSON.stringify(each) === wanted ? at : []));
    const index =
      member === "maskedBy"
        ? twins.findLast((at) => at <= (originIndex ?? Infinity))
        : (twins.find((at) => at >= (originIndex ?? 0)) ?? twins.at(-1));
    return { role: ROLES[member], op, index };
  });
}

function searchedTextOf(op: TracedOp): string {
  const lines = [op.source, op.library].map((each) => each && `${each.file}:${each.line}`);
  return [op.op, op.pass, moduleOf(op), ...lines, op.output && nonFiniteIn(op.output)].join(" ");
}

export function listingOf({ ops }: OpTrace, search: string | undefined): OpListing {
  const listing: OpListing = { rows: [], indices: [] };
  let last: TracedOp | undefined;
  for (const [index, op] of closestMatches([...ops.entries()], search, ([, each]) => searchedTextOf(each))) {
    const beginsPass = op.pass !== last?.pass;
    const beginsModule = beginsPass || op.module !== last?.module;
    if (beginsPass) listing.rows.push({ kind: "pass", op });
    // One line of the user's may run a library's whole model, whose own lines then say more than a repeat of it.
    const beginsLine = op.source !== null && (beginsPass || op.source !== last?.source);
    const library = beginsLine ? null : op.library;
    const text = library ? `${briefPlaceOf(library)}: ${library.text ?? ""}` : (op.source?.text ?? "");
    if (beginsModule || beginsLine || op.library !== last?.library)
      listing.rows.push({ kind: "line", op, beginsModule, text, isInLibrary: library !== null });
    listing.rows.push({ kind: "op", op, index, position: listing.indices.push(index) });
    last = op;
  }
  return listing;
}
