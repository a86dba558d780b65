// A list of every column that the table of runs can have, to search and to tick.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, query, state } from "lit/decorators.js";
import { live } from "lit/directives/live.js";
import { RUN, type Column } from "../../data/sweep/columns.js";
import { controls } from "../../ui/controls.js";
import { nameFilter } from "../../ui/name-filter.js";
import { element, Part } from "../../ui/part.js";
import { searchField } from "../../ui/widgets.js";
import { Windowed } from "../../ui/windowed.js";
import { fieldFor } from "./chosen-columns.js";

const ROW_HEIGHT = 26;

@element("trs-column-chooser")
export class ColumnChooser extends Part<never> {
  static override styles = [
    controls,
    css`
      .card {
        position: absolute;
        z-index: 5;
        top: calc(100% + 4px);
        right: 0;
        gap: 8px;
        width: min(400px, 100%);
        box-shadow: 0 4px 16px #0004;
      }
      .list {
        max-height: min(340px, 34vh);
        overflow: auto;
        overflow-anchor: none;
      }
      label {
        display: flex;
        height: ${ROW_HEIGHT}px;
        padding-right: 6px;
        color: inherit;
      }
      label:hover {
        background: var(--hover);
      }
    `,
  ];

  @property({ attribute: false }) columns: readonly Column[] = [];
  @property({ attribute: false }) chosen: readonly Column[] = [];
  @state() private isOpen = false;
  @state() private search?: string;
  @query(".list") private list!: HTMLElement | null;
  @query("button") private opener!: HTMLElement;

  readonly #window = new Windowed(this, ROW_HEIGHT, () => this.list);
  readonly #closeIfOutside = (event: Event): void => {
    if (!event.composedPath().includes(this)) this.isOpen = false;
  };

  override connectedCallback(): void {
    super.connectedCallback();
    for (const type of ["pointerdown", "focusin"])
      this.getRootNode().addEventListener(type, this.#closeIfOutside);
    this.onkeydown = ({ key }) => {
      if (key !== "Escape" || !this.isOpen) return;
      this.isOpen = false;
      this.opener.focus();
    };
  }

  async #turn(): Promise<void> {
    this.isOpen = !this.isOpen;
    await this.updateComplete;
    this.renderRoot.querySelector("input")?.focus();
  }

  #renderList(): TemplateResult {
    const matches = nameFilter(this.search);
    const listed = this.columns.filter(
      (column) => column !== RUN && matches(`${column.name} ${column.group}`),
    );
    const chosen = new Set(this.chosen);
    const set = (some: readonly Column[], isOn: boolean): void => {
      const changed = new Set(some);
      this.change({
        column: fieldFor(this.columns, (column) => (changed.has(column) ? isOn : chosen.has(column))),
      });
    };
    const renderColumn = (column: Column): TemplateResult =>
      html`<label title=${column.name}>
        <input
          type="checkbox"
          aria-label=${column.name}
          .checked=${live(chosen.has(column))}
          @change=${() => set([column], !chosen.has(column))}
        />
        <span class="grow cut">${column.name}</span><span class="muted small">${column.group}</span>
      </label>`;
    return html`<div class="card stack" role="group" aria-label="Columns">
      ${searchField("Search columns", this.search, (search) => (this.search = search))}
      <div class="row">
        <button @click=${() => set(listed, true)}>${this.search ? "Show these" : "Show all"}</button>
        <button @click=${() => set(listed, false)}>${this.search ? "Hide these" : "Hide all"}</button>
        <button @click=${() => this.change({ column: undefined })}>Default</button>
      </div>
      <div class="list">${this.#window.render(listed, renderColumn)}</div>
      ${listed.length === 0 ? html`<p class="muted">No column has that in its name.</p>` : nothing}
    </div>`;
  }

  override render(): TemplateResult {
    return html`<button aria-expanded=${this.isOpen} @click=${() => this.#turn()}>Columns</button>
      ${this.isOpen ? this.#renderList() : nothing}`;
  }
}
