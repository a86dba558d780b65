// Layers in execution order against steps, coloured by a statistic.
import { css, html, nothing } from "lit";
import { state } from "lit/decorators.js";
import { RowFlag } from "../../../../wasm/src/types.js";
import { faultLegend } from "../../charts/heat.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "../../charts/spec.js";
import { StepChart } from "../../charts/step-chart.js";
import { columnOf, MEASURES, NON_FINITE } from "../../data/measures.js";
import { clamp, countBelow, countUpTo } from "../../data/sorted.js";
import type { Cell, Table } from "../../ui/download.js";
import { faultsIn, figure, tickLabel } from "../../ui/format.js";
import { moveOfKey } from "../../ui/keys.js";
import { pageOf, renderPager, type Page } from "../../ui/pager.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { menu, searchField, toggle } from "../../ui/widgets.js";
import {
  LABELLED_ROW,
  layOut,
  painterOf,
  rampOf,
  rowAt,
  sectionsWithin,
  type Layout,
} from "./health-picture.js";
import { hasFigures, MAP_MEASURES, readHealth, type Health, type HealthRow } from "./health.js";

const ROOM = 480;
/** In device pixels, with some to spare for titles: what a canvas may have in every browser. */
const MOST_CANVAS = { height: 30_000, area: 14_000_000 };
const LEAST_ROWS_NAMED = 100;
const X_AXIS_HEIGHT = 36;
const LABEL_WIDTH = { share: 0.4, least: 96, most: 230 };

interface MapCell {
  row: HealthRow;
  column: number;
}

/** The record that gives a place its colour. */
const cellOf = (row: HealthRow, column: number): MapCell => ({ row, column: row.held[column] ?? column });

const rowsOf = ({ sections }: Health): HealthRow[] => sections.flatMap(({ rows }) => rows);

function* cellsOf(health: Health): Generator<Cell[]> {
  for (const { name, values, flags, held } of rowsOf(health))
    for (const [column, value] of values.entries())
      if (held[column] === column && !Number.isNaN(flags[column]))
        yield [
          name,
          health.firstStep[column],
          health.lastStep[column],
          value,
          String(((flags[column] ?? 0) & NON_FINITE) !== 0),
        ];
}

@element("trs-health-map")
export class HealthMap extends StepChart<Health> {
  // The map may be taller than the screen, so its key comes first, and stays in sight.
  static override styles = [
    StepChart.styles,
    css`
      .figure {
        flex-direction: column-reverse;
      }
      .figure > .legend {
        position: sticky;
        inset: var(--scroller-edge, 0) auto auto;
        padding-block: 2px;
        background: var(--surface);
      }
      .exports {
        margin-left: auto;
      }
      input[type="search"] {
        flex: 1 1 115px;
        max-width: 190px;
      }
    `,
  ];

  override heading = "Health map";
  @state() private isTall = false;
  /** Where every name is wanted, and one canvas cannot hold them all. */
  @state() private firstRow = 0;
  /** The cell that the arrow keys have led to. */
  @state() private focused?: { row: number; column: number };

  protected override question(): Question<Health> {
    const { scope } = this;
    const { snapshot, axis, mainMode, worker, view } = scope;
    return {
      key: [snapshot, axis, mainMode, worker, view.colour, view.relative, view.layers, String(view.zoom)],
      ask: (signal) => readHealth(scope, (this.clientWidth || innerWidth) - LABEL_WIDTH.least, signal),
    };
  }

  protected override looks(): readonly unknown[] {
    return [...super.looks(), this.isTall, this.firstRow];
  }

  protected override emptiness(health: Health): string | undefined {
    if (health.sections.length === 0)
      return "No weight, gradient or activation is here. Clear the filter, or choose another mode or worker.";
    if (this.scope.snapshot.lacksHealth)
      return "The dump does not tell which outputs were finite. Its FULL_HEALTH mode does.";
    return hasFigures(health) || health.faults || health.isBare
      ? undefined
      : "This statistic was not recorded. Choose another.";
  }

  #pageOf(health: Health): Page {
    const width = this.clientWidth || innerWidth;
    const height = Math.min(MOST_CANVAS.height, MOST_CANVAS.area / (width * devicePixelRatio));
    const size = Math.max(LEAST_ROWS_NAMED, Math.floor(height / devicePixelRatio / LABELLED_ROW));
    return pageOf(this.firstRow, size, rowsOf(health).length);
  }

  #layoutOf(health: Health): Layout {
    if (!this.isTall) return layOut(health.sections, ROOM);
    const { start, stop } = this.#pageOf(health);
    return layOut(sectionsWithin(health, start, stop), Math.max(ROOM, (stop - start) * LABELLED_ROW));
  }

  protected override heightOf(health: Health): number {
    return this.#layoutOf(health).height + X_AXIS_HEIGHT;
  }

  protected override specOf(health: Health, sheet: Sheet): ChartSpec {
    const layout = this.#layoutOf(health);
    const { measure, isRelative, range, isMerged } = health;
    const isShare = measure === "sparsity" && !isRelative;
    const [low, high] = range.map((level) =>
      isShare ? `${100 * level}%` : `${tickLabel(10 ** level)}${isRelative ? "×" : ""}`,
    );
    const { label } = MEASURES[measure];
    const { worker, mainMode, snapshot, view } = this.scope;
    const whose = [
      mainMode && `${mainMode} steps`,
      snapshot.info.workers.length > 1 && (worker ?? snapshot.info.workers[0]),
    ]
      .filter(Boolean)
      .join(" of ");
    const hasOthersNan =
      !view.zoom &&
      !view.layers &&
      !(health.faults & RowFlag.nan) &&
      snapshot.info.workers.length > 1 &&
      snapshot.steps.timeline.nanTensors.some(Boolean);
    const isHeld = rowsOf(health).some(({ held }) => held.some((from, column) => from !== column));
    const spec: ChartSpec = {
      x: { ...this.xSpec, hasGrid: false, size: X_AXIS_HEIGHT },
      y: {
        range: [0, layout.height],
        isReversed: true,
        ticks: [],
        size: clamp(sheet.width * LABEL_WIDTH.share, LABEL_WIDTH.least, LABEL_WIDTH.most),
      },
      headroom: 0,
      paint: painterOf(health, layout, this.range, sheet),
    };
    if (health.isBare)
      return { ...spec, notes: ["The dump has no magnitudes. Its FULL_TENSOR mode keeps them."] };
    return {
      ...spec,
      colourBar: rampOf(health).bar(isShare ? `${low}` : `≤ ${low}`, isShare ? `${high}` : `≥ ${high}`),
      notes: [
        `${isMerged ? "The greatest " : ""}${label}${isMerged ? " in each cell" : ""}${isRelative ? ", over the row's first on screen" : ""}${whose ? `, for ${whose}` : ""}.`,
        ...(isHeld ? ["A colour lasts until the tensor's next record."] : []),
        ...(hasOthersNan ? ["The run has NaN elsewhere: try another worker."] : []),
      ],
    };
  }

  protected override legendOf({ faults, hasZeros, isBare }: Health): LegendItem[] {
    const grey: LegendItem = { label: isBare ? "finite" : "zero", colour: "muted" };
    return [...(hasZeros || isBare ? [grey] : []), ...faultLegend(faults)];
  }

  protected override tableOf(health: Health): Table {
    return {
      columns: [
        "tensor",
        "first global step",
        "last global step",
        `greatest ${MEASURES[health.measure].label}`,
        "non-finite",
      ],
      rows: cellsOf(health),
    };
  }

  #cellAt(health: Health, { x, y }: Point): MapCell | undefined {
    const column = clamp(countUpTo(health.edges, x) - 1, 0, health.firstStep.length - 1);
    const row = rowAt(health, this.#layoutOf(health), y, column);
    return row && cellOf(row, column);
  }

  #describe({ firstStep, lastStep, measure, isBare }: Health, { row, column }: MapCell): string {
    const { steps } = this.scope.snapshot;
    const [first = 0, last = 0] = [firstStep[column], lastStep[column]];
    const when = steps.label(first) + (last > first ? ` to ${steps.inMode(last)?.modeStep ?? last}` : "");
    const flags = row.flags[column] ?? NaN;
    const value = Number.isNaN(row.values[column])
      ? undefined
      : `${MEASURES[measure].label} ${last > first ? "up to " : ""}${figure(row.values[column])}`;
    const found = [value, faultsIn(flags) && `holds ${faultsIn(flags)}`].filter(Boolean).join(", ");
    return `${when}: ${found || (isBare && !Number.isNaN(flags) ? "finite" : "not recorded")}`;
  }

  protected override tipOf(health: Health, place: Point): unknown {
    const cell = this.#cellAt(health, place);
    return cell && html`<b>${cell.row.name}</b><br />${this.#describe(health, cell)}`;
  }

  protected override onPick(health: Health, place: Point): void {
    const cell = this.#cellAt(health, place);
    if (cell) void this.#open(health, cell);
  }

  /** Of a cell's steps, that which gave it its colour. */
  async #open({ firstStep, lastStep, measure }: Health, { row: { name }, column }: MapCell): Promise<void> {
    const { snapshot, worker, mainMode } = this.scope;
    let step = firstStep[column] ?? 0;
    const series =
      step === lastStep[column]
        ? undefined
        : await snapshot.series(name, worker, new AbortController().signal).catch(() => undefined);
    if (series) {
      const { globalStep, flags } = series;
      const values = columnOf(series, measure);
      let greatest = -1;
      for (
        let row = countBelow(globalStep, step);
        (globalStep[row] ?? Infinity) <= (lastStep[column] ?? 0);
        row++
      ) {
        const weight = (flags[row] ?? 0) & NON_FINITE ? Infinity : Math.abs(values[row] ?? NaN);
        const isShown = !mainMode || snapshot.steps.inMode(globalStep[row] ?? 0)?.mode === mainMode;
        if (isShown && weight > greatest) [greatest, step] = [weight, globalStep[row] ?? step];
      }
    }
    this.choose(name, { view: "inspector", step });
  }

  get #focusedCell(): MapCell | undefined {
    const row = this.focused && this.reading.value && rowsOf(this.reading.value)[this.focused.row];
    return row && this.focused && cellOf(row, Math.min(this.focused.column, row.values.length - 1));
  }

  protected override onKey(event: KeyboardEvent): void {
    const health = this.reading.value;
    const cell = this.#focusedCell;
    if (health && cell && event.key === "Enter") void this.#open(health, cell);
    const move = moveOfKey(event);
    if (!health || !move) return;
    const { down, across } = move;
    event.preventDefault();
    const { row, column } = this.focused ?? { row: -down, column: -across };
    this.focused = {
      row: clamp(row + down, 0, rowsOf(health).length - 1),
      column: clamp(column + across, 0, health.firstStep.length - 1),
    };
    this.scope.cursor.move(this.scope.axis.place(health.firstStep[this.focused.column] ?? 0));
  }

  protected override renderTools(health: Health | undefined): unknown {
    const { view } = this.scope;
    const isCrowded = health && rowsOf(health).length * LABELLED_ROW > ROOM;
    const colouring = html`
      ${menu(
        "Colour by",
        MAP_MEASURES,
        view.colour ?? health?.measure,
        (colour) => this.change({ colour }),
        (name) => MEASURES[name ?? "rms"].label,
      )}
      ${toggle("Change", view.relative ?? false, (isOn) => this.change({ relative: isOn || undefined }))}
    `;
    return html`
      ${searchField("Filter layers", view.layers, (layers) => this.adjust({ layers }))}
      ${health?.isBare ? nothing : colouring}
      ${isCrowded ? toggle("Every name", this.isTall, (isOn) => (this.isTall = isOn)) : nothing}
      ${this.#renderPager(health)}
    `;
  }

  #renderPager(health: Health | undefined, then?: () => void): unknown {
    if (!health || !this.isTall) return nothing;
    return renderPager("Names", this.#pageOf(health), (row) => {
      this.firstRow = row;
      then?.();
    });
  }

  protected override renderContent(health: Health | undefined): unknown {
    const cell = this.#focusedCell;
    const said =
      health && cell
        ? html`<b>${cell.row.name}</b>, ${this.#describe(health, cell)}. Enter opens it.`
        : nothing;
    return html`${super.renderContent(health)}${this.#renderPager(health, () => this.scrollIntoView())}
      <p class="small" role="status" ?hidden=${!cell}>${said}</p>`;
  }
}
