import { css } from "lit";

export const PLOT_HEIGHT = 176;

export const parallelStyles = css`
  .card.stack {
    gap: 4px;
    padding-bottom: 4px;
  }
  header select {
    max-width: 200px;
    height: 26px;
  }
  .key {
    display: inline-flex;
    align-items: center;
    gap: 5px;
    max-width: 220px;
  }
  .swatch.bar {
    width: 80px;
  }
  .names {
    display: grid;
    grid-auto-columns: minmax(0, 1fr);
    grid-auto-flow: column;
  }
  .names > * {
    display: flex;
    justify-content: center;
    gap: 4px;
    padding: 0 4px;
  }
  .plot {
    position: relative;
    height: ${PLOT_HEIGHT}px;
    user-select: none;
  }
  .plot > :is(canvas, svg) {
    position: absolute;
    width: 100%;
    height: 100%;
  }
  canvas.behind {
    opacity: 0.16;
  }
  line {
    stroke: var(--muted);
  }
  text {
    fill: var(--text);
    stroke: var(--surface);
    stroke-width: 3px;
    stroke-linejoin: round;
    paint-order: stroke;
    font-size: 11px;
    dominant-baseline: middle;
    text-anchor: end;
    pointer-events: none;
  }
  .brush {
    fill: var(--accent);
    fill-opacity: 0.25;
    stroke: var(--accent);
  }
  .grip {
    fill: transparent;
    cursor: crosshair;
  }
  /* A finger brushes up and down, and scrolls sideways. */
  svg {
    touch-action: pan-x;
  }
  polyline {
    fill: none;
    stroke: var(--text);
    stroke-width: 2.5px;
    pointer-events: none;
  }
  .hint {
    flex: 1 1 280px;
  }
`;
