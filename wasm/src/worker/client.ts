// An engine whose work is done in the page's worker.
import { proxy } from "comlink";
import type { Engine } from "../engine.js";
import type { SourceSpec } from "../sources/spec.js";
import type { Progress } from "../types.js";
import { keepTrialErrors } from "./errors.js";
import { acquireThread, releaseThread } from "./thread.js";
import type { PageSide } from "./worker.js";

keepTrialErrors();

let nextId = 0;

export async function createWorkerEngine(spec: SourceSpec, folder: string): Promise<Engine> {
  const { remote } = await acquireThread();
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
    await remote.open(engineId, sent, folder, proxy(page));
  } catch (error) {
    releaseThread();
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
      releaseThread();
    },
  };
}
