// The table of runs itself. Only the rows and columns in sight are in the document.
import { html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { property, query } from "lit/decorators.js";
import { guard } from "lit/directives/guard.js";
import { live } from "lit/directives/live.js";
import { repeat } from "lit/directives/repeat.js";
import { RUN, type Column } from "../../data/sweep/columns.js";
import type { RunRow } from "../../data/sweep/state.js";
import { Memo } from "../../state/memo.js";
import type { SweepScope } from "../../state/scope.js";
import { ticksOf } from "../../state/ticks.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { Windowed } from "../../ui/windowed.js";
import { breakable, endsTellMore, fitted, renderCell, type Fitted } from "./common/cells.js";
import { gridStyles, ROW_HEIGHT } from "./grid-styles.js";
import { point } from "./common/hover.js";
import { overviewOf } from "./places.js";

/** So few are all drawn, for the browser's own search to find, unless the rows are too many for that anyway. */
const MOST_DRAWN_WHOLE = { columns: 30, rows: 100 };
const SPARE_WIDTH = 200;
const MOST_SHARE_FOR_NAMES = 0.45;

/** The columns after the first that are drawn, and the width of those before them. */
interface Span {
  first: number;
  columns: readonly Fitted[];
  before: number;
}

const widthOf = (columns: readonly Fitted[]): number => columns.reduce((sum, { width }) => sum + width, 0);

function spanOf(columns: readonly Fitted[], from: number, to: number): Span {
  let right = 0;
  const rights = columns.map(({ width }) => (right += width));
  const first = rights.findLastIndex((each) => each < from - SPARE_WIDTH) + 1;
  const end = rights.findLastIndex((each) => each < to + SPARE_WIDTH) + 2;
  return { first, columns: columns.slice(first, end), before: rights[first - 1] ?? 0 };
}

const renderGap = (isThere = true): unknown =>
  isThere ? html`<td class="gap" aria-hidden="true"></td>` : nothing;

@element("trs-run-grid")
export class RunGrid extends Part<SweepScope> {
  static override styles = [controls, gridStyles];

  /** Those that pass the filter, in order. */
  @property({ attribute: false }) rows: readonly RunRow[] = [];
  @property({ attribute: false }) columns: readonly Column[] = [];
  @property({ attribute: false }) pointed?: string;
  @query(".scrolls") private scroller!: HTMLElement | null;

  readonly #window = new Windowed(this, ROW_HEIGHT, () => this.scroller);
  readonly #fitted = new Memo<Fitted[]>();
  readonly #cutting = new Memo<boolean>();
  readonly #ticks = new Memo<{ ticked: Set<string>; count: number }>();

  reveal(name: string): void {
    const at = this.rows.findIndex((row) => row.name === name);
    if (at >= 0 && this.scroller)
      this.scroller.scrollTop = (at + 2) * ROW_HEIGHT - this.scroller.clientHeight / 2;
  }

  override update(changed: PropertyValues<this>): void {
    const focused = this.shadowRoot?.activeElement;
    super.update(changed);
    // A row loses the focus when it is moved, or leaves the window.
    if (focused instanceof HTMLElement && !this.shadowRoot?.activeElement)
      (focused.isConnected ? focused : this.scroller)?.focus({ preventScroll: true });
    this.#keepPlace(changed.get("rows"), changed.get("scope")?.view);
  }

  /** Another order starts from the top, while new runs leave the rows in sight where they are. */
  #keepPlace(earlier: readonly RunRow[] | undefined, { sort, where } = this.scope.view): void {
    const { scroller, rows, scope } = this;
    if (!scroller || !earlier) return;
    if (sort !== scope.view.sort || where !== scope.view.where) scroller.scrollTop = 0;
    else if (earlier.length !== rows.length && scroller.scrollTop > 0) {
      const top = Math.floor(scroller.scrollTop / ROW_HEIGHT);
      const now = rows.findIndex(({ name }) => name === earlier[top]?.name);
      if (now >= 0) scroller.scrollTop += (now - top) * ROW_HEIGHT;
    }
  }

  get #ticked(): { ticked: Set<string>; count: number } {
    const { rows, scope } = this;
    return this.#ticks.get([scope.ticked, rows], () => {
      const ticked = new Set(scope.ticked);
      return { ticked, count: rows.filter(({ name }) => ticked.has(name)).length };
    });
  }

  #tick(rows: readonly RunRow[], isOn: boolean): void {
    const { library, view, ticked } = this.scope;
    const chosen = new Set(ticked);
    for (const { name } of rows) chosen[isOn ? "add" : "delete"](name);
    const among = rows.length > 1 && isOn ? view.where : (view.among ?? view.where);
    this.change({ overlay: undefined, ...ticksOf(library.names, chosen, among, library.sweep) });
  }

  #renderHeading({ column, isText }: Fitted, place: number): TemplateResult {
    const { id, name } = column;
    const { sort } = this.scope.view;
    const order = sort === id ? "ascending" : sort === `-${id}` ? "descending" : undefined;
    const button = html`<button
      class="link"
      title=${name}
      @click=${() => this.change({ sort: order === "ascending" ? `-${id}` : id })}
    >
      ${breakable(name)}<span aria-hidden="true">${order && (order === "ascending" ? " ↑" : " ↓")}</span>
    </button>`;
    return html`<th
      scope="col"
      class=${isText ? "text" : ""}
      aria-colindex=${place}
      aria-sort=${order ?? nothing}
    >
      ${column === RUN ? html`<div class="name">${this.#renderTickOfAll()}${button}</div>` : button}
    </th>`;
  }

  #renderTickOfAll(): TemplateResult {
    const { count } = this.#ticked;
    const areAll = count > 0 && count === this.rows.length;
    return html`<input
      type="checkbox"
      aria-label="Tick all that are listed"
      .checked=${live(areAll)}
      .indeterminate=${live(count > 0 && !areAll)}
      @change=${() => this.#tick(this.rows, !areAll)}
    />`;
  }

  #renderRow(
    row: RunRow,
    index: number,
    { first, columns, before }: Span,
    keepsEnd: boolean,
  ): TemplateResult {
    const { name } = row;
    const isTicked = this.#ticked.ticked.has(name);
    const open = (): void => this.change(overviewOf(name));
    return html`<tr
      class=${name === this.pointed ? "pointed" : ""}
      aria-rowindex=${index + 3}
      @pointerenter=${() => point(this, { name })}
      @focusin=${() => point(this, { name })}
    >
      <th scope="row" aria-colindex="1" aria-label=${name} title=${name}>
        <div class="name">
          <input
            type="checkbox"
            aria-label=${name}
            .checked=${live(isTicked)}
            @change=${() => this.#tick([row], !isTicked)}
          /><button class="link cut ${keepsEnd ? "start" : ""}" @click=${open}><bdi>${name}</bdi></button>
        </div>
      </th>
      ${renderGap(before > 0)}${columns.map((each, at) => renderCell(row, each, first + at + 2, open))}${renderGap()}
    </tr>`;
  }

  override render(): TemplateResult {
    const { rows, columns } = this;
    const everyRow = this.scope.library.sweep.rows;
    const [names = fitted(RUN, []), ...others] = this.#fitted.get([columns, everyRow], () =>
      columns.map((column) => fitted(column, everyRow)),
    );
    const { from, to } = this.#window.across;
    const nameWidth = Math.min(names.width, Math.round(MOST_SHARE_FOR_NAMES * (to - from)));
    const { library } = this.scope;
    const keepsEnd = this.#cutting.get([library.names, nameWidth], () =>
      endsTellMore(library.names, nameWidth),
    );
    const isSmall = others.length <= MOST_DRAWN_WHOLE.columns && rows.length <= MOST_DRAWN_WHOLE.rows;
    const span = isSmall ? spanOf(others, 0, Infinity) : spanOf(others, from, to - nameWidth);
    // A scroll leaves most rows as they are.
    const looks = [columns, everyRow, span.first, span.columns.length, keepsEnd, this.#ticked];
    const widths = [
      nameWidth,
      ...(span.before > 0 ? [span.before] : []),
      ...span.columns.map(({ width }) => width),
    ];
    const [inSight, first] = [this.#window.inSight(rows), Math.min(this.#window.first, rows.length)];
    const below = rows.length - first - inSight.length;
    return html`<div
      class="scrolls"
      tabindex="0"
      role="group"
      aria-label="Table of runs"
      .style=${`--name-width: ${nameWidth}px`}
    >
      <table
        aria-rowcount=${rows.length + 2}
        aria-colcount=${columns.length}
        .style=${`width: ${nameWidth + widthOf(others)}px`}
      >
        <colgroup>
          ${widths.map((width) => html`<col .style=${`width: ${width}px`} />`)}
          <col />
        </colgroup>
        <thead>
          <tr aria-rowindex="1">
            <td></td>
            ${renderGap(span.before > 0)}${renderGroups(span.columns)}${renderGap()}
          </tr>
          <tr aria-rowindex="2">
            ${this.#renderHeading(names, 1)}${renderGap(span.before > 0)}
            ${repeat(
              span.columns,
              ({ column }) => column.id,
              (each, at) => this.#renderHeading(each, span.first + at + 2),
            )}${renderGap()}
          </tr>
        </thead>
        <tbody
          .style=${`--above: ${first * ROW_HEIGHT}px; --below: ${below * ROW_HEIGHT}px`}
          @pointerleave=${() => point(this, {})}
        >
          ${repeat(
            inSight,
            ({ name }) => name,
            (row, at) =>
              guard([row, first + at, row.name === this.pointed, ...looks], () =>
                this.#renderRow(row, first + at, span, keepsEnd),
              ),
          )}
        </tbody>
      </table>
    </div>`;
  }
}

function renderGroups(columns: readonly Fitted[]): TemplateResult[] {
  const groups = columns.map(({ column }) => column.group);
  return [...new Set(groups)].map((group) => {
    const { length } = groups.filter((each) => each === group);
    return group
      ? html`<th scope="colgroup" colspan=${length} title=${group}>${group}</th>`
      : html`<td colspan=${length}></td>`;
  });
}
