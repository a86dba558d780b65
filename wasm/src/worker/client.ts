// Engines whose work is done in one worker, which runs while any of them is open.
import { proxy, wrap, type Remote } from "comlink";
import type { Engine } from "../engine.js";
import type { SourceSpec } from "../sources/spec.js";
import type { Progress } from "../types.js";
import { loadModule, missingAsset, startWorker } from "./assets.js";
import { keepTrialErrors } from "./errors.js";
import type { PageSide, WorkerSide } from "./worker.js";

/** Long enough to get from finding a run to opening it. */
const IDLE_MS = 500;

keepTrialErrors();

class SharedThread {
  static #running?: SharedThread;

  readonly #worker = startWorker();
  readonly remote: Remote<WorkerSide> = wrap<WorkerSide>(this.#worker);
  /** Rejects if the worker's script cannot be run. */
  readonly failure = new Promise<never>((_, reject) => {
    this.#worker.addEventListener("error", () => {
      this.#retire();
      reject(missingAsset("worker.js"));
    });
  });
  #users = 0;
  #idle?: ReturnType<typeof setTimeout>;

  static acquire(): SharedThread {
    const thread = (SharedThread.#running ??= new SharedThread());
    thread.#users++;
    clearTimeout(thread.#idle);
    return thread;
  }

  release(): void {
    if (--this.#users > 0) return;
    this.#idle = setTimeout(() => {
      this.#retire();
      this.#worker.terminate();
    }, IDLE_MS);
  }

  #retire(): void {
    if (SharedThread.#running === this) SharedThread.#running = undefined;
  }
}

let nextId = 0;

export async function createWorkerEngine(spec: SourceSpec, folder: string): Promise<Engine> {
  const thread = SharedThread.acquire();
  const { remote } = thread;
  const engineId = nextId++;
  const listeners = new Map<number, (progress: Progress) => void>();
  const page: PageSide = {
    report: (id, progress) => listeners.get(id)?.(progress),
    source: spec.kind === "custom" ? spec.source : undefined,
  };
  const sent =
    spec.kind === "custom"
      ? { kind: "page" as const, name: spec.source.name, concurrency: spec.source.concurrency }
      : spec;
  try {
    const opened = loadModule().then((module) => remote.open(engineId, module, sent, folder, proxy(page)));
    await Promise.race([opened, thread.failure]);
  } catch (error) {
    thread.release();
    throw error;
  }

  let isOpen = true;
  return {
    call(request, signal, onProgress) {
      const id = nextId++;
      if (onProgress) listeners.set(id, onProgress);
      signal.addEventListener("abort", () => void remote.cancel(id));
      return remote.call(engineId, id, request).finally(() => listeners.delete(id));
    },
    close() {
      if (!isOpen) return;
      isOpen = false;
      void remote.close(engineId);
      thread.release();
    },
  };
}
