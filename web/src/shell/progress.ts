// Long work, with a way to cancel it.
import { css, html, LitElement, nothing } from "lit";
import { property } from "lit/decorators.js";
import type { Work } from "../data/work.js";
import { controls } from "../ui/controls.js";
import { element } from "../ui/part.js";

@element("trs-progress")
export class ProgressBar extends LitElement {
  static override styles = [
    controls,
    css`
      div {
        display: grid;
        grid-template-columns: minmax(0, 1fr) auto;
        align-items: center;
        gap: 2px 12px;
      }
      :host(.floating) div {
        padding: 8px 12px;
        border: 1px solid var(--line);
        border-radius: 9px;
        background: var(--surface);
        box-shadow: 0 2px 10px #0003;
      }
      button {
        grid-row: span 2;
      }
      progress {
        width: 100%;
        height: 10px;
        accent-color: var(--accent);
      }
    `,
  ];

  @property({ attribute: false }) work: readonly Work[] = [];

  #unsubscribes: (() => void)[] = [];

  override connectedCallback(): void {
    super.connectedCallback();
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.requestUpdate();
  }

  override willUpdate(): void {
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
    this.#unsubscribes = this.isConnected
      ? this.work.map((work) => work.subscribe(() => this.requestUpdate()))
      : [];
  }

  override render(): unknown {
    const { label, progress: reads } = this.work.find(({ shown }) => shown)?.shown ?? {};
    // With every read done it is still computing, and a full bar would look stuck.
    const progress = reads && reads.done < reads.total ? reads : undefined;
    if (label === undefined) return nothing;
    return html`<div>
      <span class="cut small"
        >${label}${progress ? html` <span class="muted">${progress.done} of ${progress.total}</span>` : nothing}</span
      >
      <button @click=${() => this.work.forEach((work) => work.cancel())}>Cancel</button>
      <progress aria-label=${label} max=${progress?.total ?? 1} value=${progress?.done ?? nothing}></progress>
    </div>`;
  }
}
