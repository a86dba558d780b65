// Spreads calls to the core over threads, and gives their outcomes back in order.
import { Worker } from "node:worker_threads";
import type { Request } from "../src/engine.js";
import { loadModule } from "../src/node-module.js";
import type { Setup } from "./job-thread.js";

interface Waiter {
  resolve(outcome: Uint8Array): void;
  reject(error: unknown): void;
}

class Thread {
  readonly waiters: Waiter[] = [];
  readonly worker: Worker;

  constructor(setup: Setup) {
    this.worker = new Worker(new URL("job-thread.js", import.meta.url), { workerData: setup });
    this.worker.on("message", (outcome: Uint8Array) => this.waiters.shift()?.resolve(outcome));
    this.worker.on("error", (error) => this.waiters.splice(0).forEach((waiter) => waiter.reject(error)));
  }

  perform(call: Request): Promise<Uint8Array> {
    this.worker.postMessage(call);
    return new Promise((resolve, reject) => this.waiters.push({ resolve, reject }));
  }
}

const pool: Thread[] = [];
const outcomes: Promise<Uint8Array>[] = [];

export async function startJobs({ path, threads }: { path: string; threads: number }): Promise<void> {
  const module = await loadModule();
  while (pool.length < threads) pool.push(new Thread({ module, path }));
}

export function nextJob({ calls }: { calls: Request[] }): Promise<Uint8Array> | undefined {
  for (const call of calls) {
    const outcome = pool.reduce((a, b) => (b.waiters.length < a.waiters.length ? b : a)).perform(call);
    outcome.catch(() => undefined); // its turn may never come
    outcomes.push(outcome);
  }
  return outcomes.shift();
}

export async function stopJobs(): Promise<void> {
  await Promise.all(pool.map(({ worker }) => worker.terminate()));
}
