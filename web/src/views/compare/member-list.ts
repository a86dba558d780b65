// The members of a comparison, to tick. It is the charts' key too, and draws only the rows in sight.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, query, state } from "lit/decorators.js";
import { live } from "lit/directives/live.js";
import { grouped } from "../../../../wasm/src/text.js";
import { legendStyles, renderDash } from "../../charts/legend.js";
import { clamp } from "../../data/sorted.js";
import { columnsOf } from "../../data/sweep/columns.js";
import { parseFilter } from "../../data/sweep/filter-text.js";
import { passing } from "../../data/sweep/filter.js";
import type { SweepState } from "../../data/sweep/state.js";
import { Memo } from "../../state/memo.js";
import { ticksOf } from "../../state/ticks.js";
import { controls } from "../../ui/controls.js";
import { moveOfKey } from "../../ui/keys.js";
import { nameFilter } from "../../ui/name-filter.js";
import { cutName } from "../../ui/names.js";
import { element, Part } from "../../ui/part.js";
import { searchField } from "../../ui/widgets.js";
import { Windowed } from "../../ui/windowed.js";
import type { Lineup } from "./lineup.js";
import { NOUNS } from "./members.js";

const ROW_HEIGHT = 24;
const ROWS_IN_SIGHT = 5;
/** In pixels: of a name's letter, and of its box and key. */
const WIDTH = { letter: 7.2, rest: 66 };

@element("trs-member-list")
export class MemberList extends Part {
  static override styles = [
    controls,
    legendStyles,
    css`
      :host {
        display: grid;
        grid-template-columns: minmax(0, 1fr);
        gap: 6px;
      }
      input[type="search"] {
        flex: 1 1 120px;
        max-width: 260px;
      }
      .members {
        max-height: ${(ROWS_IN_SIGHT + 0.5) * ROW_HEIGHT}px;
        overflow: hidden auto;
      }
      .shelf {
        display: grid;
        grid-template-columns: repeat(var(--columns), minmax(0, 1fr));
        height: ${ROW_HEIGHT}px;
      }
      label {
        gap: 5px;
        padding-right: 6px;
        border-radius: 5px;
        color: var(--text);
        cursor: pointer;
      }
      label input {
        flex: none;
        margin: 0 0 0 4px;
      }
      label.lit {
        background: var(--accent-wash);
      }
      label:not(:has(:checked)) .dash {
        opacity: 0.3;
      }
    `,
  ];

  @property({ attribute: false }) lineup!: Lineup;
  @state() private search?: string;
  /** Of the one box that Tab stops at. */
  @state() private active = 0;
  @state() private width = 0;
  @query(".members") private list!: HTMLElement | null;

  readonly #window = new Windowed(this, ROW_HEIGHT, () => this.list);
  readonly #observer = new ResizeObserver(() => (this.width = this.clientWidth));
  readonly #found = new Memo<string[]>();
  readonly #shelves = new Memo<string[][]>();
  readonly #ticked = new Memo<Set<string>>();
  #unsubscribe?: () => void;

  get #sweep(): SweepState | undefined {
    return this.lineup.overlay === "runs" ? this.scope.library.sweep : undefined;
  }

  get #names(): string[] {
    return this.lineup.members.map(({ name }) => name);
  }

  /** By their names, or for runs by a filter too, as in the table. */
  get #matches(): string[] {
    const { search } = this;
    return this.#found.get([this.lineup.members, search], () => {
      const sweep = this.#sweep;
      const filter = sweep?.isRead && /[<>=~≤≥≠]/.test(search ?? "") && parseFilter(search, columnsOf(sweep));
      // A slip would be ignored, and so find every run. Part of a name may look like a filter.
      const passed = filter && filter.slips.length === 0 ? passing(sweep.rows, filter.conditions) : [];
      return passed.length > 0 ? passed.map(({ name }) => name) : this.#names.filter(nameFilter(search));
    });
  }

  get #tickedNames(): Set<string> {
    const { ticked } = this.lineup;
    return this.#ticked.get([ticked], () => new Set(ticked.map(({ name }) => name)));
  }

  get #rows(): string[][] {
    const names = this.#matches;
    return this.#shelves.get([names, this.width], () => {
      const longest = names.reduce((most, { length }) => Math.max(most, length), 0);
      const columns = Math.max(1, Math.floor(this.width / (longest * WIDTH.letter + WIDTH.rest)));
      return Array.from({ length: Math.ceil(names.length / columns) }, (_, row) =>
        Array.from({ length: columns }, (_, column) => names[row * columns + column] ?? ""),
      );
    });
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.#observer.observe(this);
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#observer.disconnect();
    this.requestUpdate();
  }

  override willUpdate(): void {
    this.#unsubscribe?.();
    if (this.isConnected) this.#unsubscribe = this.lineup.spotlight.subscribe(() => this.requestUpdate());
    else this.lineup.spotlight.move(undefined);
  }

  /** As the list scrolls, the box that has the focus comes to stand for another member. */
  override updated(): void {
    if (this.list?.matches(":focus-within"))
      this.list.querySelector<HTMLElement>(`[data-at="${this.active}"]`)?.focus({ preventScroll: true });
  }

  #tick(names: readonly string[], isTicked: boolean): void {
    const ticked = new Set(this.#tickedNames);
    for (const name of names) ticked[isTicked ? "add" : "delete"](name);
    const among = names.length > 1 ? (this.search ?? this.scope.view.among) : this.scope.view.among;
    this.change(ticksOf(this.#names, ticked, among, this.#sweep));
  }

  #onKey(event: KeyboardEvent): void {
    const [columns, count] = [this.#rows[0]?.length ?? 1, this.#matches.length];
    const { down = 0, across = 0 } = moveOfKey(event, ROWS_IN_SIGHT) ?? {};
    const move = { Home: -count, End: count }[event.key] ?? down * columns + across;
    if (move === 0) return;
    event.preventDefault();
    this.active = clamp(this.active + move, 0, count - 1);
    this.#window.reveal(Math.floor(this.active / columns));
  }

  #renderMember(name: string, at: number, isTabStop: boolean): unknown {
    const { keys, spotlight } = this.lineup;
    const key = keys.get(name);
    if (!key) return nothing;
    const isTicked = this.#tickedNames.has(name);
    const [light, dim] = [() => spotlight.move(key.id), () => spotlight.move(undefined)];
    const onFocus = ({ target }: Event): void => {
      this.active = at;
      if ((target as Element).matches(":focus-visible")) light();
    };
    return html`<label
      class=${isTicked && key.id === spotlight.id ? "lit" : ""}
      title=${name}
      @pointerenter=${light}
      @pointerleave=${dim}
    >
      <input
        type="checkbox"
        aria-label=${name}
        data-at=${at}
        tabindex=${isTabStop ? 0 : -1}
        .checked=${live(isTicked)}
        @change=${() => this.#tick([name], !isTicked)}
        @focus=${onFocus}
        @blur=${dim}
      />${renderDash(key.colour, key.dash)}${cutName(name)}
    </label>`;
  }

  override render(): TemplateResult {
    const { overlay, members, ticked } = this.lineup;
    const [matches, rows] = [this.#matches, this.#rows];
    const columns = rows[0]?.length ?? 1;
    const inSight = this.#window.inSight(rows).flat();
    const tabStop = inSight.find((name) => name === matches[this.active]) ?? inSight[0];
    const [tickedCount, all, found] = [ticked, members, matches].map(({ length }) => grouped(length));
    const button = (label: string, isTicked: boolean): TemplateResult =>
      html`<button
        title=${`${isTicked ? "Tick" : "Untick"} ${this.search ? `the ${found} that match` : "all"}`}
        @click=${() => this.#tick(matches, isTicked)}
      >
        ${label}
      </button>`;
    const renderShelf = (names: string[], row: number): TemplateResult =>
      html`<div class="shelf">
        ${names.map((name, column) => this.#renderMember(name, row * columns + column, name === tabStop))}
      </div>`;
    return html`<div class="row">
        ${searchField(`Search ${NOUNS[overlay]}s`, this.search, (search) => (this.search = search))}
        ${button("All", true)}${button("None", false)}
        <span class="muted small" role="status"
          >${tickedCount} of ${all} ticked${this.search ? `, ${found} found` : ""}</span
        >
      </div>
      <div
        class="members"
        role="group"
        aria-label="Shown"
        .style=${`--columns: ${columns}`}
        @keydown=${(event: KeyboardEvent) => this.#onKey(event)}
      >
        ${this.#window.render(rows, renderShelf)}
      </div>`;
  }
}
