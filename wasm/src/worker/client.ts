// An engine whose work is done in the page's worker.
import type { Engine } from "../engine.js";
import type { SourceSpec } from "../sources/spec.js";
import { keepTrialErrors } from "./errors.js";
import { listeners, pageSources } from "./page-side.js";
import { acquireThread, releaseThread, type Thread } from "./thread.js";
import type { SentSpec } from "./worker.js";

keepTrialErrors();

let nextId = 0;

const unused = new FinalizationRegistry<{ id: number; thread: Thread }>(
  ({ id, thread }) => void thread.remote.forget(id),
);

/** A list of files or an archive is sent once, however many of its runs are opened. */
function sentFor(spec: SourceSpec, thread: Thread): SentSpec {
  if (spec.kind === "url") return spec;
  if (spec.kind === "custom")
    return { kind: "page", name: spec.source.name, concurrency: spec.source.concurrency };
  const id = thread.keptSpecs.get(spec) ?? nextId++;
  if (thread.keptSpecs.has(spec)) return { kind: "kept", id };
  thread.keptSpecs.set(spec, id);
  unused.register(spec, { id, thread });
  return { kind: "kept", id, spec };
}

export async function createWorkerEngine(spec: SourceSpec, folder: string, isSweep = false): Promise<Engine> {
  const thread = await acquireThread();
  const { remote } = thread;
  const engineId = nextId++;
  if (spec.kind === "custom") pageSources.set(engineId, spec.source);
  // The first call follows at once, and tells of a failure. An answer would have to wait for this thread's turn.
  const opened = Promise.all([thread.loaded, remote.open(engineId, sentFor(spec, thread), folder, isSweep)]);
  opened.catch(() => thread.keptSpecs.delete(spec));

  let isOpen = true;
  const engine: Engine = {
    async call(request, signal, onProgress) {
      const id = nextId++;
      if (onProgress) listeners.set(id, onProgress);
      signal.addEventListener("abort", () => void remote.cancel(id));
      try {
        return (await Promise.all([opened, remote.call(engineId, id, request, Boolean(onProgress))]))[1];
      } finally {
        listeners.delete(id);
      }
    },
    close() {
      if (!isOpen) return;
      isOpen = false;
      pageSources.delete(engineId);
      void remote.close(engineId);
      releaseThread();
    },
  };
  // A sweep is handed over with no call made.
  if (isSweep)
    await opened.catch((error: unknown) => {
      engine.close();
      throw error;
    });
  return engine;
}
