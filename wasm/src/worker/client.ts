// An engine whose work is done in a worker.
import { proxy, wrap } from "comlink";
import type { Engine } from "../engine.js";
import type { SourceSpec } from "../sources/spec.js";
import type { Progress } from "../types.js";
import { loadModule, missingAsset, startWorker } from "./assets.js";
import { keepTrialErrors } from "./errors.js";
import type { PageSide, WorkerSide } from "./worker.js";

keepTrialErrors();

export async function createWorkerEngine(spec: SourceSpec): Promise<Engine> {
  const worker = startWorker();
  const remote = wrap<WorkerSide>(worker);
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
    await new Promise((resolve, reject) => {
      worker.addEventListener("error", () => reject(missingAsset("worker.js")));
      loadModule()
        .then((module) => remote.open(module, sent, proxy(page)))
        .then(resolve, reject);
    });
  } catch (error) {
    worker.terminate();
    throw error;
  }

  let nextId = 0;
  return {
    call(request, signal, onProgress) {
      const id = nextId++;
      if (onProgress) listeners.set(id, onProgress);
      signal.addEventListener("abort", () => void remote.cancel(id));
      return remote.call(id, request).finally(() => listeners.delete(id));
    },
    close: () => worker.terminate(),
  };
}
