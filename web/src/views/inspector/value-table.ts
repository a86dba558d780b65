// The exact values around the chosen element.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, query, state } from "lit/decorators.js";
import { formatShape } from "../../../../wasm/src/text.js";
import { clamp } from "../../data/sorted.js";
import { Memo } from "../../state/memo.js";
import { controls } from "../../ui/controls.js";
import { shown } from "../../ui/format.js";
import { moveOfKey } from "../../ui/keys.js";
import { pageOf, renderPager, type Page } from "../../ui/pager.js";
import { element, Part } from "../../ui/part.js";
import { Reading, type Question } from "../../ui/reading.js";
import { describeElement, type Matrix } from "./matrix.js";
import type { Cell } from "./window.js";

const ROWS = 12;
/** In pixels. */
const SIZES = { character: 7.3, padding: 16, margins: 70, text: 136 };
const MOST_CHARACTERS = 4000;

const numbersFrom = ({ start, stop }: Page, origin: number): number[] =>
  Array.from({ length: stop - start }, (_, at) => start - origin + at);

/** A page of a window, as one of the whole tensor. */
function placed({ start, stop, size }: Page, origin: number, total: number): Page {
  return { start: origin + start, stop: origin + stop, size, total };
}

function textOf({ own, other, numbers }: Matrix, offset: number): string {
  return other && !own.areText ? shown(numbers[offset] ?? NaN, 7) : own.text(offset);
}

/** Of the widest of the first few. */
function cellWidthOf(matrix: Matrix): number {
  if (matrix.own.areText) return SIZES.text;
  const lengths = matrix.numbers.slice(0, 256).map((_, offset) => textOf(matrix, offset).length);
  return SIZES.padding + SIZES.character * Math.max(4, ...lengths);
}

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
      th.more {
        width: 1%;
        padding-right: 0;
      }
      tr > :first-child {
        width: 1%;
      }
    `,
  ];

  @property({ attribute: false }) matrixOf?: Question<Matrix>;
  @property({ attribute: false }) index: readonly number[] = [];
  @query('[aria-selected="true"]') private chosen!: HTMLElement | null;

  @state() private width = 0;

  readonly #reading = new Reading(this, () => this.matrixOf);
  readonly #cellWidth = new Memo<number>();
  readonly #observer = new ResizeObserver(() => requestAnimationFrame(() => (this.width = this.clientWidth)));

  override connectedCallback(): void {
    super.connectedCallback();
    this.#observer.observe(this);
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#observer.disconnect();
  }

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
    const move = moveOfKey(event, ROWS);
    if (!move) return;
    event.preventDefault();
    const { row, column } = window.cellOf(this.index);
    this.adjust({ at: window.indexOf({ row: row + move.down, column: column + move.across }) });
  }

  #renderCell(matrix: Matrix, cell: Cell, isChosen: boolean): TemplateResult {
    const { window, own, other, numbers } = matrix;
    const offset = window.offsetOf(cell);
    const number = numbers[offset];
    if (number === undefined) return html`<td></td>`;
    const text = textOf(matrix, offset);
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
    // The table stays while the next window is read, or the keys would pass to the page and change the step.
    const shownCell = {
      row: clamp(chosen.row, 0, window.rows - 1),
      column: clamp(chosen.column, 0, window.columns - 1),
    };
    const isHere = shownCell.row === chosen.row && shownCell.column === chosen.column;
    const cellWidth = this.#cellWidth.get([matrix], () => cellWidthOf(matrix));
    const width = Math.max(1, Math.floor(((this.width || this.clientWidth) - SIZES.margins) / cellWidth));
    const [top, left] = [window.origin.row / window.rowStride, window.origin.column];
    const down = placed(pageOf(shownCell.row, ROWS, window.rows), top, window.extent.row);
    const across = placed(pageOf(shownCell.column, width, window.columns), left, window.extent.column);
    const [rows, columns] = [numbersFrom(down, top), numbersFrom(across, left)];
    const goTo = (cell: Partial<Cell>): void =>
      this.adjust({ at: window.indexOf({ ...shownCell, ...cell }) });
    const more = across.stop < across.total ? html`<th class="more" aria-hidden="true">…</th>` : nothing;
    const said =
      !isHere || (own.areText && !matrix.other) ? "" : describeElement(matrix, window.offsetOf(chosen));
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
          aria-activedescendant=${isHere ? "chosen" : nothing}
          @keydown=${(event: KeyboardEvent) => this.#onKey(event, matrix)}
        >
          <thead>
            <tr>
              <td></td>
              ${columns.map((column) => html`<th scope="col">${window.rowStride > 1 && window.rows > 1 ? "+" : ""}${window.origin.column + column}</th>`)}
              ${more}
            </tr>
          </thead>
          <tbody>
            ${rows.map(
              (row) =>
                html`<tr>
                  <th scope="row">${window.origin.row + row * window.rowStride}</th>
                  ${columns.map((column) => this.#renderCell(matrix, { row, column }, row === chosen.row && column === chosen.column))}
                  ${more}
                </tr>`,
            )}
          </tbody>
        </table>
      </div>
      <div class="row">
        ${renderPager("Rows", down, (row) => goTo({ row: row - top }), 0)}
        ${renderPager("Columns", across, (column) => goTo({ column: column - left }), 0)}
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
