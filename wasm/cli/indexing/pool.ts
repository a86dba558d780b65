// Spreads steps over threads, and gives their outcomes back in order.
import { Worker } from "node:worker_threads";
import type { Job, Outcome } from "./job.js";
import type { Setup } from "./thread.js";

/** Enough to keep the threads busy while the main one seals a segment. */
const JOBS_AHEAD_PER_THREAD = 32;

interface Waiter {
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

class Thread {
  readonly waiters: Waiter[] = [];
  readonly worker: Worker;

  constructor(setup: Setup) {
    this.worker = new Worker(new URL("index-thread.js", import.meta.url), { workerData: setup });
    this.worker.on("message", (outcome: Outcome) => this.waiters.shift()?.resolve(outcome));
    this.worker.on("error", (error) => this.waiters.splice(0).forEach((waiter) => waiter.reject(error)));
  }

  perform(job: Job): Promise<Outcome> {
    this.worker.postMessage(job);
    return new Promise((resolve, reject) => this.waiters.push({ resolve, reject }));
  }
}

export class Pool {
  readonly #threads: Thread[];

  constructor(size: number, setup: Setup) {
    this.#threads = Array.from({ length: size }, () => new Thread(setup));
  }

  async *perform(jobs: Job[]): AsyncGenerator<Outcome> {
    const ahead: Promise<Outcome>[] = [];
    for (const job of jobs) {
      const idlest = this.#threads.reduce((a, b) => (b.waiters.length < a.waiters.length ? b : a));
      const outcome = idlest.perform(job);
      outcome.catch(() => undefined); // its turn may never come
      ahead.push(outcome);
      const oldest =
        ahead.length === JOBS_AHEAD_PER_THREAD * this.#threads.length ? ahead.shift() : undefined;
      if (oldest) yield await oldest;
    }
    for (const outcome of ahead) yield await outcome;
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }
}
