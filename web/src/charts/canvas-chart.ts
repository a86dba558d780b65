// The frame of every chart: its heading, canvas, legend, tip and exports, and when it is drawn.
import { css, html, nothing, type CSSResultGroup, type TemplateResult } from "lit";
import { property, query, state } from "lit/decorators.js";
import { controls } from "../ui/controls.js";
import { csvOf, download, type Table } from "../ui/download.js";
import { fileStem } from "../ui/file-name.js";
import { areSame } from "../state/memo.js";
import { Part } from "../ui/part.js";
import { Reading, type Question } from "../ui/reading.js";
import { paletteOf } from "../ui/theme.js";
import { draw, frameOf, type DrawnChart, type Zooming } from "./chartjs.js";
import { legendStyles, renderColourBar, renderLegendItem } from "./legend.js";
import { pictureOf } from "./picture.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "./spec.js";
import { inTurn } from "./turns.js";

/** A press that moves further is a drag. */
const MOST_CLICK_TRAVEL = 4;

export abstract class CanvasChart<Data> extends Part {
  static override styles: CSSResultGroup = [
    controls,
    legendStyles,
    css`
      :host {
        display: grid;
        min-width: 0;
      }
      section {
        display: flex;
        flex-direction: column;
        gap: 4px;
      }
      header.row {
        gap: 4px 8px;
        min-height: 26px;
      }
      header h3 {
        flex: 1 1 auto;
      }
      .exports {
        display: flex;
        margin-right: -6px;
      }
      .figure {
        display: flex;
        flex: 1 0 auto;
        flex-direction: column;
        gap: inherit;
      }
      .plot {
        position: relative;
        flex: 1 0 auto;
        height: min(var(--plot-height, 200px), max(120px, 100vh - 220px));
        overflow: hidden;
      }
      /* In a short window, as under the browser's zoom, the legend is in sight whenever its plot is. */
      @media (height < 560px) {
        .figure > :last-child {
          position: sticky;
          bottom: var(--scroller-edge, 0);
          background: var(--surface);
        }
      }
      canvas {
        position: absolute;
        cursor: crosshair;
      }
      .plot .empty {
        position: absolute;
        inset: 0;
        display: grid;
        place-content: center;
        padding: 8px;
        background: var(--surface);
      }
      .plot .waiting {
        background: none;
        animation: appear 0s 0.4s backwards;
      }
      @keyframes appear {
        from {
          visibility: hidden;
        }
      }
      .rule {
        position: absolute;
        width: 1px;
        background: var(--muted);
        pointer-events: none;
      }
      .rule.chosen {
        background: var(--text);
        box-shadow: 0 0 0 1px color-mix(in srgb, var(--surface) 60%, transparent);
      }
      .tip {
        position: absolute;
        z-index: 1;
        width: max-content;
        max-width: min(420px, 60%);
        padding: 5px 8px;
        border: 1px solid var(--line);
        border-radius: 6px;
        background: var(--surface);
        box-shadow: 0 2px 8px #0003;
        font-size: 12px;
        overflow-wrap: anywhere;
        pointer-events: none;
      }
    `,
  ];

  @property() heading = "";
  /** It reads nothing before this, so that another chart can have the worker and the connections first. */
  @property({ attribute: false }) waitsFor?: Promise<void>;
  /** Called whenever it has its data, or has given up. */
  @property({ attribute: false }) onRead?: () => void;
  protected spec?: ChartSpec;
  /** In pixels. */
  @state() private pointer?: Point;
  @query("canvas") private canvas!: HTMLCanvasElement;
  @query(".plot") private plot!: HTMLElement;

  chart?: DrawnChart;
  protected readonly reading = new Reading<Data>(this, () => {
    const [question, after] = [this.question(), this.waitsFor];
    return question && after
      ? { ...question, ask: (signal) => after.then(() => question.ask(signal)) }
      : question;
  });
  #looks: readonly unknown[] = [];
  #isStale = true;
  #pressedAt = 0;
  readonly #observer = new ResizeObserver(() => inTurn(this.#draw));

  protected abstract question(): Question<Data> | undefined;
  protected abstract specOf(data: Data, sheet: Sheet): ChartSpec;
  /** For the CSV file: all of it, however little is drawn. */
  protected abstract tableOf(data: Data): Table | Promise<Table>;
  /** Besides the data and the theme, what the drawing depends on. */
  protected looks?(): readonly unknown[];
  /** Why there is nothing to draw, if so. */
  protected emptiness?(data: Data): string | undefined;
  protected heightOf?(data: Data): number;
  protected legendOf?(data: Data): LegendItem[];
  /** For the PNG file, if it needs another. */
  protected captionOf?(data: Data): LegendItem[];
  protected headingOf?(data: Data | undefined): string;
  protected zooming?(): Zooming | undefined;
  protected renderTools?(data: Data | undefined): unknown;
  protected renderOverlay?(chart: DrawnChart): unknown;
  /** These take a place in the axes' units. */
  protected tipOf?(data: Data, place: Point): unknown;
  protected onPick?(data: Data, place: Point): void;
  protected onPoint?(place: Point | undefined): void;
  protected onKey?(event: KeyboardEvent): void;

  override connectedCallback(): void {
    super.connectedCallback();
    void this.updateComplete.then(() => this.isConnected && this.#observer.observe(this.plot));
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#observer.disconnect();
    this.chart?.destroy();
    this.chart = undefined;
  }

  get #title(): string {
    return this.headingOf?.(this.reading.value) ?? this.heading;
  }

  /** What its files are called. */
  protected stemOf(_data: Data, title: string): string {
    const { worker, snapshot } = this.scope;
    return fileStem(this.scope, title, { worker: worker ?? snapshot.info.workers[0] });
  }

  readonly #draw = (): void => {
    if (!this.isConnected) return;
    const data = this.reading.value;
    const { clientWidth: width, clientHeight: height } = this.plot;
    this.#isStale = false;
    this.requestUpdate();
    this.spec = undefined;
    if (data === undefined || width === 0 || this.emptiness?.(data)) return;
    const sheet = { width, height, palette: paletteOf(this) };
    this.spec = this.specOf(data, sheet);
    this.chart = draw(this.canvas, this.chart, this.spec, sheet, this.zooming?.());
  };

  protected redraw(): void {
    this.#isStale = true;
    inTurn(this.#draw);
  }

  #placeOf({ x, y }: Point): Point | undefined {
    if (!this.chart || !this.spec) return undefined;
    const { left, right, bottom } = frameOf(this.chart);
    const { scales } = this.chart;
    if (x < left - MOST_CLICK_TRAVEL || x > right + MOST_CLICK_TRAVEL || y > bottom) return undefined;
    return { x: scales.x?.getValueForPixel(x) ?? NaN, y: scales.y?.getValueForPixel(y) ?? NaN };
  }

  #move(event?: PointerEvent): void {
    this.pointer = event && { x: event.offsetX, y: event.offsetY };
    this.onPoint?.(this.pointer && this.#placeOf(this.pointer));
  }

  #release({ offsetX: x, offsetY: y, button }: PointerEvent): void {
    const place = this.#placeOf({ x, y });
    const data = this.reading.value;
    if (button === 0 && place && data !== undefined && Math.abs(x - this.#pressedAt) <= MOST_CLICK_TRAVEL)
      this.onPick?.(data, place);
  }

  async #savePicture(data: Data): Promise<void> {
    const picture =
      this.spec &&
      (await pictureOf(
        this.canvas,
        this.#title,
        this.spec,
        this.captionOf?.(data) ?? this.legendOf?.(data) ?? [],
        paletteOf(this),
      ));
    if (picture) download(this.stemOf(data, this.#title), "png", picture);
  }

  protected renderExports(data: Data | undefined): TemplateResult {
    const button = (label: string, save: (data: Data) => unknown): TemplateResult =>
      html`<button
        class="quiet"
        title=${`Save as ${label}`}
        ?disabled=${!this.spec}
        @click=${() => data !== undefined && save(data)}
      >
        ${label}
      </button>`;
    return html`<div class="exports">
      ${button("PNG", (data) => this.#savePicture(data))}${button("CSV", async (data) => download(this.stemOf(data, this.#title), "csv", csvOf(await this.tableOf(data))))}
    </div>`;
  }

  #renderTip(data: Data): unknown {
    const { pointer, chart } = this;
    const place = pointer && this.#placeOf(pointer);
    const tip = place && this.tipOf?.(data, place);
    if (!tip || !chart) return nothing;
    const across =
      pointer.x < chart.width / 2 ? `left: ${pointer.x + 14}px` : `right: ${chart.width - pointer.x + 14}px`;
    const down =
      pointer.y < chart.height / 2 ? `top: ${pointer.y}px` : `bottom: ${chart.height - pointer.y}px`;
    return html`<div class="tip" role="tooltip" .style=${`${across}; ${down}`}>${tip}</div>`;
  }

  protected renderLegend(data: Data | undefined): TemplateResult {
    const items = data !== undefined && this.spec ? (this.legendOf?.(data) ?? []) : [];
    const { colourBar, notes = [] } = this.spec ?? {};
    return html`<ul class="legend row">
      ${colourBar ? renderColourBar(colourBar) : nothing}${items.map(renderLegendItem)}${notes.map((note) => html`<li>${note}</li>`)}
    </ul>`;
  }

  protected renderPlot(data: Data | undefined): TemplateResult {
    const emptiness = data === undefined ? undefined : this.emptiness?.(data);
    const height = data === undefined || emptiness ? undefined : this.heightOf?.(data);
    return html`<div
      class="plot"
      ?hidden=${Boolean(this.reading.error)}
      .style=${height ? `height: ${height}px` : ""}
    >
      <canvas
        role="img"
        aria-label=${`Chart of ${this.#title}${this.spec?.x.title ? ` by ${this.spec.x.title}` : ""}`}
        tabindex=${this.onKey ? 0 : nothing}
        @keydown=${(event: KeyboardEvent) => this.onKey?.(event)}
        @blur=${() => this.#move()}
        @pointermove=${(event: PointerEvent) => this.#move(event)}
        @pointerleave=${() => this.#move()}
        @pointerdown=${({ offsetX }: PointerEvent) => (this.#pressedAt = offsetX)}
        @pointerup=${(event: PointerEvent) => this.#release(event)}
      ></canvas>
      ${data !== undefined && this.chart && this.spec ? [this.renderOverlay?.(this.chart), this.#renderTip(data)] : nothing}
      ${data === undefined ? html`<p class="empty waiting">Reading…</p>` : nothing}
      ${emptiness ? html`<p class="empty">${emptiness}</p>` : nothing}
    </div>`;
  }

  protected renderContent(data: Data | undefined): unknown {
    return html`
      <header class="row">
        <h3>${this.#title}</h3>
        ${this.renderTools?.(data)}<slot></slot>${this.renderExports(data)}
      </header>
      ${this.reading.renderError()}
      <div class="figure">${this.renderPlot(data)}${this.renderLegend(data)}</div>
    `;
  }

  override render(): TemplateResult {
    const data = this.reading.value;
    const looks = [data, this.scope.theme, ...(this.looks?.() ?? [])];
    if (!areSame(looks, this.#looks)) this.redraw();
    this.#looks = looks;
    const isBusy = this.reading.isPending || this.#isStale;
    if (!this.reading.isPending) this.onRead?.();
    return html`<section class="card" role="group" aria-label=${this.#title} aria-busy=${isBusy}>
      ${this.renderContent(data)}
    </section>`;
  }
}
