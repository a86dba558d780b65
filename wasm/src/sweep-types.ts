// The public types for many runs at once. docs/guides/sweeps.md explains them.
import type { Level } from "./check-types.js";
import type { Mode, ReadOptions, Run, TensorKind } from "./types.js";

/** Nested settings have dots in their names, and a list is its JSON text. */
export type Hyperparameters = Record<string, string | number | boolean>;

/** One scalar of a run, in one mode. */
export interface MetricSummary {
  name: string;
  mode: Mode;
  kind: TensorKind;
  /** Which way is better, if its name says. */
  goal?: "min" | "max";
  /** What a trainer logs about itself, such as the epoch or a timing. */
  bookkeeping?: true;
  /** Of its points. */
  count: number;
  last: number;
  /** Of its finite values, and NaN if it has none. */
  min: number;
  max: number;
}

export interface RunSummary extends Pick<Run, "name" | "path" | "format"> {
  /** Why it could not be read. The rest is then empty. */
  error?: string;
  /** It changes when the run does. */
  fingerprint: number;
  /** Global. */
  lastStep?: number;
  /** Of its latest record, in seconds since 1970. */
  lastTime?: number;
  /** Only a run with an end marker has this. */
  ended?: boolean;
  hyperparameters: Hyperparameters;
  /** What `watch` noted of the job: its command line, versions and commit. */
  environment: Record<string, string>;
  metrics: MetricSummary[];
}

/** A run's check, in brief. */
export interface RunVerdict {
  standing: "failed" | "no_verdict" | "warned" | "incomplete" | "passed";
  /** What went wrong, in words that follow the run's name, such as "diverged". Absent if no rule fired. */
  trouble?: string;
  /** The other things that did. */
  also?: string[];
  rule?: string;
  /** That rule's first finding, or why there is no verdict. */
  message?: string;
}

export interface JudgedRun extends Pick<RunSummary, "name" | "hyperparameters"> {
  environment?: RunSummary["environment"];
  verdict?: RunVerdict;
}

/** The runs that went wrong in one way. */
export interface Trouble {
  trouble: string;
  level: Level;
  runs: string[];
  /** Such as "9 of 40 diverged, all with lr ≥ 0.003; none of the others did." */
  message: string;
  /** What holds for each of these runs and for no other, if anything does. */
  conditions: { setting: string; relation: "=" | "≥" | "≤" | "≠"; value: string | number | boolean }[];
}

export interface RunGroups {
  /** For each run in turn, the settings that only its name gives, as in "lr=0.01". */
  named: Hyperparameters[];
  /** The settings that differ between the runs. Those that only name a run or its folder are left out, as is one that comes with a class, such as Adam's betas. */
  differing: string[];
  /** Each has two or more runs that are known to differ by their seed alone. */
  seeds: { label: string; runs: string[] }[];
  /** The gravest first. */
  troubles: Trouble[];
}

export interface SweepOptions<Item> extends ReadOptions {
  /** Gets the results that are new or have changed, in batches, as they come. */
  onBatch?: (batch: Item[]) => void;
  /** Told if a folder could not be searched, so that runs may be missing. */
  onWarning?: (message: string) => void;
}

/** The runs under a folder. None of them is kept open. */
export interface Sweep {
  /** In natural order. Each call finds new runs, and reads again only those that have changed. The others are the same objects as before. */
  runs(options?: SweepOptions<RunSummary>): Promise<RunSummary[]>;
  /** The same runs as `runs` last gave, by the default rules. Only those that have changed are checked again. */
  verdicts(options?: SweepOptions<Required<JudgedRun>>): Promise<Required<JudgedRun>[]>;
  /** It reads nothing, so the runs may be from several sweeps. */
  group(runs: readonly JudgedRun[]): Promise<RunGroups>;
  close(): Promise<void>;
}
