// Colours and the controls that every element shares. The mode colours stay apart for colour-blind readers.
import { css, type ReactiveControllerHost } from "lit";
import type { Mode } from "../../wasm/src/types.js";

export const palette = css`
  :host {
    color-scheme: light dark;
    --page: #f4f6f8;
    --surface: #ffffff;
    --hover: #edf1f5;
    --line: #dce2e8;
    --grid: #edf0f3;
    --text: #18222c;
    --muted: #5a6775;
    --accent: #0b66b3;
    --accent-wash: #e3effa;
    --on-accent: #ffffff;
    --alarm: #c02638;
    --alarm-wash: #fdeef0;
    --caution-wash: #fdf5e1;
    --mode-TRAIN: #0072b2;
    --mode-EVAL: #d98a00;
    --mode-PREDICT: #009e73;
    --mode-GLOBAL: #7a6bb5;
    --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
    background: var(--page);
    color: var(--text);
    font:
      14px/1.45 system-ui,
      "Segoe UI",
      sans-serif;
  }

  @media (prefers-color-scheme: dark) {
    :host {
      --page: #10151b;
      --surface: #181f27;
      --hover: #222b35;
      --line: #2d3844;
      --grid: #222b35;
      --text: #e4eaf0;
      --muted: #98a6b5;
      --accent: #6cb6f5;
      --accent-wash: #19324a;
      --on-accent: #0b1620;
      --alarm: #ff8593;
      --alarm-wash: #391d24;
      --caution-wash: #332b16;
      --mode-TRAIN: #56b4e9;
      --mode-EVAL: #f0a92b;
      --mode-PREDICT: #35c79b;
      --mode-GLOBAL: #a99be0;
    }
  }
`;

export const controls = css`
  * {
    box-sizing: border-box;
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
  p {
    margin: 0;
  }

  code {
    font-family: var(--mono);
    font-size: 0.92em;
  }

  a {
    color: var(--accent);
  }

  button,
  select,
  input[type="search"] {
    min-height: 30px;
    padding: 4px 11px;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--surface);
    color: inherit;
    font: inherit;
  }

  button {
    cursor: pointer;
    white-space: nowrap;
  }

  button:hover {
    background: var(--hover);
  }

  button.primary {
    border-color: var(--accent);
    background: var(--accent);
    color: var(--on-accent);
    font-weight: 600;
  }

  button[aria-pressed="true"] {
    background: var(--accent-wash);
    color: var(--accent);
  }

  .choices {
    display: inline-flex;
    flex-wrap: wrap;
    gap: 2px;
    padding: 2px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--surface);
  }

  .choices button {
    min-height: 24px;
    padding: 2px 9px;
    border: 0;
    border-radius: 5px;
  }

  .row {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 8px 14px;
  }

  .card {
    border: 1px solid var(--line);
    border-radius: 9px;
    background: var(--surface);
  }

  .muted {
    color: var(--muted);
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

  .swatch {
    display: inline-block;
    width: 10px;
    height: 10px;
    margin-right: 6px;
    border-radius: 3px;
  }
`;

export function modeColour(mode: Mode): string {
  return `var(--mode-${mode})`;
}

/** For canvases, which cannot use variables. */
export function colourOf(element: Element, variable: string): string {
  return getComputedStyle(element).getPropertyValue(`--${variable}`).trim();
}

/** Calls `redraw` whenever the system's theme changes while `host` is on a page. */
export function onThemeChange(host: ReactiveControllerHost, redraw: () => void): void {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  host.addController({
    hostConnected: () => dark.addEventListener("change", redraw),
    hostDisconnected: () => dark.removeEventListener("change", redraw),
  });
}
