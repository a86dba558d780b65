// Spreads calls to the core over threads, and gives their outcomes back in order.
import { Worker } from "node:worker_threads";
import type { Request } from "../src/engine.js";
import { loadModule } from "../src/node-module.js";
import type { Setup } from "./job-thread.js";

interface Job {
  outcome?: Uint8Array;
}

interface Thread {
  worker: Worker;
  /** Its jobs that have no outcome yet, oldest first. */
  jobs: Job[];
}

const pool: Thread[] = [];
const queue: Job[] = [];
let crash: Error | undefined;
let onOutcome = (): void => undefined;

export async function startJobs({ path, threads }: { path: string; threads: number }): Promise<void> {
  const workerData: Setup = { module: await loadModule(), path };
  while (pool.length < threads) {
    const worker = new Worker(new URL("job-thread.js", import.meta.url), { workerData });
    const jobs: Job[] = [];
    worker.on("message", (outcome: Uint8Array) => {
      const job = jobs.shift();
      if (job) job.outcome = outcome;
      onOutcome();
    });
    worker.on("error", (error) => {
      crash = error;
      onOutcome();
    });
    pool.push({ worker, jobs });
  }
}

export async function runJobs({ calls, most }: { calls: Request[]; most: number }): Promise<Uint8Array> {
  for (const call of calls) {
    const idlest = pool.reduce((a, b) => (b.jobs.length < a.jobs.length ? b : a));
    const job = {};
    queue.push(job);
    idlest.jobs.push(job);
    idlest.worker.postMessage(call);
  }
  while (!crash && !queue[0]?.outcome) await new Promise<void>((resolve) => (onOutcome = resolve));
  if (crash) throw crash;
  const ready: Uint8Array[] = [];
  for (; ready.length < most && queue[0]?.outcome; queue.shift()) ready.push(queue[0].outcome);
  return Buffer.concat(ready);
}

export async function stopJobs(): Promise<void> {
  await Promise.all(pool.map(({ worker }) => worker.terminate()));
}
