// Every run, with its verdict, settings and metrics: a table to sort and filter, under its parallel coordinates.
import { css, html, nothing, type TemplateResult } from "lit";
import { query, state } from "lit/decorators.js";
import { counted, grouped } from "../../../../wasm/src/text.js";
import { columnsOf, sorted, type Column } from "../../data/sweep/columns.js";
import { parseFilter, type Filter } from "../../data/sweep/filter-text.js";
import { passing } from "../../data/sweep/filter.js";
import type { RunRow } from "../../data/sweep/state.js";
import { Memo } from "../../state/memo.js";
import type { SweepScope } from "../../state/scope.js";
import { ALL_TICKED } from "../../state/ticks.js";
import type { ViewState } from "../../state/view-state.js";
import { controls } from "../../ui/controls.js";
import { csvOf, download } from "../../ui/download.js";
import { element, Part, type Change } from "../../ui/part.js";
import { searchField, toggle } from "../../ui/widgets.js";
import { chosenAmong } from "./chosen-columns.js";
import "./column-chooser.js";
import "./grid.js";
import type { RunGrid } from "./grid.js";
import type { Pointing } from "./common/hover.js";
import "./parallel/parallel.js";

interface Listing {
  columns: readonly Column[];
  chosen: readonly Column[];
  filter: Filter;
  /** Those that pass the filter, in order. */
  rows: readonly RunRow[];
}

function save({ chosen, rows }: Listing): void {
  const cellsOf = (row: RunRow): (string | number | undefined)[] =>
    chosen.map(({ of }) => of(row)).map((entry) => (typeof entry === "boolean" ? String(entry) : entry));
  download("runs", "csv", csvOf({ columns: chosen.map(({ name }) => name), rows: rows.map(cellsOf) }));
}

@element("trs-runs")
export class RunsView extends Part<SweepScope> {
  static override styles = [
    controls,
    css`
      :host {
        display: flex;
        flex-direction: column;
        gap: 12px;
      }
      section.card {
        display: flex;
        flex: 1 1 0;
        flex-direction: column;
        gap: 6px;
        min-height: 320px;
      }
      header {
        position: relative;
      }
      .filter {
        display: grid;
        flex: 1 1 190px;
      }
      .slip {
        color: var(--alarm);
        overflow-wrap: anywhere;
      }
      trs-run-grid {
        flex: 0 1 auto;
      }
      @container (width < 860px) {
        section.card {
          flex: none;
        }
        trs-run-grid {
          max-height: 70vh;
        }
        trs-parallel {
          order: 1;
        }
      }
    `,
  ];

  @state() private pointed?: string;
  @query("trs-run-grid") private grid!: RunGrid;

  readonly #chosen = new Memo<Column[]>();
  readonly #sorted = new Memo<readonly RunRow[]>();
  readonly #filter = new Memo<Filter>();
  readonly #passing = new Memo<readonly RunRow[]>();

  override connectedCallback(): void {
    super.connectedCallback();
    this.addEventListener("trs-change", stayOnTable);
  }

  get #listing(): Listing {
    const { sweep } = this.scope.library;
    const { sort, where, column } = this.scope.view;
    const columns = columnsOf(sweep);
    const key = columns.find(({ id }) => sort === id || sort === `-${id}`);
    const all = this.#sorted.get([sweep, sort], () =>
      key ? sorted(sweep.rows, key, sort !== key.id) : sweep.rows,
    );
    const filter = this.#filter.get([columns, where], () => parseFilter(where, columns));
    return {
      columns,
      chosen: this.#chosen.get([columns, column], () => chosenAmong(columns, column)),
      filter,
      rows: this.#passing.get([all, filter], () => passing(all, filter.conditions)),
    };
  }

  #renderComparing({ rows, filter }: Listing): TemplateResult {
    const { library, view, ticked } = this.scope;
    const compare = (ticks: ViewState): void => this.change({ view: "compare", overlay: "runs", ...ticks });
    const isFiltered = filter.conditions.length > 0;
    const listed = isFiltered ? { ...ALL_TICKED, among: view.where } : ALL_TICKED;
    return html`${
        ticked.length < library.names.length
          ? html`<button ?disabled=${ticked.length === 0} @click=${() => compare({})}>
              Compare the ${grouped(ticked.length)} ticked
            </button>`
          : nothing
      } <button ?disabled=${rows.length === 0} @click=${() => compare(listed)}>Compare them</button>`;
  }

  #renderRemark({ columns, chosen, filter }: Listing): unknown {
    const { isRead } = this.scope.library.sweep;
    // A column that is not known yet is no slip.
    if (isRead && filter.slips.length > 0)
      return html`<span class="slip">${filter.slips.join(" ")} That part of the filter is ignored.</span>`;
    const shown = new Set(chosen);
    const hidden = columns.filter((column) => column.group === "Hyperparameters" && !shown.has(column));
    const isDefault = this.scope.view.column === undefined;
    return isRead && isDefault && hidden.length > 0
      ? `Only the hyperparameters that differ are shown. Columns has ${hidden.length} more.`
      : nothing;
  }

  override render(): TemplateResult {
    const { scope } = this;
    const { library, view } = scope;
    const { isRead, isChecked, errors } = library.sweep;
    const listing = this.#listing;
    const { columns, chosen, filter, rows } = listing;
    const total = library.sweep.rows.length;
    const hasParallel = view.parallel ?? chosen.some(({ group }) => group === "Hyperparameters");
    const onPoint = ({ detail: { name, isPicked } }: CustomEvent<Pointing>): void => {
      this.pointed = name;
      if (isPicked && name !== undefined) this.grid.reveal(name);
    };
    return html`${
        hasParallel
          ? html`<trs-parallel
              .scope=${scope}
              .columns=${chosen}
              .conditions=${filter.conditions}
              .rows=${rows}
              .pointed=${this.pointed}
              @trs-point=${onPoint}
            ></trs-parallel>`
          : nothing
      }
      <section class="card" role="group" aria-label="Runs" aria-busy=${!isChecked && errors.length === 0}>
        <header class="row">
          <h2>${rows.length < total ? `${grouped(rows.length)} of ` : ""}${counted(total, "run")}</h2>
          <div class="filter">
            ${searchField("Filter runs", view.where, (where) => this.adjust({ where }), "Filter, as in lr < 1e-3, verdict = passed")}
          </div>
          <trs-column-chooser .columns=${columns} .chosen=${chosen}></trs-column-chooser>
          ${toggle("Parallel coordinates", hasParallel, (parallel) => this.change({ parallel }))}
          ${this.#renderComparing(listing)}
          <button
            class="quiet"
            title="Save these rows and columns as CSV"
            ?disabled=${!isRead}
            @click=${() => save(listing)}
          >
            CSV
          </button>
        </header>
        <p class="muted small" role="status">${this.#renderRemark(listing)}</p>
        <trs-run-grid
          .scope=${scope}
          .rows=${rows}
          .columns=${chosen}
          .pointed=${this.pointed}
          @trs-point=${onPoint}
        ></trs-run-grid>
        ${isRead && rows.length === 0 ? html`<p class="empty">No run passes the filter.</p>` : nothing}
      </section>`;
  }
}

/** The table may be shown only by default, which a change such as a tick would end. */
function stayOnTable(event: Event): void {
  (event as CustomEvent<Change>).detail.patch.view ??= "runs";
}
