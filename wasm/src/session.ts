// The calls to one engine, in an order that the core allows: questions run side by side, and loads run alone.
import type { Answer, Engine, Request } from "./engine.js";
import { closedError } from "./errors.js";
import type { ReadOptions } from "./types.js";

/** Untyped callers pass null for "not given", and a step may come as a BigInt from an int64 tensor. */
function normalised({ step, ...request }: Request): Request {
  const fields = Object.entries({ ...request, step: typeof step === "bigint" ? Number(step) : step });
  return Object.fromEntries(fields.filter(([, value]) => value !== null)) as Request;
}

/** Settles as `work` does, or as soon as `signal` aborts. */
export function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export class Session {
  readonly #engine: Engine;
  readonly #calls = new Map<AbortController, Promise<Answer>>();
  #closed = false;
  /** Calls wait for this, so that none sees a half-loaded catalog. */
  #loaded: Promise<unknown> = Promise.resolve();

  /** Takes ownership of `engine`. */
  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** The core says when the trial has to be reloaded, and how often: see shared/api/call.h. */
  async ask(request: Request, options: ReadOptions = {}): Promise<Answer> {
    for (let reloads = 0; ; reloads++) {
      const answer = this.#loaded.then(() => this.#run({ ...request, reloads }, options));
      try {
        return await unlessAborted(answer, options.signal);
      } catch (error) {
        if ((error as { code?: unknown }).code !== "outdated") throw error;
      }
      await unlessAborted(Promise.allSettled([this.load({ method: "reload" })]), options.signal);
    }
  }

  /** For a request that changes the catalog. */
  load(request: Request, options: ReadOptions = {}): Promise<Answer> {
    const loading = this.#loaded
      .then(() => unlessAborted(Promise.allSettled(this.#calls.values()), options.signal))
      .then(() => this.#run(request, options));
    this.#loaded = loading.catch(() => undefined);
    return unlessAborted(loading, options.signal);
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls.keys()) call.abort(closedError());
    this.#engine.close();
  }

  async #run(request: Request, { signal, onProgress }: ReadOptions): Promise<Answer> {
    if (this.#closed) throw closedError();

    signal?.throwIfAborted();
    const call = new AbortController();
    const abort = (): void => call.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    // It starts once it is among the calls, since it may report progress at once, and be closed from there.
    const work = Promise.resolve().then(() => {
      call.signal.throwIfAborted();
      return this.#engine.call(normalised(request), call.signal, onProgress);
    });
    // Rejected from here, because a source may ignore its signal, and a terminated worker answers nothing.
    const answer = unlessAborted(work, call.signal);
    this.#calls.set(call, answer);
    try {
      return await answer;
    } catch (error) {
      call.abort(error); // stops the reads that are still under way
      throw error;
    } finally {
      this.#calls.delete(call);
      signal?.removeEventListener("abort", abort);
    }
  }
}
