// The saved steps along the run, coloured by mode.
import { css, html, LitElement, type PropertyValues, type TemplateResult } from "lit";
import { customElement, property, query, state } from "lit/decorators.js";
import type { Mode, Timeline } from "../../wasm/src/types.js";
import { describeStep } from "./plot.js";
import { colourOf, controls, onThemeChange } from "./theme.js";

const OTHER_MODE_OPACITY = 0.16;
const LEAST_WIDTH_FOR_GAPS = 4;
const LEAST_MARK_WIDTH = 2;

@customElement("trs-timeline")
export class StepTimeline extends LitElement {
  static override styles = [
    controls,
    css`
      :host {
        display: block;
      }
      canvas {
        display: block;
        width: 100%;
        height: 26px;
        border-radius: 4px;
        background: var(--grid);
      }
      .axis {
        display: flex;
        justify-content: space-between;
        gap: 12px;
        padding-top: 3px;
        font-size: 12px;
        font-variant-numeric: tabular-nums;
      }
    `,
  ];

  @property({ attribute: false }) timeline!: Timeline;
  /** The others are dimmed. */
  @property({ attribute: false }) mode?: Mode;
  @state() private hoveredRow?: number;
  @query("canvas") private canvas?: HTMLCanvasElement;

  private readonly resizing = new ResizeObserver(() => this.draw());

  constructor() {
    super();
    onThemeChange(this, () => this.draw());
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.resizing.observe(this);
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.resizing.disconnect();
  }

  override updated(changed: PropertyValues): void {
    if (changed.has("timeline") || changed.has("mode")) this.draw();
  }

  /** How wide a mark is, and where each step's starts, on a strip of this width. */
  private layout(width: number): { markWidth: number; leftOf: (step: number) => number } {
    const steps = this.timeline.step;
    const first = steps[0] ?? 0;
    const span = (steps.at(-1) ?? 0) - first;
    const leastGap = steps.reduce(
      (least, step, row) => Math.min(least, step - (steps[row - 1] ?? -Infinity)),
      span || 1,
    );
    const markWidth = Math.max((width * leastGap) / (span + leastGap), LEAST_MARK_WIDTH);
    return { markWidth, leftOf: (step) => (span ? ((step - first) / span) * (width - markWidth) : 0) };
  }

  private draw(): void {
    const { canvas, timeline } = this;
    const context = canvas?.getContext("2d");
    if (!canvas || !context) return;
    const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
    const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
    const { markWidth, leftOf } = this.layout(width);
    const gap = markWidth >= LEAST_WIDTH_FOR_GAPS * devicePixelRatio ? Math.round(devicePixelRatio) : 0;

    // Where steps share a pixel, the rarer mode is drawn last so that it shows.
    const count = (mode: Mode): number => timeline.mode.filter((each) => each === mode).length;
    for (const mode of [...new Set(timeline.mode)].sort((a, b) => count(b) - count(a))) {
      const marks = new Path2D();
      timeline.step.forEach((step, row) => {
        if (timeline.mode[row] !== mode) return;
        const left = Math.round(leftOf(step));
        const top = timeline.complete[row] ? 0 : height * 0.6;
        // Without gaps, rounding up keeps neighbours from showing a seam.
        const right =
          gap > 0 ? Math.round(leftOf(step) + markWidth) - gap : Math.ceil(leftOf(step) + markWidth);
        marks.rect(left, top, right - left, height - top);
      });
      context.fillStyle = colourOf(this, `mode-${mode}`);
      context.globalAlpha = this.mode && this.mode !== mode ? OTHER_MODE_OPACITY : 1;
      context.fill(marks);
    }
  }

  private onPointerMove({ offsetX }: PointerEvent): void {
    const { markWidth, leftOf } = this.layout(this.canvas?.clientWidth ?? 0);
    const distances = this.timeline.step.map((step) => Math.abs(leftOf(step) + markWidth / 2 - offsetX));
    this.hoveredRow = distances.indexOf(distances.reduce((least, each) => Math.min(least, each), Infinity));
  }

  private caption(): string {
    const { step, mode, modeStep, complete } = this.timeline;
    const row = this.hoveredRow ?? -1;
    if (step[row] === undefined)
      return complete.includes(false) ? "global step · short marks are incomplete" : "global step";
    return (
      describeStep(step[row], mode[row] ?? "GLOBAL", modeStep[row] ?? 0) +
      (complete[row] ? "" : ", incomplete")
    );
  }

  override render(): TemplateResult {
    const { step } = this.timeline;
    return html`
      <canvas
        role="img"
        aria-label="Timeline of ${step.length} saved steps, coloured by mode"
        @pointermove=${(event: PointerEvent) => this.onPointerMove(event)}
        @pointerleave=${() => (this.hoveredRow = undefined)}
      ></canvas>
      <div class="axis muted">
        <span>${step[0]}</span><span>${this.caption()}</span><span>${step.at(-1)}</span>
      </div>
    `;
  }
}
