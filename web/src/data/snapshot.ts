// A run as it stood at one refresh, and the answers about it.
import type {
  ListedTensor,
  ReadOptions,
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

export class Snapshot {
  /** A read may have met damage, which the run has yet to ask about. */
  hasUnnotedReads = false;
  readonly #id = snapshots++;
  readonly #byName: Map<string, ListedTensor>;

  private constructor(
    readonly trial: Trial,
    readonly work: Work,
    readonly info: TrialInfo,
    readonly steps: Steps,
    /** In the order of execution. */
    readonly tensors: readonly ListedTensor[],
  ) {
    this.#byName = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  }

  /** Gives `earlier` itself if the run has not changed since. */
  static async take(trial: Trial, work: Work, earlier?: Snapshot): Promise<Snapshot> {
    const [info, timeline, listed] = await Promise.all([
      trial.info({ checkFiles: false }),
      trial.timeline(),
      earlier ? undefined : trial.tensors(),
    ]);
    const steps = new Steps(timeline);
    if (earlier && progressOf(earlier.info, earlier.steps) === progressOf(info, steps)) return earlier;
    const tensors = listed ?? (await trial.tensors());
    const isSame = (tensor: ListedTensor, at: number): boolean => tensor.name === earlier?.tensors[at]?.name;
    // The same list, so that what is built from it need not be built again.
    const kept =
      tensors.length === earlier?.tensors.length && tensors.every(isSame) ? earlier.tensors : tensors;
    return new Snapshot(trial, work, info, steps, kept);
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

  tensorInfo(
    name: string,
    wish: { worker?: string; step?: number },
    signal: AbortSignal,
  ): Promise<TensorInfo> {
    return this.ask(
      [`Reading ${name}`, "info", wish],
      (trial, options) => trial.tensorInfo(name, { ...wish, ...options }),
      signal,
    );
  }
}

function progressOf(info: TrialInfo, { timeline }: Steps): string {
  const { step, complete, wallTime } = timeline;
  return JSON.stringify([
    { ...info, problems: undefined },
    step.length,
    step.at(-1),
    wallTime.at(-1),
    complete.lastIndexOf(true),
  ]);
}
