import pLimit, { type LimitFunction } from "p-limit";

/** Bounds the requests to one host. Calls take turns, so a small one does not wait for all of a large one. */
export class Gate {
  readonly #host: LimitFunction;
  readonly #calls = new WeakMap<AbortSignal, LimitFunction>();

  constructor(width: number) {
    this.#host = pLimit(width);
  }

  widen(width: number): void {
    if (this.#host.concurrency < width) this.#host.concurrency = width;
  }

  /** The signal tells one call from another. */
  pass<T>(signal: AbortSignal | undefined, request: () => Promise<T>): Promise<T> {
    if (!signal) return this.#host(request);
    const call = this.#calls.get(signal) ?? pLimit(1);
    this.#calls.set(signal, call);
    if (call.concurrency !== this.#host.concurrency) call.concurrency = this.#host.concurrency;
    return call(() =>
      this.#host(() => {
        signal.throwIfAborted();
        return request();
      }),
    );
  }
}
