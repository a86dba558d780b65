// The public types.
import type {
  CheckConfig,
  CustomFinding,
  Level,
  Report,
  ReportFormat,
  RuleParameters,
} from "./check-types.js";
import type { OpTrace } from "./op-types.js";
import type { Mode } from "./mode.js";
import type { OpenOptions, ReadOptions, TrialSource } from "./source-types.js";

export type * from "./source-types.js";

export type { Mode };

/** The array that holds each dtype's elements. Narrow floats are raw bits; complex numbers are pairs. */
export interface DataOf {
  bool: Uint8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  float8_e4m3fn: Uint8Array;
  float8_e5m2: Uint8Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
  complex64: Float32Array;
  complex128: Float64Array;
  string: string[];
}

export type Dtype = keyof DataOf;

export interface TensorValue {
  dtype: Dtype;
  shape: number[];
  /** In C order. */
  data: DataOf[Dtype];
}

/** Something in the trial that could not be read. The rest still can. */
export interface Problem {
  /** Relative to the trial. */
  file: string;
  cause: string;
  remedy: string;
  /** The three above, as one line. */
  message: string;
}

/** The time that recording took on the training threads, out of `runSeconds`, in so many steps. */
export interface RecordingCost {
  seconds: number;
  runSeconds: number;
  steps: number;
}

export interface TrialInfo {
  format: "smdebug" | "tensorboard" | "tfdbg";
  /** Never true of a TensorBoard log or a tfdbg dump, which have no such marker. */
  ended: boolean;
  /** In natural order. */
  workers: string[];
  /** Without GLOBAL. */
  modes: Mode[];
  /** How many of the steps the digest answers for. */
  digest: "whole" | "partial" | "none";
  /** 1, and one more for each time that the run was resumed. */
  attempts: number;
  /** Only if restarts replaced any: how many steps, or points of a log. Earlier attempts have them. */
  replaced?: number;
  /** What a TensorBoard log holds that cannot be shown, such as audio, and under which tags. */
  notShown: { kind: string; names: string[] }[];
  /** Only if the recorder left anything out: sentences that say what, and why. */
  omissions?: string[];
  /** Only if the recorder measured it: of the worker with the greatest share, and without the dearer first steps. */
  cost?: RecordingCost & { worker: string; afterStart?: RecordingCost };
  /** Only of a log or a dump: how much of its files has been read, which grows with each new point. */
  logBytes?: number;
  /** Only of a copy that `trialscope pack` made without the run's data. */
  valuesLeftOut?: true;
  problems: Problem[];
}

/** What a run's files can tell. shared/catalog/traits.h explains each. */
export interface RunTraits {
  hasEndMarker: boolean;
  hasCommonSteps: boolean;
  hasCollections: boolean;
  observesPasses: boolean;
  tracesOps: boolean;
  takesDigest: boolean;
  howToKeepValues?: string;
}

export interface Revision {
  /** It changes whenever the run that is shown does, so answers may be kept while it stays the same. */
  fingerprint: number;
  /** How many times another run has been found in this one's place since it was opened. */
  replacements: number;
}

export interface Verdict {
  /** True if there are no problems. */
  ok: boolean;
  /** Those in event files. `unchecked` ones are well formed, but have no checksum. */
  records: { sound: number; unchecked: number; damaged: number };
  /** How many steps were checked in the digest, counting each worker's. */
  digestSteps: number;
  problems: Problem[];
}

/** Every step, in global order, as columns. A step of a TensorBoard log comes once for each of its modes. */
export interface Timeline {
  step: Float64Array;
  mode: Mode[];
  modeStep: Float64Array;
  complete: boolean[];
  /** The rest is from the digest or the log, and NaN or null for a step that it lacks. Seconds since 1970. */
  wallTime: Float64Array;
  /** From 0. */
  attempt: Float64Array;
  /** How many tensors hold NaN, and how many an infinity, summed over workers. */
  nanTensors: Float64Array;
  infTensors: Float64Array;
  /** The first of those in execution order. */
  firstNonFinite: (string | null)[];
}

/** `statistics` is a tensor's type, statistics and histogram, without its value. */
export type Saved = "values" | "statistics" | "reductions" | "shape";

/** What the job, or a tfdbg dump, said of a tensor. */
export interface TensorDescription {
  /** Such as `encoder.layer3`. */
  module: string | null;
  /** The tensor that this is the gradient, optimizer state or update of, or that its op was applied to. */
  of?: string;
  /** What computed it, or what an input enters, such as `Conv2d`. */
  op?: string;
  /** `file:line`. A dump adds `: code`. */
  source?: string | null;
}

export interface TensorInfo extends TensorDescription {
  /** At the latest step; null where it was not saved or cannot be read. */
  dtype: Dtype | null;
  shape: number[] | null;
  /** The most that any step holds. */
  saved: Saved;
  /** As the job gave it, such as `gradient`. */
  role: string | null;
  /** The worker that answered, and at how many steps it recorded the tensor. */
  worker: string;
  stepCount: number;
}

/** What a tensor is for: as the job said, or else as its name and collections suggest. */
export type TensorKind =
  | "weight"
  | "bias"
  | "input"
  | "activation"
  | "loss"
  | "gradient"
  | "gradient_norm"
  | "learning_rate"
  | "loss_scale"
  | "skipped"
  | "output_gradient"
  | "update_ratio"
  | "dead_units"
  | "buffer"
  | "optimizer_state"
  | "dropped"
  | "metric"
  | "image"
  | "text"
  | "other";

/** Its `kind` and `of` are guessed from names where the job did not give them. */
export interface ListedTensor extends TensorDescription {
  name: string;
  kind: TensorKind;
  /** How to show it: as a curve, before or after the other curves, among classes, or in a ranking of features. */
  traits?: ("curve" | "headline" | "bookkeeping" | "labels" | "predictions" | "importance")[];
  /** The name without the words that only tell its kind or its data, if it has any: `loss` for `val_loss`. */
  stem?: string;
}

/** For each axis from the first: from `start` up to `stop`, or null for all of it. */
export type Slice = readonly (readonly [start: number, stop: number] | null)[];

export interface RepeatOptions {
  /** Which of a log's points at the step, counting from 0. The last by default. */
  repeat?: number;
}

export interface ValueOptions extends RepeatOptions {
  /** Gives float16, bfloat16 and fp8 as their numbers in a Float32Array, not as raw bits. */
  widen?: boolean;
  /** Reads only this part. No axis is dropped, and a range ends where its axis does. */
  slice?: Slice;
}

/** As the job encoded it. */
export interface LoggedImage {
  /** `image/png`, `image/jpeg`, `image/gif`, or `application/octet-stream` if it is none of those. */
  type: string;
  width: number;
  height: number;
  data: Uint8Array;
}

export interface SavedReductions {
  /** null unless the shape was saved too. */
  shape: number[] | null;
  /** By name, such as `min` or `abs_max`. */
  values: Record<string, number>;
}

/** A row for each step at which one worker recorded a tensor. What is not known is NaN. */
export interface Series {
  /** By the count of the mode that was asked for. */
  step: Float64Array;
  globalStep: Float64Array;
  /** Of all elements. */
  count: Float64Array;
  /** These six are of the finite elements. Complex numbers count by magnitude. */
  min: Float64Array;
  max: Float64Array;
  mean: Float64Array;
  std: Float64Array;
  l1: Float64Array;
  l2: Float64Array;
  /** How many elements are NaN, infinite and zero. */
  nan: Float64Array;
  inf: Float64Array;
  zeros: Float64Array;
  /** Sums of {@link RowFlag}. */
  flags: Float64Array;
  /** Only for a tensor of one element. */
  value?: Float64Array;
}

export type Statistic = "count" | "min" | "max" | "mean" | "std" | "l1" | "l2" | "nan" | "inf" | "zeros";

/** One statistic of every tensor. A point is a run of neighbouring steps. */
export interface Overview {
  /** In the order in which they were first recorded. */
  names: string[];
  /** Each point's first and last step, by the count of the mode that was asked for. */
  step: Float64Array;
  lastStep: Float64Array;
  globalStep: Float64Array;
  lastGlobalStep: Float64Array;
  /** By name, then by point: the least and the greatest that the tensor's series has there, or NaN. */
  low: Float64Array[];
  high: Float64Array[];
  /** Likewise: sums of {@link RowFlag} for any of its steps, or NaN if it was recorded at none. */
  flags: Float64Array[];
}

/** The first and the last, both included. */
export type StepSpan = readonly [first: number, last: number];

export interface OverviewOptions {
  /** 500 by default. */
  maxPoints?: number;
  /** Only these tensors. A name that the trial lacks is passed over. */
  names?: readonly string[];
  /** Only these steps. A point of many steps at either end may take in up to 15 beyond it. */
  globalSteps?: StepSpan;
}

/** One row of a {@link Series}, with the tensor that it is of. `value` is NaN unless that has one element. */
export type TracedTensor = { name: string } & Pick<TensorInfo, "saved" | "role" | keyof TensorDescription> &
  Record<Statistic | "flags" | "value", number>;

export interface TracedStep {
  globalStep: number;
  worker: string;
  mode: Mode;
  /** By that mode's count. */
  step: number;
  /** The size of what `trialscope.replay` restores it from, or 0. */
  replayBytes: number;
}

/** One worker's step. */
export interface Trace {
  worker: string;
  /** In the order in which they were written, which for a hook is the order of execution. */
  tensors: TracedTensor[];
}

/** A row for each step, or run of steps. Row `r` has the bins from `binStart[r]` up to `binStart[r + 1]`. */
export interface Histograms {
  /** The row's first and last step, by the count of the mode that was asked for. */
  step: Float64Array;
  lastStep: Float64Array;
  globalStep: Float64Array;
  lastGlobalStep: Float64Array;
  /** Sums of {@link RowFlag}, for any of its steps. */
  flags: Float64Array;
  binStart: Float64Array;
  /** By bin: ascending within a row, of finite elements, and never empty. Zeros have a bin from 0 to 0. */
  lower: Float64Array;
  upper: Float64Array;
  count: Float64Array;
  /** For each quantile that was asked for, its value in each row. */
  quantiles: Float64Array[];
}

export interface HistogramOptions {
  /** With more steps than this, neighbours are merged. */
  maxRows?: number;
  /** From 0 to 1. */
  quantiles?: number[];
  /** Only these steps. */
  globalSteps?: StepSpan;
  /** Only these rows of the series, both included, or of what `globalSteps` leaves of it. */
  rows?: readonly [first: number, last: number];
}

/** A classifier's stored labels against its predictions. */
export interface Confusion {
  /** The two tensors' names. */
  labels: string;
  predictions: string;
  /** By the count of the mode that was asked for. */
  step: number;
  /** By label, then by prediction. */
  counts: Float64Array[];
}

export interface ConfusionOptions {
  /** The last that stored them, by default. */
  step?: number;
  /** By default they are found by their names and collections. */
  labels?: string;
  predictions?: string;
}

/** The bits of {@link Series.flags}. */
export const RowFlag = Object.freeze({
  nan: 1,
  positiveInf: 2,
  negativeInf: 4,
  /** The row comes from saved reductions, not from a value. */
  fromReductions: 8,
  /** The record is damaged or missing; `info().problems` says how. */
  unreadable: 16,
  /** It holds a NaN or an infinity, and what was recorded does not tell which. */
  nanOrInf: 32,
});

/** Narrows a question down. With a mode, steps are by that mode's own count. */
export interface Selection {
  mode?: Mode;
  /** By default, the first in natural order that recorded the tensor. */
  worker?: string;
}

export interface Trial {
  /**
   * `problems` has what has been met so far. Unless `checkFiles` is false, the size and the start of every event
   * file are checked first, once.
   */
  info(options?: ReadOptions & { checkFiles?: boolean }): Promise<TrialInfo>;
  /** Complete steps only, unless `incomplete` is true. */
  steps(options?: { mode?: Mode; incomplete?: boolean }): Promise<number[]>;
  /** `step` is global. */
  stepMode(step: number): Promise<{ mode: Mode; modeStep: number }>;
  /** The steps that `worker` wrote, or that any did. */
  timeline(options?: { worker?: string }): Promise<Timeline>;
  collections(): Promise<Record<string, string[]>>;
  /** Those of a TensorBoard log. Empty if it has none. */
  hyperparameters(): Promise<Record<string, string | number | boolean>>;
  /** What `watch` noted of the job: its `command`, `commit`, whether the tree was `dirty`, and versions by package. */
  environment(): Promise<Record<string, string>>;
  /** In natural order. A string `regex` is a Python pattern, searched for anywhere in a name. */
  tensorNames(
    options?: Selection & { step?: number; collection?: string; regex?: string | RegExp },
  ): Promise<string[]>;
  /** In the order in which they were first recorded, which for a hook is the order of execution. */
  tensors(options?: Selection): Promise<ListedTensor[]>;
  /** With a `step`, it is about that step alone. */
  tensorInfo(name: string, options?: Selection & ReadOptions & { step?: number }): Promise<TensorInfo>;
  /** The steps at which its value was stored, and not only its statistics. With no worker, by any. */
  storedSteps(name: string, options?: Selection): Promise<number[]>;
  value(name: string, step: number, options?: Selection & ReadOptions & ValueOptions): Promise<TensorValue>;
  /** For a tensor of the kind `image`. */
  images(
    name: string,
    step: number,
    options?: Selection & ReadOptions & RepeatOptions,
  ): Promise<LoggedImage[]>;
  /** The index of the stored value's first NaN or infinity, or of the first of one kind; null if it has none. */
  firstNonFinite(
    name: string,
    step: number,
    options?: Selection & ReadOptions & { kind?: "nan" | "inf" },
  ): Promise<number[] | null>;
  /** The reductions that a hook saved at a step, as it saved them. */
  reductions(name: string, step: number, options?: Selection & ReadOptions): Promise<SavedReductions>;
  series(name: string, options?: Selection & ReadOptions): Promise<Series>;
  histograms(name: string, options?: Selection & ReadOptions & HistogramOptions): Promise<Histograms>;
  overview(statistic: Statistic, options?: Selection & ReadOptions & OverviewOptions): Promise<Overview>;
  /** One for each statistic, in a single reading. */
  overviews(
    statistics: readonly Statistic[],
    options?: Selection & ReadOptions & OverviewOptions,
  ): Promise<Overview[]>;
  trace(step: number, options?: Selection & ReadOptions): Promise<Trace>;
  /** The steps that were run again op by op, in order. */
  tracedSteps(): Promise<TracedStep[]>;
  /** Null if the step was not traced. With no `worker`, it is of the first that traced it. */
  ops(step: number, options?: Selection & ReadOptions): Promise<OpTrace | null>;
  confusion(options?: Selection & ReadOptions & ConfusionOptions): Promise<Confusion>;
  /** Reads every record, and holds it to its checksum. */
  verify(options?: ReadOptions): Promise<Verdict>;
  /** Runs rules on the trial. A rule that fires is in the report; only bad options or an unreadable trial reject. */
  check(options?: CheckOptions): Promise<Report>;
  /** As `trialscope check --format` prints it. */
  formatReport(report: Report, format?: ReportFormat): Promise<string>;
  /** Takes in what has been written since: more steps, a resumed run, or another run in this one's place. */
  refresh(options?: ReadOptions): Promise<void>;
  /** As of the last refresh. A call that meets a changed file refreshes the trial too. */
  revision(): Promise<Revision>;
  /** For the viewer, and free to change. */
  traits(): Promise<RunTraits>;
  /** Frees the trial's memory. Calls under way, and later ones, are rejected. */
  close(): Promise<void>;
}

export interface Run {
  /** Its path, or the folder's name if the folder searched is itself the run. */
  name: string;
  /** From the folder searched, with `/` between names. `""` for that folder. */
  path: string;
  format: TrialInfo["format"];
  /** With the headers that it was found with, unless others are given. */
  open(options?: OpenOptions): Promise<Trial>;
}

export interface CustomRule {
  name: string;
  /** An error by default. */
  level?: Level;
  advice?: string;
  /** Gives its findings, none if it passes; or the reason why it cannot be evaluated. */
  check(trial: Trial): Promise<CustomFinding[] | { reason: string }> | CustomFinding[] | { reason: string };
}

/** `"Name"`, `"Name:key=value,..."`, `"defaults"`, or `{ rule: "Name", key: value }`. */
export type RuleChoice = string | ({ rule: string } & RuleParameters) | CustomRule;

export interface CheckOptions extends ReadOptions {
  /** Only these, unless there is a config too. By default, all that apply. */
  rules?: RuleChoice[];
  /** Another run to compare with. One that is open is left open. */
  baseline?: Trial | TrialSource;
  /** Fails on warnings too. */
  strict?: boolean;
  /** A config, or its file's text. */
  config?: CheckConfig | string;
  /** That file's path, for messages and for the baseline that it names. */
  configPath?: string;
  /** Refreshes and checks again, until a rule fails or the run ends. */
  follow?: boolean;
  /** Checks once, but as `follow` would: a run that has not ended may yet record what it lacks. */
  running?: boolean;
  /** Called with each report along the way. */
  onReport?: (report: Report) => void;
}
