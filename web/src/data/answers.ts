// Answers that several charts share. A read ends when nobody waits for it, and old answers make room for new.
const MOST_BYTES = 32 << 20;
const BYTES_PER_ITEM = 64;

interface Entry {
  answer: Promise<unknown>;
  controller: AbortController;
  waiting: number;
  /** Undefined until it has come. */
  bytes?: number;
}

/** Roughly: a list is taken to be as its first item. */
function bytesOf(value: unknown): number {
  if (ArrayBuffer.isView(value)) return value.byteLength + 2 * BYTES_PER_ITEM;
  if (Array.isArray(value)) return value.length * bytesOf(value[0]);
  if (typeof value !== "object" || value === null) return BYTES_PER_ITEM;
  return Object.values(value).reduce((sum: number, each) => sum + bytesOf(each), 0);
}

export class Answers {
  /** From the least recently used. */
  readonly #entries = new Map<string, Entry>();

  async get<T>(key: string, read: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    const entry = this.#entries.get(key) ?? this.#start(key, read);
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    // Not at once: a chart that is redrawn leaves and asks again.
    const leave = (): void =>
      void setTimeout(() => {
        if (--entry.waiting > 0 || entry.bytes !== undefined) return;
        this.#forget(key, entry);
        entry.controller.abort();
      });
    entry.waiting++;
    signal.addEventListener("abort", leave);
    try {
      return (await entry.answer) as T;
    } finally {
      signal.removeEventListener("abort", leave);
    }
  }

  #start(key: string, read: (signal: AbortSignal) => Promise<unknown>): Entry {
    const controller = new AbortController();
    const entry: Entry = { answer: read(controller.signal), controller, waiting: 0 };
    entry.answer.then(
      (answer) => {
        entry.bytes = bytesOf(answer);
        this.#trim();
      },
      () => this.#forget(key, entry),
    );
    return entry;
  }

  #forget(key: string, entry: Entry): void {
    if (this.#entries.get(key) === entry) this.#entries.delete(key);
  }

  #trim(): void {
    let total = 0;
    for (const [key, { bytes }] of [...this.#entries].reverse()) {
      if (bytes !== undefined && total > MOST_BYTES) this.#entries.delete(key);
      total += bytes ?? 0;
    }
  }
}
