// What was worked out beforehand for a source that holds only part of its runs, as a packed report does.
import type { Report } from "../../../../wasm/src/check-types.js";
import type { RunSummary, RunVerdict } from "../../../../wasm/src/sweep-types.js";
import type { ByteSource, TrialSource } from "../../../../wasm/src/types.js";

export interface Prepared {
  runs: readonly RunSummary[];
  verdicts: readonly { name: string; verdict: RunVerdict }[];
  /** These three are by the run's name. */
  sources: ReadonlyMap<string, ByteSource>;
  reports: ReadonlyMap<string, Report>;
  /** A sentence on what a run lacks. */
  leftOut: ReadonlyMap<string, string>;
}

const known = new WeakMap<object, Prepared>();

/** Call it before the source is given to an element. */
export function prepare(source: TrialSource & object, prepared: Prepared): void {
  known.set(source, prepared);
}

export function preparedFor(source: TrialSource): Prepared | undefined {
  return typeof source === "string" ? undefined : known.get(source);
}
