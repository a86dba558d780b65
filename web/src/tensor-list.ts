// The tensors by collection, with a search box.
import { css, html, LitElement, nothing, type PropertyValues, type TemplateResult } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { keyed } from "lit/directives/keyed.js";
import { repeat } from "lit/directives/repeat.js";
import type { TensorGroup } from "./overview.js";
import { controls } from "./theme.js";
import { emit } from "./view-state.js";

/** Per group, until more are asked for: thousands of rows would make typing lag. */
const PAGE_SIZE = 200;

/** Lets a long name break after its separators, not within words. */
export function breakable(name: string): unknown {
  return name.split(/(?<=[/._])/).map((part) => html`${part}<wbr />`);
}

@customElement("trs-tensor-list")
export class TensorList extends LitElement {
  static override styles = [
    controls,
    css`
      :host {
        display: flex;
        flex-direction: column;
        overflow: hidden;
      }
      input {
        margin: 10px 10px 6px;
      }
      nav {
        padding: 0 6px 8px;
        overflow: auto;
      }
      summary {
        padding: 7px 6px 3px;
        font-size: 13px;
        font-weight: 600;
        cursor: pointer;
        overflow-wrap: anywhere;
      }
      summary span {
        font-weight: 400;
      }
      nav button {
        display: block;
        width: 100%;
        min-height: 0;
        padding: 3px 8px 3px 20px;
        border: 0;
        font: 12.5px/1.45 var(--mono);
        text-align: left;
        white-space: normal;
        overflow-wrap: anywhere;
      }
      nav button[aria-current="true"] {
        background: var(--accent-wash);
        color: var(--accent);
      }
      nav button.more {
        color: var(--accent);
        font: inherit;
      }
      p {
        padding: 10px 8px;
      }
    `,
  ];

  @property({ attribute: false }) groups: TensorGroup[] = [];
  @property({ attribute: false }) selected?: string;
  @state() private search = "";
  @state() private shownByGroup = new Map<string, number>();

  override updated(changed: PropertyValues): void {
    const list = this.renderRoot.querySelector("nav");
    const current = list?.querySelector<HTMLElement>('[aria-current="true"]');
    // Not scrollIntoView, which would scroll the page too. A name that was just clicked is in view already.
    if (changed.has("selected") && list && current && !list.matches(":focus-within")) {
      list.scrollTop = current.offsetTop - list.offsetTop - list.clientHeight / 2;
    }
  }

  /** A name must hold every word, in any order and case. */
  private matchingGroups(): TensorGroup[] {
    const words = this.search.toLowerCase().split(/\s+/);
    const isMatch = (name: string): boolean => words.every((word) => name.toLowerCase().includes(word));
    return this.groups
      .map(({ title, names }) => ({ title, names: names.filter(isMatch) }))
      .filter(({ names }) => names.length > 0);
  }

  private renderGroup({ title, names }: TensorGroup): TemplateResult {
    const shown = this.shownByGroup.get(title) ?? PAGE_SIZE;
    const showMore = (): void => {
      this.shownByGroup = new Map(this.shownByGroup).set(title, shown * 2);
    };
    return html`<details open>
      <summary>${title} <span class="muted">${names.length}</span></summary>
      ${names
        .slice(0, shown)
        .map(
          (tensor) =>
            html`<button
              aria-label=${tensor}
              aria-current=${tensor === this.selected}
              @click=${() => emit(this, "trs-change", { tensor })}
            >
              ${breakable(tensor)}
            </button>`,
        )}
      ${names.length > shown ? html`<button class="more" @click=${showMore}>Show more (${names.length - shown} left)</button>` : nothing}
    </details>`;
  }

  override render(): TemplateResult {
    const groups = this.matchingGroups();
    return html`
      <input
        type="search"
        placeholder="Search tensors"
        aria-label="Search tensors"
        spellcheck="false"
        @input=${(event: Event) => (this.search = (event.target as HTMLInputElement).value)}
      />
      <nav aria-label="Tensors">
        ${
          groups.length > 0
            ? keyed(
                this.search,
                repeat(
                  groups,
                  ({ title }) => title,
                  (group) => this.renderGroup(group),
                ),
              )
            : html`<p class="muted">No tensor matches.</p>`
        }
      </nav>
    `;
  }
}
