// The public types.

export type Mode = "TRAIN" | "EVAL" | "PREDICT" | "GLOBAL";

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

export interface TrialInfo {
  format: string;
  ended: boolean;
  /** In natural order. */
  workers: string[];
  /** Without GLOBAL. */
  modes: Mode[];
  problems: Problem[];
}

/** Every step, in global order, as columns. */
export interface Timeline {
  step: Float64Array;
  mode: Mode[];
  modeStep: Float64Array;
  complete: boolean[];
}

export interface TensorInfo {
  /** At the latest step; null where it was not saved or cannot be read. */
  dtype: Dtype | null;
  shape: number[] | null;
  /** The most that any step holds. */
  saved: "values" | "reductions" | "shape";
  /** The worker that answered, and at how many steps it recorded the tensor. */
  worker: string;
  stepCount: number;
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

/** A row for each step, or run of steps. Row `r` has the bins from `binStart[r]` up to `binStart[r + 1]`. */
export interface Histograms {
  /** The row's first and last step, by the count of the mode that was asked for. */
  step: Float64Array;
  lastStep: Float64Array;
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
});

/** Reads so far. `total` grows as more work is found. */
export interface Progress {
  done: number;
  total: number;
}

/** For any call that reads. */
export interface ReadOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

/** Narrows a question down. With a mode, steps are by that mode's own count. */
export interface Selection {
  mode?: Mode;
  /** By default, the first in natural order that recorded the tensor. */
  worker?: string;
}

export interface ByteRange {
  offset: number;
  size: number;
}

/**
 * Where a trial's bytes come from. Paths are relative to the trial and use `/`. Each method gives null for
 * what does not exist. A rejection becomes a problem of that file, except that a `TrialError` fails the call.
 */
export interface ByteSource {
  /** What messages call the trial. */
  readonly name: string;
  /** `folder` is `""` or ends with `/`. So does each subfolder's name in the result. */
  list(folder: string, signal?: AbortSignal): Promise<string[] | null>;
  /** The whole file if `range` is null. Fewer bytes than were asked for means that the file ends there. */
  read(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null>;
  size(path: string, signal?: AbortSignal): Promise<number | null>;
}

/** A path (in Node) or a URL; a picked folder's handle or files; or a source of your own. */
export type TrialSource = string | URL | FileSystemDirectoryHandle | Iterable<File> | ByteSource;

export interface Trial {
  /**
   * `problems` has what has been met so far. Unless `checkFiles` is false, the size of every event file is
   * checked first, once.
   */
  info(options?: ReadOptions & { checkFiles?: boolean }): Promise<TrialInfo>;
  /** Complete steps only, unless `incomplete` is true. */
  steps(options?: { mode?: Mode; incomplete?: boolean }): Promise<number[]>;
  /** `step` is global. */
  stepMode(step: number): Promise<{ mode: Mode; modeStep: number }>;
  /** The steps that `worker` wrote, or that any did. */
  timeline(options?: { worker?: string }): Promise<Timeline>;
  collections(): Promise<Record<string, string[]>>;
  /** In natural order. A string `regex` is a Python pattern, searched for anywhere in a name. */
  tensorNames(
    options?: Selection & { step?: number; collection?: string; regex?: string | RegExp },
  ): Promise<string[]>;
  tensorInfo(name: string, options?: Selection & ReadOptions): Promise<TensorInfo>;
  /** With `widen`, float16, bfloat16 and fp8 come as their numbers in a Float32Array, not as raw bits. */
  value(
    name: string,
    step: number,
    options?: Selection & ReadOptions & { widen?: boolean },
  ): Promise<TensorValue>;
  /** The reductions that a hook saved at a step, as it saved them. */
  reductions(name: string, step: number, options?: Selection & ReadOptions): Promise<SavedReductions>;
  series(name: string, options?: Selection & ReadOptions): Promise<Series>;
  histograms(name: string, options?: Selection & ReadOptions & HistogramOptions): Promise<Histograms>;
  /** Takes in what a running job has written since. */
  refresh(options?: ReadOptions): Promise<void>;
  /** Frees the trial's memory. Calls under way, and later ones, are rejected. */
  close(): Promise<void>;
}
