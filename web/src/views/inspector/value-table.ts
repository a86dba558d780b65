// The exact values around the chosen element.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, query } from "lit/decorators.js";
import { formatShape } from "../../../../wasm/src/text.js";
import { controls } from "../../ui/controls.js";
import { shown } from "../../ui/format.js";
import { moveOfKey } from "../../ui/keys.js";
import { element, Part } from "../../ui/part.js";
import { Reading, type Question } from "../../ui/reading.js";
import { describeElement, type Matrix } from "./matrix.js";
import { pageAround, type Cell } from "./window.js";

const PAGE = { rows: 12, columns: 4 };
const MOST_CHARACTERS = 4000;

const numbersFrom = ([start, stop]: [number, number]): number[] =>
  Array.from({ length: stop - start }, (_, at) => start + at);

@element("trs-value-table")
export class ValueTable extends Part {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        min-width: 0;
      }
      section.stack {
        gap: 4px;
      }
      p {
        overflow-wrap: anywhere;
        white-space: pre-wrap;
      }
      td {
        font-family: var(--mono);
        font-size: 12px;
        cursor: pointer;
      }
      td:hover {
        background: var(--hover);
      }
      td.text {
        min-width: 120px;
        text-align: left;
        vertical-align: top;
        white-space: pre-wrap;
        overflow-wrap: anywhere;
      }
      td.fault {
        background: var(--alarm-wash);
        color: var(--alarm);
        font-weight: 600;
      }
      td[aria-selected="true"] {
        box-shadow: inset 0 0 0 2px var(--accent);
      }
      th {
        color: var(--muted);
        font-size: 12px;
      }
      tr > :first-child {
        width: 1%;
      }
    `,
  ];

  @property({ attribute: false }) matrixOf?: Question<Matrix>;
  @property({ attribute: false }) index: readonly number[] = [];
  @query('[aria-selected="true"]') private chosen!: HTMLElement | null;

  readonly #reading = new Reading(this, () => this.matrixOf);

  override updated(): void {
    const scroller = this.chosen?.closest(".scrolls");
    if (!this.chosen || !scroller) return;
    const { offsetLeft, offsetWidth } = this.chosen;
    scroller.scrollLeft = Math.min(
      offsetLeft,
      Math.max(scroller.scrollLeft, offsetLeft + offsetWidth - scroller.clientWidth),
    );
  }

  #onKey(event: KeyboardEvent, { window }: Matrix): void {
    const move = moveOfKey(event, PAGE.rows);
    if (!move) return;
    event.preventDefault();
    const { row, column } = window.cellOf(this.index);
    this.adjust({ at: window.indexOf({ row: row + move.down, column: column + move.across }) });
  }

  #renderCell({ window, own, other, numbers }: Matrix, cell: Cell, isChosen: boolean): TemplateResult {
    const offset = window.offsetOf(cell);
    const number = numbers[offset];
    if (number === undefined) return html`<td></td>`;
    const text = other && !own.areText ? shown(number, 7) : own.text(offset);
    const isFault = !Number.isFinite(number) && (!own.areText || other !== undefined);
    return html`<td
      id=${isChosen ? "chosen" : nothing}
      class="${own.areText ? "text" : ""} ${isFault ? "fault" : ""}"
      aria-selected=${isChosen}
      .textContent=${text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text}
      @click=${() => this.adjust({ at: window.indexOf(cell) })}
    ></td>`;
  }

  #renderTable(matrix: Matrix): unknown {
    const { window, own } = matrix;
    const chosen = window.cellOf(this.index);
    // The next page is on its way.
    if (chosen.row < 0 || chosen.row >= window.rows || chosen.column < 0 || chosen.column >= window.columns)
      return nothing;
    const rows = numbersFrom(pageAround(chosen.row, PAGE.rows, window.rows));
    const columns = numbersFrom(pageAround(chosen.column, PAGE.columns, window.columns));
    const said = own.areText && !matrix.other ? "" : describeElement(matrix, window.offsetOf(chosen));
    return html`
      <div class="row">
        <h3>${matrix.other && !own.areText ? "Differences" : "Values"}</h3>
        <p role="status"><span class="muted">${formatShape([...this.index])}</span> <code>${said}</code></p>
      </div>
      <div class="scrolls">
        <table
          role="grid"
          aria-label="Values"
          tabindex="0"
          aria-activedescendant="chosen"
          @keydown=${(event: KeyboardEvent) => this.#onKey(event, matrix)}
        >
          <thead>
            <tr>
              <td></td>
              ${columns.map((column) => html`<th scope="col">${window.rowStride > 1 && window.rows > 1 ? "+" : ""}${window.origin.column + column}</th>`)}
            </tr>
          </thead>
          <tbody>
            ${rows.map(
              (row) =>
                html`<tr>
                  <th scope="row">${window.origin.row + row * window.rowStride}</th>
                  ${columns.map((column) => this.#renderCell(matrix, { row, column }, row === chosen.row && column === chosen.column))}
                </tr>`,
            )}
          </tbody>
        </table>
      </div>
    `;
  }

  override render(): TemplateResult {
    const matrix = this.#reading.value;
    return html`<section class="card stack" aria-busy=${this.#reading.isPending}>
      ${this.#reading.renderError()}${matrix ? this.#renderTable(matrix) : nothing}
    </section>`;
  }
}
