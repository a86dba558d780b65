// A chart along the steps. All of them share the zoom, the cursor and the chosen step.
import { html, nothing } from "lit";
import { overlap, spanOf, type Range } from "../data/steps.js";
import { duration } from "../ui/format.js";
import { CanvasChart } from "./canvas-chart.js";
import { frameOf, type DrawnChart, type Zooming } from "./chartjs.js";
import type { AxisSpec, Point, Tick } from "./spec.js";
import { leastWidth, padded, zoomedTo } from "./zoom.js";

const MOST_TIME_TICKS = 8;
const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const TIME_STEPS = [
  ...[0.001, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
  ...[
    10,
    15,
    30,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    30 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
  ],
];

function timeTicks([from, to]: Range): Tick[] {
  const least = (to - from) / MOST_TIME_TICKS;
  const step = TIME_STEPS.find((each) => each >= least) ?? DAY * Math.ceil(least / DAY);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) }, (_, at) => {
    const value = (first + at) * step;
    return { value, label: duration(value) };
  });
}

export abstract class StepChart<Data> extends CanvasChart<Data> {
  #unsubscribe?: () => void;

  /** Along x, each list ascending. */
  protected placesIn?(data: Data): Float64Array[];

  get #ownSpan(): Range | undefined {
    const data = this.reading.value;
    return this.scope.snapshot.isLog && data !== undefined ? spanOf(this.placesIn?.(data) ?? []) : undefined;
  }

  /** What x spans. A log's tags may count epochs or batches, so each has its own span, and no zoom that misses it. */
  protected get range(): Range {
    const { view, axis } = this.scope;
    const own = this.#ownSpan;
    return view.zoom && (!own || overlap(own, view.zoom)) ? view.zoom : padded(own ? { whole: own } : axis);
  }

  protected get isZoomed(): boolean {
    return this.range === this.scope.view.zoom;
  }

  /** Where the legend's figures are taken. It is never beyond the zoom. */
  protected get readoutPlace(): number | undefined {
    const { cursor, view, axis } = this.scope;
    const [from, to] = this.isZoomed ? this.range : [-Infinity, Infinity];
    const places = [cursor.place, view.step === undefined ? undefined : axis.place(view.step)];
    return places.find((place) => place !== undefined && place >= from && place <= to);
  }

  protected get xSpec(): AxisSpec {
    const { kind, label } = this.scope.axis;
    const { range } = this;
    return { range, title: label, isWhole: true, ticks: kind === "time" ? timeTicks(range) : undefined };
  }

  protected get spreadXSpec(): AxisSpec {
    return { ...this.xSpec, title: "step, with repeats spread out in the order of writing" };
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.#unsubscribe = this.scope.cursor.subscribe(() => this.requestUpdate());
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#unsubscribe?.();
  }

  protected override looks(): readonly unknown[] {
    return [...this.range, this.scope.axis.label];
  }

  protected override zooming(): Zooming | undefined {
    const { kind, whole } = this.scope.axis;
    // Points that are spread out may reach beyond the last step.
    const axis = { kind, whole: [whole[0], Math.max(whole[1], this.#ownSpan?.[1] ?? -Infinity)] as const };
    const onZoom = (range: Range): void => {
      this.change({ zoom: zoomedTo(axis, range) });
      this.redraw(); // the drag has moved the scale, though the view may not have changed
    };
    return { limits: padded(axis), leastWidth: leastWidth(axis), onZoom };
  }

  protected override onPoint(place: Point | undefined): void {
    this.scope.cursor.move(place?.x);
  }

  protected override renderOverlay(chart: DrawnChart): unknown {
    const { cursor, view, axis } = this.scope;
    const frame = frameOf(chart);
    const rule = (place: number | undefined, kind: string): unknown => {
      const x = Math.round(frame.x(place ?? NaN));
      if (!(x >= frame.left - 1 && x <= frame.right + 1)) return nothing;
      return html`<div class="rule ${kind}" .style=${`left: ${x}px; height: ${frame.bottom}px`}></div>`;
    };
    return [
      rule(cursor.place, ""),
      rule(view.step === undefined ? undefined : axis.place(view.step), "chosen"),
    ];
  }
}
