// The styles that every part of the viewer shares.
import { css } from "lit";

export const controls = css`
  * {
    box-sizing: border-box;
    scrollbar-width: thin;
  }
  [hidden] {
    display: none !important;
  }
  :focus-visible {
    outline: 2px solid var(--accent);
    outline-offset: -1px;
  }
  h1,
  h2,
  h3,
  p,
  ul,
  dl,
  dd {
    margin: 0;
    padding: 0;
  }
  h2,
  h3 {
    font-size: 13px;
    font-weight: 600;
    overflow-wrap: anywhere;
  }
  code,
  kbd {
    font-family: var(--mono);
    font-size: 0.92em;
  }
  a {
    color: var(--accent);
  }
  svg.icon {
    flex: none;
    width: 15px;
    height: 15px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.6;
    stroke-linecap: round;
    stroke-linejoin: round;
  }

  button,
  select,
  input:is([type="search"], [type="number"]) {
    min-width: 0;
    max-width: 100%;
    height: 28px;
    padding: 0 9px;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--surface);
    color: var(--text);
    font: inherit;
  }
  select {
    padding: 0 4px;
    text-overflow: ellipsis;
  }
  input {
    accent-color: var(--accent);
  }
  input::placeholder {
    color: var(--muted);
  }
  input[type="number"] {
    width: 76px;
    padding-right: 2px;
  }
  input[type="range"] {
    min-width: 0;
    height: 24px;
    margin: 0;
  }
  button {
    display: inline-flex;
    flex: none;
    align-items: center;
    justify-content: center;
    gap: 5px;
    cursor: pointer;
    white-space: nowrap;
  }
  button:hover {
    background: var(--hover);
  }
  button:disabled {
    opacity: 0.45;
    cursor: default;
  }
  button.primary {
    border-color: var(--accent);
    background: var(--accent);
    color: var(--on-accent);
    font-weight: 600;
  }
  button.quiet {
    height: 26px;
    padding: 0 6px;
    border-color: transparent;
    background: none;
    color: var(--muted);
    font-size: 12px;
  }
  button.quiet:hover {
    background: var(--hover);
    color: var(--text);
  }
  button[aria-pressed="true"] {
    background: var(--accent-wash);
    color: var(--accent);
  }
  button.link {
    display: inline;
    flex: initial;
    height: auto;
    padding: 0;
    border: 0;
    background: none;
    color: var(--accent);
    font-weight: inherit;
    text-align: left;
    white-space: normal;
    overflow-wrap: anywhere;
  }
  button.link:hover {
    text-decoration: underline;
  }
  label {
    display: inline-flex;
    align-items: center;
    gap: 6px;
    min-width: 0;
    color: var(--muted);
    white-space: nowrap;
  }
  summary {
    cursor: pointer;
  }

  .choices {
    display: inline-flex;
    flex-wrap: wrap;
    gap: 1px;
    padding: 1px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--surface);
  }
  .choices button {
    height: 24px;
    padding: 0 8px;
    border: 0;
    border-radius: 5px;
  }
  .row {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 6px 10px;
  }
  .stack {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    align-content: start;
    gap: 12px;
  }
  .tiles {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(100%, 330px), 1fr));
    gap: 12px;
  }
  .grow {
    flex: 1;
    min-width: 0;
  }
  .slider {
    flex-basis: 50px;
  }
  .pair {
    flex-wrap: nowrap;
    gap: 0;
  }
  .step {
    flex-wrap: nowrap;
    gap: 6px;
  }
  .card {
    min-width: 0;
    padding: 10px 12px;
    border: 1px solid var(--line);
    border-radius: 9px;
    background: var(--surface);
  }
  .title {
    font-size: 17px;
    letter-spacing: -0.01em;
  }
  .muted {
    color: var(--muted);
  }
  .small {
    font-size: 12px;
  }
  .cut {
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  /* The end of a name tells it from its neighbours. The name goes in a <bdi>. */
  .cut.start {
    display: block;
    direction: rtl;
    text-align: left;
  }
  /* Of cutName. The first word gives way first, and the last one last. */
  .pieces {
    position: relative;
    display: flex;
    overflow: hidden;
    white-space: pre;
  }
  .pieces bdi::before {
    content: attr(data-text);
  }
  .pieces > .whole {
    position: absolute;
    inset: 0;
    opacity: 0;
  }
  .pieces > .cut {
    flex-shrink: 10000;
    min-width: 2.4ch;
  }
  .pieces > .first {
    flex-shrink: 100000000;
  }
  .pieces > .start {
    flex-shrink: 1;
  }
  .source {
    overflow-wrap: anywhere;
  }
  .notice {
    padding: 8px 12px;
    border-radius: 7px;
    background: var(--caution-wash);
    overflow-wrap: anywhere;
  }
  .notice.alarm {
    background: var(--alarm-wash);
  }
  .empty {
    padding: 28px 16px;
    color: var(--muted);
    text-align: center;
    overflow-wrap: anywhere;
  }
  .badge {
    flex: none;
    padding: 1px 7px;
    border-radius: 9px;
    background: var(--hover);
    color: var(--muted);
    font-size: 11.5px;
    font-weight: 500;
    white-space: nowrap;
  }
  .badge.error {
    background: var(--alarm-wash);
    color: var(--alarm);
  }
  .badge.warning {
    background: var(--caution-wash);
    color: var(--caution);
  }
  .swatch {
    display: inline-block;
    flex: none;
    width: 10px;
    height: 10px;
    border-radius: 3px;
  }
  .spoken {
    position: absolute;
    width: 1px;
    height: 1px;
    overflow: hidden;
    clip-path: inset(50%);
    white-space: nowrap;
  }

  /* What is on screen is of the last question until the next is answered. */
  [aria-busy="true"] :is(canvas, table, [role="listbox"], trs-values) {
    opacity: 0.4;
    transition: opacity 0.15s 0.3s;
  }

  .scrolls {
    position: relative;
    overflow-x: auto;
  }
  table {
    width: 100%;
    border-collapse: collapse;
    font-variant-numeric: tabular-nums;
  }
  th,
  td {
    padding: 4px 8px;
    border-top: 1px solid var(--grid);
    font-weight: 400;
    text-align: right;
    white-space: nowrap;
  }
  thead th {
    border-top: 0;
    color: var(--muted);
    font-size: 12px;
  }
  tr > :first-child {
    padding-left: 0;
    text-align: left;
  }
`;
