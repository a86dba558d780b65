// A progress bar on stderr, where that is a terminal.
import type { Progress } from "../src/types.js";

const WIDTH = 24;
const INTERVAL_MS = 100;

export class ProgressBar {
  readonly #startedAt = performance.now();
  #drawnAt = -Infinity;

  /** With no `unit`, the total may grow, and so only a share is shown. */
  constructor(
    private readonly title: string,
    private readonly unit?: string,
  ) {}

  readonly update = ({ done, total }: Progress): void => {
    const now = performance.now();
    if (!process.stderr.isTTY || now - this.#drawnAt < INTERVAL_MS || total === 0) return;
    this.#drawnAt = now;
    const filled = Math.floor((WIDTH * done) / total);
    const secondsLeft = Math.ceil(((now - this.#startedAt) / 1000 / done) * (total - done));
    const figures = this.unit
      ? `${done}/${total} ${this.unit}${now - this.#startedAt > 1000 && done > 0 ? `, ${secondsLeft} s left` : ""}`
      : `${done} reads`;
    const line = `${this.title} [${"#".repeat(filled).padEnd(WIDTH, "-")}] ${figures}`;
    process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
  };

  clear(): void {
    if (this.#drawnAt >= 0) process.stderr.write("\r\x1b[K");
  }
}

export async function withProgress<T>(
  bar: ProgressBar,
  work: (onProgress: ProgressBar["update"]) => Promise<T>,
): Promise<T> {
  try {
    return await work(bar.update);
  } finally {
    bar.clear();
  }
}
