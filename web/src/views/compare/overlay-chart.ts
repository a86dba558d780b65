// A chart of many members. Pointing at a line names it, and lights it up everywhere.
import { css, html, nothing, type CSSResultGroup, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import { counted } from "../../../../wasm/src/text.js";
import type { Mode, ReadOptions } from "../../../../wasm/src/types.js";
import { CanvasChart } from "../../charts/canvas-chart.js";
import { frameOf, type DrawnChart, type Zooming } from "../../charts/chartjs.js";
import type { Lane } from "../../charts/fault-marks.js";
import { firstMarkIn, LineChart, readout, tableOfLines } from "../../charts/line-chart.js";
import { cropped } from "../../charts/line-spec.js";
import { stepLabelAt, type Line } from "../../charts/lines.js";
import { nearestLine } from "../../charts/nearest-line.js";
import { fitFor, paintExits, type Fit } from "../../charts/runaways.js";
import type { AxisSpec, ChartSpec, LegendItem, Point, Sheet } from "../../charts/spec.js";
import type { ValueScale } from "../../charts/value-scale.js";
import type { MeasureName } from "../../data/measures.js";
import { nearestIndex } from "../../data/sorted.js";
import type { Range } from "../../data/steps.js";
import { areSame, Memo } from "../../state/memo.js";
import type { Table } from "../../ui/download.js";
import { fileStem } from "../../ui/file-name.js";
import { shown } from "../../ui/format.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { toggle } from "../../ui/widgets.js";
import { choicesIn, type Lineup } from "./lineup.js";
import { nameOnScreen, NOUNS } from "./members.js";
import {
  readOverlay,
  type Outcomes,
  type OverlayLine,
  type OverlayPlot,
  type Request,
} from "./overlay-plot.js";
import { renderSpotlight, spotlightStyles } from "./spotlight.js";
import { renderTip } from "./tip.js";

const MOST_IN_LEGEND = { main: 12, tile: 4 };
const MOST_IN_PICTURE = 100;

@element("trs-overlay-chart")
export class OverlayChart extends LineChart<OverlayPlot> {
  static override styles: CSSResultGroup = [
    CanvasChart.styles,
    spotlightStyles,
    css`
      /* Of one height whatever it names, so that nothing moves under the pointer. */
      .crowded .legend li:first-child {
        flex: 1 0 100%;
        flex-wrap: nowrap;
        white-space: nowrap;
      }
      .crowded .legend li:first-child > :is(span, b) {
        overflow: hidden;
        text-overflow: ellipsis;
      }
    `,
  ];

  @property({ attribute: false }) lineup!: Lineup;
  @property({ attribute: false }) stat?: MeasureName;
  /** The view's by default. */
  @property({ attribute: false }) mode?: Mode;
  @property({ attribute: false }) isLoss = false;
  @property() kind: "main" | "tile" = "tile";

  readonly #outcomes: Outcomes = new Map();
  readonly #faults = new Memo<LegendItem[]>();
  #asked?: { choices: unknown[]; stamp: string };
  #rounds = 0;
  #fit?: Fit;
  #unsubscribe?: () => void;

  get #request(): Request {
    const { lineup, stat, heading: tensor } = this;
    const { axis, mainMode, view } = this.scope;
    const wish = { tensor, stat, axisKind: axis.kind, axisMode: axis.kind === "mode" ? mainMode : undefined };
    return { lineup, wish, mode: this.mode ?? view.mode, smooth: view.smooth, zoom: view.zoom };
  }

  get #isRanking(): boolean {
    return this.reading.value?.isRanking ?? false;
  }

  get #isCrowded(): boolean {
    return (this.reading.value?.lines.length ?? 0) > MOST_IN_LEGEND[this.kind];
  }

  get #lit(): OverlayLine | undefined {
    const { id } = this.lineup.spotlight;
    return id === undefined ? undefined : this.reading.value?.lines.find(({ entry }) => entry.id === id);
  }

  override willUpdate(): void {
    this.#unsubscribe?.();
    if (this.isConnected) this.#unsubscribe = this.lineup.spotlight.subscribe(() => this.requestUpdate());
  }

  override updated(): void {
    const { library, axis } = this.scope;
    if (!this.isConnected) library.reach.note(this, axis.label, undefined);
    else if (!this.reading.isPending) library.reach.note(this, axis.label, this.reading.value?.span);
  }

  #read(request: Request, outcomes: Outcomes, signal?: AbortSignal): Promise<OverlayPlot> {
    const read = (options: ReadOptions): Promise<OverlayPlot> => readOverlay(request, outcomes, options);
    return this.scope.snapshot.work.track(`Reading ${request.wish.tensor}`, read, signal);
  }

  protected override question(): Question<OverlayPlot> {
    const request = this.#request;
    const { lineup, ...rest } = request;
    const choices = [...choicesIn(this.scope, lineup.overlay), lineup.store, JSON.stringify(rest)];
    // New points wait for the reading under way, or a chart of many live runs would never be drawn.
    if (!this.#asked || !this.reading.isPending || !areSame(choices, this.#asked.choices))
      this.#asked = { choices, stamp: lineup.stamp };
    if (!this.reading.isPending && this.reading.value?.isPartial) this.#rounds++;
    return {
      key: [...choices, this.#asked.stamp, this.#rounds],
      ask: (signal) => this.#read(request, this.#outcomes, signal),
    };
  }

  protected override looks(): readonly unknown[] {
    return [...super.looks(), this.scope.view.fit, this.isLoss];
  }

  protected override linesOf({ lines }: OverlayPlot): OverlayLine[] {
    return lines;
  }

  protected override placesIn({ span }: OverlayPlot): Float64Array[] {
    return span ? [Float64Array.from(span)] : [];
  }

  protected override get range(): Range {
    return this.#isRanking ? [0.5, (this.reading.value?.lines.length ?? 0) + 0.5] : super.range;
  }

  protected override get xSpec(): AxisSpec {
    if (!this.#isRanking) return super.xSpec;
    const title = `${NOUNS[this.lineup.overlay]}s, from the least to the greatest`;
    return { range: this.range, title, isWhole: true, hasGrid: false };
  }

  protected override zooming(): Zooming | undefined {
    return this.#isRanking ? undefined : super.zooming();
  }

  protected override scaleOf(plot: OverlayPlot, lines: readonly Line[]): ValueScale {
    const { scale: wish, fit: showsAll = false } = this.scope.view;
    const starts = plot.isRanking ? [] : plot.lines.map(({ y }) => y.find(Number.isFinite) ?? 0);
    const isLoss = this.isLoss && !plot.isRanking;
    this.#fit = fitFor(lines, starts, this.range, { wish, isLoss, showsAll });
    return this.#fit.scale;
  }

  protected override specOf(plot: OverlayPlot, sheet: Sheet): ChartSpec {
    const spec = super.specOf(plot, sheet);
    const fit = this.#fit;
    if (!fit?.runaways.length || this.scope.view.fit) return spec;
    const { runaways, peak } = fit;
    const which = runaways.length === 1 ? `${runaways[0]?.label} runs` : `${runaways.length} lines run`;
    return {
      ...spec,
      notes: [`↑ ${which} off the chart, as far as ${shown(peak, 3)}.`, ...(spec.notes ?? [])],
      paint(frame) {
        spec.paint?.(frame);
        paintExits(frame, fit, sheet.palette);
      },
    };
  }

  protected override renderTools(): unknown {
    if (!this.spec || !this.#fit?.runaways.length) return nothing;
    return toggle("Fit all", this.scope.view.fit ?? false, (fit) => this.change({ fit: fit || undefined }));
  }

  protected override stemOf(plot: OverlayPlot, title: string): string {
    const { overlay, ticked } = this.lineup;
    const subject = `${title} ${counted(ticked.length, NOUNS[overlay])}`;
    if (overlay === "runs") return subject;
    return overlay === "workers" ? fileStem(this.scope, subject, {}) : super.stemOf(plot, subject);
  }

  protected override async tableOf(plot: OverlayPlot): Promise<Table> {
    const isShort = plot.isPartial || plot.lines.some(({ isThinned }) => isThinned);
    const request = { ...this.#request, smooth: undefined, isWhole: true };
    return tableOfLines(isShort ? await this.#read(request, new Map()) : plot);
  }

  protected override whereOf({ lines, isRanking }: OverlayPlot, lane: Lane): string {
    const marked = lines.filter((line) =>
      cropped(line, this.range).flags.some((flags) => flags & lane.fault.flag),
    );
    const first = marked.find((line) => firstMarkIn(line, lane) >= 0);
    if (!first) return "";
    const others = `in ${marked.length} lines`;
    if (isRanking) return marked.length > 1 ? others : `in ${first.label}`;
    const where = `first at ${stepLabelAt(first, firstMarkIn(first, lane))} in ${first.label}`;
    if (marked.length > 1) return `${others}, ${where}`;
    return first.isThinned
      ? where
      : `at ${counted(lane.x.length, "step")}${this.isZoomed ? " in sight" : ""}, ${where}`;
  }

  protected override faultsOf(plot: OverlayPlot): LegendItem[] {
    return this.#faults.get([plot, String(this.range)], () => super.faultsOf(plot));
  }

  #itemsOf(lines: readonly OverlayLine[]): LegendItem[] {
    const { spotlight } = this.lineup;
    const items = this.#isRanking
      ? lines.map((line) => ({ label: `${line.label}:`, colour: line.colour, value: readout(line, 0) }))
      : this.readoutsOf(lines);
    return items.map((item, at) => {
      const id = lines[at]?.entry.id;
      return {
        ...item,
        isLit: id === spotlight.id,
        onPoint: (isOver) => spotlight.move(isOver ? id : undefined),
      };
    });
  }

  protected override legendOf(plot: OverlayPlot): LegendItem[] {
    const { lines } = plot;
    if (!this.#isCrowded) return [...this.#itemsOf(lines), ...this.faultsOf(plot)];
    const lit = this.#lit;
    const hint = {
      label: `${counted(lines.length, plot.isRanking ? "point" : "line")}. Point at one to name it.`,
    };
    return [
      ...(lit ? this.#itemsOf([lit]).map((item) => ({ ...item, onPoint: undefined })) : [hint]),
      ...this.faultsOf(plot),
    ];
  }

  protected override captionOf(plot: OverlayPlot): LegendItem[] {
    const { tinting } = this.lineup;
    const words = (label: string): LegendItem => ({ label, sign: "" });
    const ramp = tinting?.bar ? `, from ${tinting.bar.low} (dark) to ${tinting.bar.high} (light)` : "";
    const areNamed = plot.lines.length <= (tinting ? MOST_IN_LEGEND.main : MOST_IN_PICTURE);
    return [
      ...(tinting ? [words(`Coloured by ${tinting.title}${ramp}:`), ...tinting.key] : []),
      ...(areNamed ? plot.lines : [words(counted(plot.lines.length, "line"))]),
      ...this.faultsOf(plot),
    ];
  }

  protected override renderLegend(plot: OverlayPlot | undefined): TemplateResult {
    return html`<div class=${this.#isCrowded ? "crowded" : ""}>${super.renderLegend(plot)}</div>`;
  }

  protected override onPoint(place: Point | undefined): void {
    const { chart, drawing } = this;
    const { lines = [] } = this.reading.value ?? {};
    if (!this.#isRanking) super.onPoint(place);
    this.lineup.spotlight.move(
      place && chart && drawing && nearestLine(lines, place, frameOf(chart), drawing)?.entry.id,
    );
  }

  /** Up and down lead through the lines, in the order of their values. */
  protected override onKey(event: KeyboardEvent): void {
    const move = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    const valueOf = (line: Line): number => line.y[this.rowOf(line)] ?? NaN;
    const lines = (this.reading.value?.lines ?? [])
      .map((line) => ({ id: line.entry.id, value: Number.isNaN(valueOf(line)) ? Infinity : valueOf(line) }))
      .sort((a, b) => a.value - b.value || 0);
    const at = lines.findIndex(({ id }) => id === this.lineup.spotlight.id);
    this.lineup.spotlight.move(lines.at(at < 0 ? Math.min(move, 0) : (at + move) % lines.length)?.id);
  }

  protected override onPick({ lines, isRanking }: OverlayPlot, { x }: Point): void {
    if (isRanking) return;
    const name = nameOnScreen(this.scope, this.lineup.overlay);
    const own = lines.find(({ label, isThinned }) => label === name && !isThinned);
    this.change({ step: own ? own.step[nearestIndex(own.x, x)] : this.scope.axis.stepAt(x) });
  }

  protected override tipOf(_plot: OverlayPlot, { x }: Point): unknown {
    const line = this.#lit;
    return line && renderTip(line, nearestIndex(line.x, x), this.lineup);
  }

  protected override renderOverlay(chart: DrawnChart): unknown {
    const [lit, { drawing }] = [this.#lit, this];
    return [
      lit && drawing && renderSpotlight(lit, frameOf(chart), drawing),
      this.#isRanking ? nothing : super.renderOverlay(chart),
    ];
  }
}
