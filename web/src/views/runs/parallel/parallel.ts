// Each run as a line across its settings and its results. A brush on an axis is a condition of the table's filter.
import { html, nothing, svg, type TemplateResult } from "lit";
import { property, query, state } from "lit/decorators.js";
import {
  columnsOf,
  FINDING,
  isMetric,
  RUN,
  VERDICT,
  type Column,
  type Entry,
} from "../../../data/sweep/columns.js";
import { filterText } from "../../../data/sweep/filter-text.js";
import type { Condition } from "../../../data/sweep/filter.js";
import type { RunRow } from "../../../data/sweep/state.js";
import { Memo } from "../../../state/memo.js";
import type { SweepScope } from "../../../state/scope.js";
import { controls } from "../../../ui/controls.js";
import { element, Part } from "../../../ui/part.js";
import { paletteOf } from "../../../ui/theme.js";
import { menu } from "../../../ui/widgets.js";
import { point } from "../common/hover.js";
import { Axis, type Stretch, type Tick } from "./axis.js";
import { Lines } from "./lines.js";
import { parallelStyles, PLOT_HEIGHT } from "./styles.js";
import { tintBy, type Tint } from "./tint.js";

const MOST_AXES = 12;
const LEAST_METRIC_AXES = 4;
/** Until columns are chosen, since the results soon repeat one another. */
const MOST_DEFAULT_METRIC_AXES = 5;
/** In pixels. */
const [LEAST_SPACING, MARGIN, GRIP, LEAST_DRAG] = [96, 12, 14, 3];
const LETTER = 6;

/** A log rounds to float32. */
const areAlike = (a: Entry, b: Entry): boolean =>
  typeof a === "number" && typeof b === "number" ? Object.is(Math.fround(a), Math.fround(b)) : a === b;

/** Settings come first, and then results. `isCut` if the columns have more to give. */
function axesOf(
  columns: readonly Column[],
  rows: readonly RunRow[],
  areChosen: boolean,
): { axes: Axis[]; isCut: boolean } {
  const taken: Column[] = [];
  // As a logged learning rate does its setting, or a best value the last.
  const repeats = ({ of }: Column): boolean =>
    taken.some((other) => rows.every((row) => areAlike(other.of(row), of(row))));
  const telling = (some: readonly Column[]): Axis[] => {
    const axes: Axis[] = [];
    for (const column of some) {
      const isSpare = !areChosen && axes.length > 0;
      if (isSpare && (column.bookkeeping || column.id === "e:command" || repeats(column))) continue;
      const axis = new Axis(column, rows);
      if (!axis.isTelling) continue;
      taken.push(column);
      if (axes.push(axis) > MOST_AXES) break;
    }
    return axes;
  };
  const settings = telling(columns.filter((column) => column.group !== "" && !isMetric(column)));
  const metrics = telling(columns.filter(isMetric));
  const kept = settings.slice(0, MOST_AXES - Math.min(metrics.length, LEAST_METRIC_AXES));
  const axes = [...kept, ...metrics.slice(0, areChosen ? MOST_AXES : MOST_DEFAULT_METRIC_AXES)].slice(
    0,
    MOST_AXES,
  );
  return { axes, isCut: settings.length + metrics.length > axes.length };
}

@element("trs-parallel")
export class Parallel extends Part<SweepScope> {
  static override styles = [controls, parallelStyles];

  /** These are the table's. */
  @property({ attribute: false }) columns: readonly Column[] = [];
  @property({ attribute: false }) conditions: readonly Condition[] = [];
  @property({ attribute: false }) rows: readonly RunRow[] = [];
  @property({ attribute: false }) pointed?: string;

  @state() private width = 0;
  /** From where the pointer went down to where it is, in pixels. */
  @state() private drag?: { axis: Axis; from: number; to: number };
  @query("canvas.behind") private behind!: HTMLCanvasElement | null;
  @query("canvas.before") private front!: HTMLCanvasElement | null;

  readonly #resizes = new ResizeObserver(
    () => (this.width = this.renderRoot.querySelector("header")?.clientWidth ?? 0),
  );
  readonly #grouped = new Memo<readonly RunRow[]>();
  readonly #axes = new Memo<ReturnType<typeof axesOf>>();
  readonly #lines = new Memo<Lines>();
  readonly #tint = new Memo<Tint>();
  readonly #marks = new Memo<{ ticks: Tick[]; stretches: Stretch[] }[]>();
  readonly #paintings = [new Memo<Promise<void>>(), new Memo<Promise<void>>()] as const;
  readonly #painters = new Map<HTMLCanvasElement, AbortController>();
  #painting?: Promise<unknown>;

  override connectedCallback(): void {
    super.connectedCallback();
    this.#resizes.observe(this);
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#resizes.disconnect();
  }

  /** It changes with the groups: once all are read, once all are checked, and then with each change. */
  get #everyRow(): readonly RunRow[] | undefined {
    const { groups, rows } = this.scope.library.sweep;
    return groups && this.#grouped.get([groups], () => rows);
  }

  get #layout(): { lines: Lines; isCut: boolean } {
    const { axes, isCut } = this.#axes.get([this.scope.view.column, this.#everyRow], () =>
      axesOf(this.columns, this.#everyRow ?? [], this.scope.view.column !== undefined),
    );
    const width = Math.max(this.width, axes.length * LEAST_SPACING);
    return {
      lines: this.#lines.get(
        [axes, width],
        () => new Lines(axes, { width, height: PLOT_HEIGHT, margin: MARGIN }),
      ),
      isCut,
    };
  }

  /** By default the verdict, unless nothing went wrong. */
  get #tinting(): Column {
    const { library, view } = this.scope;
    const { isChecked, groups } = library.sweep;
    const metric = isChecked && groups?.troubles.length === 0 ? this.columns.find(isMetric) : undefined;
    return columnsOf(library.sweep).find(({ id }) => id === view.tint) ?? metric ?? VERDICT;
  }

  get #colours(): Tint {
    const [column, rows, { theme }] = [this.#tinting, this.#everyRow, this.scope];
    return this.#tint.get([column.id, rows, theme], () =>
      tintBy(new Axis(column, rows ?? []), rows ?? [], paletteOf(this), theme === "dark"),
    );
  }

  #paint(canvas: HTMLCanvasElement, rows: readonly RunRow[], colourOf: Tint["of"]): Promise<void> {
    const painter = new AbortController();
    this.#painters.get(canvas)?.abort();
    this.#painters.set(canvas, painter);
    return this.#layout.lines.paint(canvas, rows, colourOf, painter.signal);
  }

  override updated(): void {
    const { behind, front, rows } = this;
    if (!behind || !front) return;
    const [{ lines }, tint] = [this.#layout, this.#colours];
    const others = this.conditions.length > 0 ? this.#everyRow : undefined;
    const back = this.#paintings[0].get([behind, lines, others, this.scope.theme], () => {
      const { muted } = paletteOf(this);
      return this.#paint(behind, others ?? [], () => muted);
    });
    void this.#paintings[1].get([front, lines, tint, this.scope.view.where], async () => {
      const painting = (this.#painting = Promise.all([
        back,
        this.#paint(front, rows, (row) => tint.of(row)),
      ]));
      this.renderRoot.querySelector(".plot")?.setAttribute("aria-busy", "true");
      await painting;
      if (painting === this.#painting)
        this.renderRoot.querySelector(".plot")?.setAttribute("aria-busy", "false");
    });
  }

  /** A click clears the axis's conditions. */
  #brush(): void {
    const { drag, conditions } = this;
    if (!drag) return;
    const { lines } = this.#layout;
    const { axis, from, to } = drag;
    const stretch = [lines.placeAt(Math.min(from, to)), lines.placeAt(Math.max(from, to))] as const;
    const brushed = Math.abs(to - from) < LEAST_DRAG ? [] : axis.conditionsFor(stretch, this.#everyRow ?? []);
    const kept = conditions.filter(({ column }) => column?.id !== axis.column.id);
    this.drag = undefined;
    if (brushed.length > 0 || kept.length < conditions.length)
      this.change({ where: filterText([...kept, ...brushed]) });
  }

  #spotOf({ clientX, clientY }: MouseEvent): [x: number, y: number] {
    const { left = 0, top = 0 } = this.front?.getBoundingClientRect() ?? {};
    return [clientX - left, clientY - top];
  }

  #onMove(event: PointerEvent): void {
    const [x, y] = this.#spotOf(event);
    if (this.drag) this.drag = { ...this.drag, to: y };
    else point(this, { name: this.#layout.lines.nearest(this.rows, x, y)?.name });
  }

  #renderAxes(lines: Lines): TemplateResult[] {
    const { drag, conditions } = this;
    const marks = this.#marks.get([lines.axes, conditions], () =>
      lines.axes.map((axis) => ({
        ticks: axis.ticks,
        stretches: axis.stretchesOf(conditions, this.#everyRow ?? []),
      })),
    );
    return lines.axes.map((axis, at) => {
      const x = lines.xOf(at);
      const { ticks = [], stretches = [] } = marks[at] ?? {};
      const brushes =
        drag?.axis.column.id === axis.column.id
          ? [[drag.from, drag.to]]
          : stretches.map((each) => each.map((place) => lines.yOf(place)));
      const letters = Math.floor((lines.xOf(Math.min(at, 0.4)) - 8) / LETTER);
      const cut = (label: string): string =>
        label.length > letters ? `${label.slice(0, letters - 1)}…` : label;
      const begin = (event: PointerEvent): void => {
        const [, y] = this.#spotOf(event);
        (event.target as Element).setPointerCapture(event.pointerId);
        this.drag = { axis, from: y, to: y };
      };
      return svg`<g>
        <line x1=${x} x2=${x} y1=${lines.yOf(0)} y2=${lines.yOf(1)} />
        ${brushes.map(([a = 0, b = 0]) => svg`<rect class="brush" x=${x - 5} width="10" y=${Math.min(a, b)} height=${Math.max(2, Math.abs(b - a))} rx="2" />`)}
        ${ticks.map(({ place, label }) => svg`<line x1=${x - 3} x2=${x} y1=${lines.yOf(place)} y2=${lines.yOf(place)} /><text x=${x - 7} y=${lines.yOf(place)}>${cut(label)}</text>`)}
        <rect class="grip" x=${x - GRIP} width=${2 * GRIP} height=${PLOT_HEIGHT} @pointerdown=${begin}><title>${axis.column.name}</title></rect>
      </g>`;
    });
  }

  #renderPlot(lines: Lines): TemplateResult {
    const { axes, area } = lines;
    const row = this.pointed === undefined ? undefined : this.scope.library.sweep.row(this.pointed);
    const label = `Parallel coordinates of ${axes.map(({ column }) => column.name).join(", ")}. The table has the same values.`;
    const pick = (event: MouseEvent): void =>
      point(this, { name: lines.nearest(this.rows, ...this.#spotOf(event))?.name, isPicked: true });
    return html`<div class="scrolls" tabindex=${area.width > this.width ? 0 : nothing}>
      <div class="names small" .style=${`width: ${area.width}px`}>
        ${axes.map(({ column, line }) => html`<span title=${column.name}><span class="cut">${column.name}</span>${line?.isLog ? html`<span class="muted">log</span>` : nothing}</span>`)}
      </div>
      <div class="plot" .style=${`width: ${area.width}px`}>
        <canvas class="behind"></canvas><canvas class="before"></canvas>
        <svg
          role="img"
          aria-label=${label}
          @pointermove=${(event: PointerEvent) => this.#onMove(event)}
          @pointerup=${() => this.#brush()}
          @pointercancel=${() => (this.drag = undefined)}
          @pointerleave=${() => point(this, {})}
          @click=${pick}
        >
          ${
            row
              ? svg`<polyline points=${lines
                  .heightsOf(row)
                  .map((y, at) => `${lines.xOf(at)},${y}`)
                  .join(" ")} />`
              : nothing
          }
          ${this.#renderAxes(lines)}
        </svg>
      </div>
    </div>`;
  }

  #renderLegend(): TemplateResult {
    const { keys, bar } = this.#colours;
    const tinting = this.#tinting;
    const offered = [...new Set([VERDICT, tinting, ...this.columns])].filter(
      (column) => column !== RUN && column !== FINDING,
    );
    const choose = ({ id }: Column): void => this.change({ tint: id });
    return html`${[...keys].map(([label, colour]) => html`<span class="key"><span class="swatch" .style=${`background: ${colour}`}></span><span class="cut">${label}</span></span>`)}
      ${bar ? html`<span class="key">${bar.low}<span class="swatch bar" .style=${`background: linear-gradient(90deg, ${bar.colours.join()})`}></span>${bar.high}</span>` : nothing}
      <label>Colour by ${menu("Colour by", offered, tinting, choose, ({ name }) => name)}</label>`;
  }

  override render(): TemplateResult {
    const { lines, isCut } = this.#layout;
    const hint = `Drag along an axis to filter, and click it to clear.${isCut ? " For other axes, hide some columns." : ""}`;
    const lack = this.#everyRow
      ? "It takes two columns that differ between the runs. Choose them under Columns."
      : "Reading the runs…";
    const hasPlot = lines.axes.length > 1 && this.width > 0;
    return html`<section
      class="card stack"
      role="group"
      aria-label="Parallel coordinates"
      aria-busy=${this.width === 0}
    >
      <header class="row small">
        <span class="hint cut ${this.pointed === undefined ? "muted" : ""}"
          >${hasPlot ? (this.pointed ?? hint) : nothing}</span
        >
        ${hasPlot ? this.#renderLegend() : nothing}
      </header>
      ${hasPlot ? this.#renderPlot(lines) : html`<p class="empty">${lack}</p>`}
    </section>`;
  }
}
