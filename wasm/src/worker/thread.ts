// The one worker of a page, which runs while anything uses it.
import { proxy, wrap, type Remote } from "comlink";
import { messageOf, TrialError } from "../errors.js";
import { startWorker, wasmCode } from "./assets.js";
import { pageSide } from "./page-side.js";
import type { WorkerSide } from "./worker.js";

/** Long enough to get from finding a run to opening it. */
const IDLE_MS = 500;

export interface Thread {
  worker: Worker;
  remote: Remote<WorkerSide>;
  /** Calls may be sent before this, and are never answered if it rejects. */
  loaded: Promise<void>;
  /** Their ids in the worker. */
  keptSpecs: WeakMap<object, number>;
}

let compiled: WebAssembly.Module | undefined;
let running: Promise<Thread> | undefined;
let users = 0;
let idle: ReturnType<typeof setTimeout> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  // Not compileStreaming, which needs a content type that some servers do not send.
  return WebAssembly.compile(await wasmCode()).catch((cause: unknown) => {
    throw new TrialError(
      "unreadable",
      `trialscope.wasm could not be compiled (${messageOf(cause)}). Check that the server has that file, and that any content security policy has 'wasm-unsafe-eval' in script-src.`,
      { cause },
    );
  });
}

async function start(): Promise<Thread> {
  const compiling = Promise.resolve(compiled ?? compile());
  compiling.catch(() => undefined); // it is awaited only if the worker starts
  const worker = await startWorker();
  const remote = wrap<WorkerSide>(worker);
  const failure = new Promise<never>((_, reject) =>
    worker.addEventListener("error", () =>
      reject(
        new TrialError(
          "unreadable",
          "worker.js could not be started. Serve it from the same folder as the script that needs it, and allow it in the worker-src of any content security policy: 'self', or blob: for an inline script or one from another origin.",
        ),
      ),
    ),
  );
  try {
    compiled = await Promise.race([failure, compiling]);
  } catch (error) {
    worker.terminate();
    throw error;
  }
  const loaded = Promise.race([failure, remote.load(compiled, proxy(pageSide))]);
  loaded.catch(() => {
    worker.terminate();
    running = undefined;
  });
  return { worker, remote, loaded, keptSpecs: new WeakMap() };
}

/** Unless it rejects, call `releaseThread` afterwards. */
export async function acquireThread(): Promise<Thread> {
  users++;
  clearTimeout(idle);
  try {
    return await (running ??= start());
  } catch (error) {
    users--;
    running = undefined;
    throw error;
  }
}

export function releaseThread(): void {
  if (--users > 0) return;
  idle = setTimeout(() => {
    void running?.then(({ worker }) => worker.terminate());
    running = undefined;
  }, IDLE_MS);
}
