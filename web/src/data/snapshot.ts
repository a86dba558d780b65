// A run as it stood at one refresh, and the answers about it.
import { pickRows, rowLabelsOf } from "../../../wasm/src/row-labels.js";
import type {
  ListedTensor,
  Mode,
  ReadOptions,
  Revision,
  RunTraits,
  Series,
  TensorInfo,
  Trial,
  TrialInfo,
} from "../../../wasm/src/types.js";
import { Answers } from "./answers.js";
import { Steps } from "./steps.js";
import type { Work } from "./work.js";

/** One budget for all runs, however many are open. */
const answers = new Answers();
let snapshots = 0;

/** A log has no end marker, so it counts as running for this long after its last point. */
const LOG_SILENCE_SECONDS = 600;

/** A log's has these two. In any other, each row has its step's. */
export type ModalSeries = Series & { mode?: Mode; wallTime?: Float64Array };

type NamesByMode = (readonly [Mode, Set<string>])[];

function namesByMode(trial: Trial, modes: Mode[]): Promise<NamesByMode> {
  return Promise.all(modes.map(async (mode) => [mode, new Set(await trial.tensorNames({ mode }))] as const));
}

export class Snapshot {
  /** A read may have met damage, which the run has yet to ask about. */
  hasUnnotedReads = false;
  readonly #id = snapshots++;
  readonly #byName: Map<string, ListedTensor>;

  private constructor(
    readonly trial: Trial,
    readonly work: Work,
    readonly revision: Revision,
    readonly info: TrialInfo,
    readonly traits: RunTraits,
    readonly steps: Steps,
    /** In the order of execution. */
    readonly tensors: readonly ListedTensor[],
    private readonly namesByMode: NamesByMode,
  ) {
    this.#byName = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  }

  /** Gives `earlier` itself if the run has not changed since. */
  static async take(trial: Trial, work: Work, earlier?: Snapshot): Promise<Snapshot> {
    const [revision, info, traits, timeline, listed] = await Promise.all([
      trial.revision(),
      trial.info({ checkFiles: false }),
      trial.traits(),
      trial.timeline(),
      earlier ? undefined : trial.tensors(),
    ]);
    if (earlier && stateOf(earlier.revision, earlier.info) === stateOf(revision, info)) return earlier;
    const steps = new Steps(timeline, !traits.hasCommonSteps && !traits.tracesOps);
    const tensors = listed ?? (await trial.tensors());
    const isSame = (tensor: ListedTensor, at: number): boolean =>
      JSON.stringify(tensor) === JSON.stringify(earlier?.tensors[at]);
    // The same list, so that what is built from it need not be built again.
    const kept =
      tensors.length === earlier?.tensors.length && tensors.every(isSame) ? earlier.tensors : tensors;
    return new Snapshot(
      trial,
      work,
      revision,
      info,
      traits,
      steps,
      kept,
      await namesByMode(trial, steps.isLog ? info.modes : []),
    );
  }

  /** A TensorBoard log. */
  get isLog(): boolean {
    return this.steps.isLog;
  }

  /** A dump in a mode that does not tell which outputs were finite. */
  get lacksHealth(): boolean {
    const { nanTensors, firstNonFinite } = this.steps.timeline;
    return this.traits.tracesOps && nanTensors.every(Number.isNaN) && !firstNonFinite.some(Boolean);
  }

  /** Whether its job seems to be running. */
  get isLive(): boolean {
    if (this.traits.hasEndMarker) return !this.info.ended;
    const since = Date.now() / 1000 - LOG_SILENCE_SECONDS;
    return this.steps.timeline.wallTime.findLastIndex((time) => time > since) >= 0;
  }

  /** Those of a log's tag. */
  modesOf(name: string): [Mode, ...Mode[]] {
    const [first = "GLOBAL", ...others] = this.namesByMode.flatMap(([mode, names]) =>
      names.has(name) ? mode : [],
    );
    return [first, ...others];
  }

  tensor(name: string | undefined): ListedTensor | undefined {
    return name === undefined ? undefined : this.#byName.get(name);
  }

  /** `key` stands for the question. Its first item is what the progress bar calls it. */
  ask<T>(
    key: readonly [label: string, ...unknown[]],
    read: (trial: Trial, options: ReadOptions) => Promise<T>,
    signal: AbortSignal,
  ): Promise<T> {
    return answers.get(JSON.stringify([this.#id, key]), (shared) => this.read(key[0], read, shared), signal);
  }

  /** Without the cache. */
  read<T>(
    label: string,
    read: (trial: Trial, options: ReadOptions) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const reading = (options: ReadOptions): Promise<T> =>
      read(this.trial, options).finally(() => (this.hasUnnotedReads = true));
    return this.work.track(label, reading, signal);
  }

  /** Of every mode. It has no rows if that worker never recorded the tensor. */
  series(name: string, worker: string | undefined, signal: AbortSignal): Promise<Series> {
    return this.ask(
      [`Reading ${name}`, "series", worker],
      (trial, options) => trial.series(name, { worker, ...options }),
      signal,
    );
  }

  /** Every row once, in series whose rows' modes can be told. */
  async seriesByMode(
    name: string,
    worker: string | undefined,
    signal: AbortSignal,
  ): Promise<[ModalSeries, ...ModalSeries[]]> {
    if (!this.isLog) return [await this.series(name, worker, signal)];
    return this.ask(
      [`Reading ${name}`, "series by mode", worker],
      (_, options) => this.readByMode(name, worker, options),
      signal,
    );
  }

  /** Without the cache, or a progress bar of its own. */
  async readByMode(
    name: string,
    worker: string | undefined,
    options?: ReadOptions,
  ): Promise<[ModalSeries, ...ModalSeries[]]> {
    const { trial } = this;
    if (!this.isLog) return [await trial.series(name, { worker, ...options })];
    const selection = { worker: worker ?? this.info.workers[0] ?? "" };
    // Together, so that no refresh comes between them.
    const [series, { wallTime, rowsByMode }] = await Promise.all([
      trial.series(name, { ...selection, ...options }),
      rowLabelsOf(trial, name, selection),
    ]);
    const columns = Object.entries({ ...series, wallTime });
    const [first = series, ...others] = [...rowsByMode].map(([mode, rows]): ModalSeries => ({
      ...series,
      ...Object.fromEntries(columns.map(([key, column]) => [key, pickRows(column, rows)])),
      mode,
    }));
    return [first, ...others];
  }

  tensorInfo(
    name: string,
    wish: { worker?: string; mode?: Mode; step?: number },
    signal: AbortSignal,
  ): Promise<TensorInfo> {
    return this.ask(
      [`Reading ${name}`, "info", wish],
      (trial, options) => trial.tensorInfo(name, { ...wish, ...options }),
      signal,
    );
  }
}

function stateOf(revision: Revision, info: TrialInfo): string {
  return JSON.stringify([revision, { ...info, problems: undefined }]);
}
