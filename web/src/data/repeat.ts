// Work that is done again and again while a page is open, without taking it over.
import { pause } from "../../../wasm/src/pause.js";

const MOST_SHARE_OF_TIME = 0.1;

/** How long to rest after work that began at `start`, by performance.now(). */
export function restAfter(start: number): number {
  return (performance.now() - start) / MOST_SHARE_OF_TIME;
}

/** `work` must not reject, and gives false if it failed. It waits while the page is hidden. */
export async function repeat(
  intervalMs: number,
  isDue: () => boolean,
  work: () => Promise<boolean>,
): Promise<void> {
  for (let rest = intervalMs; await pause(rest).then(isDue);) {
    const start = performance.now();
    // A failure's time went in waiting, not in work.
    rest = !document.hidden && (await work()) ? Math.max(intervalMs, restAfter(start)) : intervalMs;
  }
}
