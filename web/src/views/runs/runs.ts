// Every run, with its hyperparameters and its final values, as a table to sort.
import { css, html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import pLimit from "p-limit";
import { messageOf } from "../../../../wasm/src/errors.js";
import { counted } from "../../../../wasm/src/text.js";
import { Cancelled } from "../../data/work.js";
import { controls } from "../../ui/controls.js";
import { csvOf, download, type Cell } from "../../ui/download.js";
import { shown } from "../../ui/format.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { layoutOf, sorted, type Column, type Entry, type Row } from "./columns.js";

const RUNS_AT_ONCE = 4;
const REDRAW_MS = 250;
const MOST_COMPARED = 8;

@element("trs-runs")
export class RunsView extends Part {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        grid-template: minmax(0, 1fr) / minmax(0, 1fr);
        min-height: 0;
      }
      section.card {
        display: flex;
        flex-direction: column;
        gap: 8px;
      }
      section[aria-busy="true"] table {
        opacity: 1;
      }
      thead {
        position: sticky;
        top: 0;
        z-index: 1;
        background: var(--surface);
      }
      tr > :first-child {
        position: sticky;
        left: 0;
        max-width: 40cqw;
        background: var(--surface);
      }
      tbody :is(th, td) {
        max-width: 260px;
        overflow: hidden;
        text-overflow: ellipsis;
      }
      tbody tr:hover > * {
        background: var(--hover);
      }
      th[scope="colgroup"] {
        border-bottom: 1px solid var(--line);
        border-left: 8px solid var(--surface);
        text-align: left;
      }
      thead td {
        border: 0;
      }
      thead button.link {
        color: inherit;
      }
      th[aria-sort] {
        color: var(--text);
      }
      th button.link {
        white-space: nowrap;
      }
      .fault {
        color: var(--alarm);
      }
      td.reason {
        text-align: left;
      }
    `,
  ];

  readonly #rows = new Map<string, Row>();
  #drawnAt = 0;
  readonly #reading = new Reading(this, () => {
    const { library } = this.scope;
    const ask = async (signal: AbortSignal): Promise<void> => {
      const limit = pLimit(RUNS_AT_ONCE);
      await limit.map(library.names, (name) => this.#read(name, signal)).finally(() => limit.clearQueue());
    };
    return { key: [library.names.join("\0")], ask };
  });

  async #read(name: string, signal: AbortSignal): Promise<void> {
    const outcome = await this.scope.library.summary(name, signal).then(
      (summary) => ({ summary }),
      (error: unknown) => ({ error }),
    );
    signal.throwIfAborted();
    if ("error" in outcome && outcome.error instanceof Cancelled) throw outcome.error;
    this.#rows.set(name, { name, ...outcome });
    if (performance.now() < this.#drawnAt + REDRAW_MS) return;
    this.#drawnAt = performance.now();
    this.requestUpdate();
  }

  #renderHeading({ id, label }: Column): TemplateResult {
    const { sort } = this.scope.view;
    const order = sort === id ? "ascending" : sort === `-${id}` ? "descending" : undefined;
    return html`<th scope="col" aria-sort=${order ?? nothing}>
      <button class="link" @click=${() => this.change({ sort: order === "ascending" ? `-${id}` : id })}>
        ${label}<span aria-hidden="true">${order && (order === "ascending" ? " ↑" : " ↓")}</span>
      </button>
    </th>`;
  }

  #renderRow(row: Row, columns: readonly Column[]): TemplateResult {
    const { name, error } = row;
    const open = (): void => this.change({ run: name, attempt: undefined, view: "overview" });
    return html`<tr>
      <th scope="row" title=${name}><button class="link" @click=${open}>${name}</button></th>
      ${
        error
          ? html`<td class="fault reason" colspan=${columns.length} title=${messageOf(error)}>
              ${messageOf(error)}
            </td>`
          : columns.map(({ of }) => renderEntry(of(row)))
      }
    </tr>`;
  }

  override render(): TemplateResult {
    const { library, view } = this.scope;
    const all = library.names.map((name) => this.#rows.get(name) ?? { name });
    const { columns, constants } = layoutOf(all);
    const key = columns.find(({ id }) => view.sort === id || view.sort === `-${id}`);
    const rows = key ? sorted(all, key, view.sort !== key.id) : all;
    const unread = all.filter(({ summary, error }) => !summary && !error).length;
    const groups = [...new Set(columns.map(({ group }) => group))];
    const compare = (): void => {
      const show = rows.slice(0, MOST_COMPARED).map(({ name }) => name);
      this.change({ view: "compare", overlay: "runs", show, seeds: false });
    };
    const save = (): void => {
      const cellOf = (entry: Entry): Cell => (typeof entry === "boolean" ? String(entry) : entry);
      const table = {
        columns: columns.map(({ label }) => label),
        rows: rows.map((row) => columns.map(({ of }) => cellOf(of(row)))),
      };
      download("runs", "csv", csvOf(table));
    };
    return html`<section class="card" role="group" aria-label="Runs" aria-busy=${this.#reading.isPending}>
      <header class="row">
        <h2>${counted(all.length, "run")}</h2>
        <span class="grow muted small" role="status">
          ${unread > 0 ? `${unread} left to read…` : constants > 0 ? `Not shown: ${counted(constants, "hyperparameter")} that every run shares.` : ""}
        </span>
        <button @click=${compare}>
          ${rows.length > MOST_COMPARED ? `Compare the first ${MOST_COMPARED}` : "Compare them"}
        </button>
        <button class="quiet" title="Save as CSV" @click=${save}>CSV</button>
      </header>
      ${this.#reading.renderError()}
      <div class="scrolls" tabindex="0">
        <table>
          <thead>
            <tr ?hidden=${groups.length === 1}>
              ${groups.map((group) => renderGroup(group, columns))}
            </tr>
            <tr>
              ${columns.map((column) => this.#renderHeading(column))}
            </tr>
          </thead>
          <tbody>
            ${repeat(
              rows,
              ({ name }) => name,
              (row) => this.#renderRow(row, columns.slice(1)),
            )}
          </tbody>
        </table>
      </div>
    </section>`;
  }
}

function renderGroup(group: Column["group"], columns: readonly Column[]): TemplateResult {
  const { length } = columns.filter((column) => column.group === group);
  return group
    ? html`<th scope="colgroup" colspan=${length}>${group}</th>`
    : html`<td></td>
        <td></td>`;
}

function renderEntry(entry: Entry): TemplateResult {
  if (typeof entry !== "number") return html`<td title=${entry ?? nothing}>${entry ?? "–"}</td>`;
  return html`<td class=${Number.isFinite(entry) ? "" : "fault"} title=${entry}>${shown(entry)}</td>`;
}
