// What a chart's colours, dashes and marks stand for.
import { css, html, nothing, svg, type TemplateResult } from "lit";
import { cssOf, type Ink } from "../ui/theme.js";
import type { ColourBar, LegendItem } from "./spec.js";

export const legendStyles = css`
  .legend {
    gap: 1px 14px;
    min-height: 18px;
    color: var(--muted);
    font-size: 12px;
    list-style: none;
  }
  .legend li {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 0 5px;
    min-width: 0;
    overflow-wrap: anywhere;
  }
  .legend li:not(:has(b)) {
    flex-wrap: nowrap;
  }
  .legend b {
    color: var(--text);
    font-weight: 500;
    font-variant-numeric: tabular-nums;
  }
  .bar {
    width: 96px;
    height: 9px;
    border-radius: 2px;
  }

  .legend .lit {
    border-radius: 4px;
    background: var(--hover);
    box-shadow: 0 0 0 3px var(--hover);
    color: var(--text);
  }
  .dash {
    flex: none;
    width: 24px;
    height: 10px;
    stroke-width: 2.5;
  }
`;

export function renderDash(colour: Ink, dash: readonly number[]): TemplateResult {
  return html`<svg class="dash" aria-hidden="true" .style=${`stroke: ${cssOf(colour)}`}>
    ${svg`<path d="M0 5h24" stroke-dasharray=${dash.join(" ") || nothing} />`}
  </svg>`;
}

export function renderColourBar({ colours, low, high }: ColourBar): TemplateResult {
  return html`<li>
    <b>${low}</b><span class="bar" .style=${`background: linear-gradient(to right, ${colours.join()})`}></span
    ><b>${high}</b>
  </li>`;
}

function renderKey({ colour, sign, dash }: LegendItem): unknown {
  if (!colour) return nothing;
  if (sign) return html`<span aria-hidden="true" .style=${`color: ${cssOf(colour)}`}>${sign}</span>`;
  return dash
    ? renderDash(colour, dash)
    : html`<span class="swatch" .style=${`background: ${cssOf(colour)}`}></span>`;
}

export function renderLegendItem(item: LegendItem): TemplateResult {
  const { label, value, isLit } = item;
  return html`<li
    class=${isLit ? "lit" : nothing}
    @pointerenter=${() => item.onPoint?.(true)}
    @pointerleave=${() => item.onPoint?.(false)}
  >
    ${renderKey(item)}<span>${label}</span> ${value === undefined ? nothing : html`<b>${value}</b>`}
  </li>`;
}
