// One line, lit up among many.
import { css, html, svg, type TemplateResult } from "lit";
import { cropped, pointsOf, type Drawing } from "../../charts/line-spec.js";
import type { Line } from "../../charts/lines.js";
import type { Frame } from "../../charts/spec.js";
import { Observable } from "../../data/observable.js";
import { cssOf } from "../../ui/theme.js";

const WIDTH = { line: 2.5, dot: 10 };

/** The line that is pointed at, in the list, a legend or a chart. Like the cursor, it moves too often to redraw for. */
export class Spotlight extends Observable {
  id?: string;

  move(id: string | undefined): void {
    if (id === this.id) return;
    this.id = id;
    this.notify();
  }
}

export const spotlightStyles = css`
  .spotlight {
    position: absolute;
    overflow: hidden;
    --veil: color-mix(in srgb, var(--surface) 62%, transparent);
    background: var(--veil);
    box-shadow: 0 0 0 3px var(--veil);
    fill: none;
    stroke-linecap: round;
    stroke-linejoin: round;
    pointer-events: none;
  }
`;

/** It lies over the canvas, so that a thousand lines need not be drawn again. */
export function renderSpotlight(line: Line, frame: Frame, drawing: Drawing): TemplateResult {
  const { left, top, right, bottom } = frame;
  const { x, y, smooth } = cropped(line, drawing.range);
  const points = pointsOf(x, smooth ?? y, drawing);
  const path = points.map((point, at) => {
    if (Number.isNaN(point.y)) return "";
    const pixel = `${frame.x(point.x) - left} ${frame.y(point.y) - top}`;
    return Number.isNaN(points[at - 1]?.y ?? NaN) ? `M${pixel}h0` : `L${pixel}`;
  });
  const box = `left: ${left}px; top: ${top}px; width: ${right - left}px; height: ${bottom - top}px`;
  const stroke = `stroke: ${cssOf(line.colour)}; stroke-width: ${points.length > 1 ? WIDTH.line : WIDTH.dot}`;
  return html`<svg
    class="spotlight"
    role="img"
    aria-label=${`${line.label}, highlighted`}
    .style=${`${box}; ${stroke}`}
  >
    ${svg`<path d=${path.join("")} />`}
  </svg>`;
}
