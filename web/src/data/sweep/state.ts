// What is known of many runs at one moment, without any of them being open.
import type { Hyperparameters, RunGroups, RunSummary, RunVerdict } from "../../../../wasm/src/sweep-types.js";

export interface RunRow {
  name: string;
  /** Each is absent until it has been worked out. */
  summary?: RunSummary;
  verdict?: RunVerdict;
  /** The settings that only its name gives. */
  named?: Hyperparameters;
  /** Of the group that it is in. */
  trouble?: string;
}

export class SweepState {
  #byName?: Map<string, RunRow>;

  constructor(
    readonly rows: readonly RunRow[],
    /** There once all have been read. It has no troubles until all have been checked. */
    readonly groups?: RunGroups,
    readonly isChecked = false,
    readonly errors: readonly unknown[] = [],
  ) {}

  get isRead(): boolean {
    return this.groups !== undefined;
  }

  row(name: string): RunRow | undefined {
    this.#byName ??= new Map(this.rows.map((row) => [row.name, row]));
    return this.#byName.get(name);
  }
}
