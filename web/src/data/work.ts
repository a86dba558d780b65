// The reads under way in one folder, for a progress bar and its Cancel button.
import type { Progress, ReadOptions } from "../../../wasm/src/types.js";
import { Observable } from "./observable.js";

/** Quicker work is not worth a flash on the screen. */
const UNSHOWN_MS = 400;

export class Cancelled extends Error {
  constructor() {
    super("Cancelled.");
  }
}

interface Job {
  label: string;
  controller: AbortController;
  isShown: boolean;
  progress?: Progress;
}

export class Work extends Observable {
  /** Tells when the last read is over. */
  readonly quieted = new Observable();
  readonly #jobs = new Set<Job>();

  get isIdle(): boolean {
    return this.#jobs.size === 0;
  }

  /** The oldest that has gone on for a while. */
  get shown(): Pick<Job, "label" | "progress"> | undefined {
    return [...this.#jobs].find((job) => job.isShown);
  }

  /** Settles once no read is under way, or after `milliseconds`. */
  idle(milliseconds: number): Promise<void> {
    if (this.isIdle) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        unsubscribe();
        resolve();
      };
      const timer = setTimeout(end, milliseconds);
      const unsubscribe = this.quieted.subscribe(end);
    });
  }

  async track<T>(
    label: string,
    read: (options: ReadOptions) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const job: Job = { label, controller: new AbortController(), isShown: false };
    const timer = setTimeout(() => {
      job.isShown = true;
      this.notify();
    }, UNSHOWN_MS);
    const onProgress = (progress: Progress): void => {
      job.progress = progress;
      if (job.isShown) this.notify();
    };
    this.#jobs.add(job);
    try {
      return await read({
        signal: AbortSignal.any([job.controller.signal, ...(signal ? [signal] : [])]),
        onProgress,
      });
    } finally {
      clearTimeout(timer);
      this.#jobs.delete(job);
      if (job.isShown) this.notify();
      if (this.isIdle) this.quieted.notify();
    }
  }

  cancel(): void {
    for (const job of this.#jobs) job.controller.abort(new Cancelled());
  }
}
