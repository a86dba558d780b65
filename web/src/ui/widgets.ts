// Small controls, as templates.
import { html, svg, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import type { Colour } from "./theme.js";

/** A row of buttons of which one is pressed. */
export function choices<T>(
  label: string,
  options: readonly T[],
  current: T,
  choose: (option: T) => void,
  content: (option: T) => unknown = String,
): TemplateResult {
  return html`<div class="choices" role="group" aria-label=${label}>
    ${options.map((option) => html`<button aria-pressed=${option === current} @click=${() => choose(option)}>${content(option)}</button>`)}
  </div>`;
}

export function menu<T>(
  label: string,
  options: readonly T[],
  current: T,
  choose: (option: T) => void,
  content: (option: T) => string = String,
): TemplateResult {
  const onChange = ({ target }: Event): void =>
    choose(options[(target as HTMLSelectElement).selectedIndex] as T);
  return html`<select aria-label=${label} @change=${onChange}>
    ${options.map((option) => html`<option .selected=${live(option === current)}>${content(option)}</option>`)}
  </select>`;
}

export function toggle(content: unknown, isOn: boolean, set: (isOn: boolean) => void): TemplateResult {
  return html`<button aria-pressed=${isOn} @click=${() => set(!isOn)}>${content}</button>`;
}

/** From 0 to `most`. */
export function slider(
  label: string,
  most: number,
  value: number,
  set: (value: number) => void,
  spoken = String(value),
): TemplateResult {
  const onInput = ({ target }: Event): void => set((target as HTMLInputElement).valueAsNumber);
  return html`<input
    class="grow"
    type="range"
    aria-label=${label}
    aria-valuetext=${spoken}
    max=${most}
    .valueAsNumber=${live(value)}
    @input=${onInput}
  />`;
}

export function searchField(
  label: string,
  value: string | undefined,
  set: (value: string | undefined) => void,
  placeholder = label,
): TemplateResult {
  const onInput = ({ target }: Event): void => set((target as HTMLInputElement).value || undefined);
  return html`<input
    type="search"
    aria-label=${label}
    placeholder=${placeholder}
    spellcheck="false"
    .value=${live(value ?? "")}
    @input=${onInput}
  />`;
}

// Styles are set as properties throughout, since a strict content security policy forbids the attribute.
export function swatch(colour: Colour): TemplateResult {
  return html`<span class="swatch" .style=${`background: var(--${colour})`}></span>`;
}

const ICONS = {
  left: "M10 3 5 8l5 5",
  right: "m6 3 5 5-5 5",
  down: "m3 6 5 5 5-5",
  close: "m4 4 8 8m0-8-8 8",
  pin: "M6 2h4v4l2 3H4l2-3zM8 9v5",
  folder: "M2 4h4l1.5 1.5H14V13H2z",
  archive: "M2 3h12v3H2zM3 6v7h10V6M6.5 9h3",
  theme: "M13 9.5A5.5 5.5 0 0 1 6.5 3 5.5 5.5 0 1 0 13 9.5z",
  help: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2C8.4 8.2 8 8.7 8 9.8M8 13v.1",
  error: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM5.7 5.7l4.6 4.6m0-4.6-4.6 4.6",
  warning: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.1",
  good: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM5 8.2l2 2 4-4.2",
};

export function icon(name: keyof typeof ICONS): TemplateResult {
  return html`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    ${svg`<path d=${ICONS[name]} />`}
  </svg>`;
}

export function iconButton(
  name: keyof typeof ICONS,
  label: string,
  press: () => void,
  isDisabled = false,
): TemplateResult {
  return html`<button
    class="quiet"
    aria-label=${label}
    title=${label}
    ?disabled=${isDisabled}
    @click=${press}
  >
    ${icon(name)}
  </button>`;
}
