// Charts are drawn a few to a task, so that a page of them does not hold up the pointer.
const BUDGET_MS = 6;

const waiting = new Set<() => void>();

function work(): void {
  const end = performance.now() + BUDGET_MS;
  try {
    for (const draw of waiting) {
      waiting.delete(draw);
      draw();
      if (performance.now() > end) break;
    }
  } finally {
    if (waiting.size > 0) setTimeout(work);
  }
}

export function inTurn(draw: () => void): void {
  if (waiting.size === 0) setTimeout(work);
  waiting.add(draw);
}
