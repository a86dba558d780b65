import { html, type TemplateResult } from "lit";

/** A row of buttons of which one is pressed. */
export function choices<T>(
  label: string,
  options: readonly T[],
  current: T,
  choose: (option: T) => void,
  content: (option: T) => unknown = String,
): TemplateResult {
  return html`<div class="choices" role="group" aria-label=${label}>
    ${options.map(
      (option) =>
        html`<button aria-pressed=${option === current} @click=${() => choose(option)}>
          ${content(option)}
        </button>`,
    )}
  </div>`;
}
