// The whole run on one strip: its modes, restarts, incomplete steps, faults and findings, and the zoom.
import { css, html, type CSSResultGroup } from "lit";
import { grouped } from "../../../wasm/src/text.js";
import { pause } from "../../../wasm/src/pause.js";
import type { Mode } from "../../../wasm/src/types.js";
import { clamp, indexOf } from "../data/sorted.js";
import type { Axis, Range, Steps } from "../data/steps.js";
import type { FiredFinding } from "../state/scope.js";
import type { Table } from "../ui/download.js";
import { fileStem } from "../ui/file-name.js";
import { element } from "../ui/part.js";
import type { Question } from "../ui/reading.js";
import { modeColour, type Colour, type Palette } from "../ui/theme.js";
import { CanvasChart } from "./canvas-chart.js";
import { frameOf } from "./chartjs.js";
import type { Frame, LegendItem, ChartSpec, Point, Sheet } from "./spec.js";
import { StepChart } from "./step-chart.js";
import { padded } from "./zoom.js";

const FLAG_REACH = 6;
const MOST_MARK_WIDTH = 9;
/** In pixels from the plot's top. */
const LANES = { flag: 4, main: [11, 19], fault: [21, 25] } as const;

interface Strip {
  steps: Steps;
  axis: Axis;
  /** The rows of the timeline that each kind of mark is for. */
  modes: Map<Mode, number[]>;
  incomplete: number[];
  withNan: number[];
  /** And no NaN. A mask has them at every step, and must not hide one. */
  withInf: number[];
  /** A dump may not tell which. */
  withEither: number[];
  restarts: number[];
}

function stripOf(steps: Steps, axis: Axis): Strip {
  const { mode: modes, complete, nanTensors, infTensors, firstNonFinite, attempt } = steps.timeline;
  const strip: Strip = {
    steps,
    axis,
    modes: new Map(),
    incomplete: [],
    withNan: [],
    withInf: [],
    withEither: [],
    restarts: [],
  };
  modes.forEach((mode, row) => {
    // A log's tags of no mode add a row to steps that have one already.
    const isRepeat = mode === "GLOBAL" && steps.all[row] === steps.all[row - 1];
    if (!strip.modes.has(mode)) strip.modes.set(mode, []);
    if (!isRepeat) (complete[row] ? strip.modes.get(mode) : strip.incomplete)?.push(row);
    if (nanTensors[row]) strip.withNan.push(row);
    else if (infTensors[row]) strip.withInf.push(row);
    else if (firstNonFinite[row]) strip.withEither.push(row);
    if ((attempt[row] ?? NaN) > (attempt[row - 1] ?? NaN)) strip.restarts.push(row);
  });
  return strip;
}

function paintMarks(
  frame: Frame,
  { places }: Axis,
  rows: readonly number[],
  [top, bottom]: Range,
  width: number,
): void {
  const [origin, pixelsPerUnit] = [frame.x(0), frame.x(1) - frame.x(0)];
  let painted = -1;
  for (const row of rows) {
    const pixel = Math.round(origin + (places[row] ?? NaN) * pixelsPerUnit - width / 2);
    if (pixel !== painted) frame.context.fillRect(pixel, frame.top + top, width, bottom - top);
    painted = pixel;
  }
}

const flagColour = ({ result }: FiredFinding): Colour => (result.level === "error" ? "alarm" : "caution");
const flagSign = ({ result }: FiredFinding): string => (result.level === "error" ? "◆" : "●");

@element("trs-timeline")
export class Timeline extends StepChart<Strip> {
  static override styles: CSSResultGroup = [
    CanvasChart.styles,
    css`
      :host {
        --plot-height: 46px;
      }
      section.card {
        flex-flow: row wrap;
        align-items: center;
        gap: 0 8px;
        padding: 0;
        border: 0;
      }
      .plot {
        flex: 1 0 100%;
      }
      .legend {
        flex: 1;
        padding-left: 12px;
      }
      .exports {
        margin: 0;
      }
      @container (width < 860px) {
        ::slotted(*) {
          order: 1;
          flex-basis: 100%;
        }
      }
    `,
  ];

  override heading = "the timeline";

  protected override get range(): Range {
    return padded(this.scope.axis);
  }

  /** The first of each rule, since one that fires at all has often done so a hundred times. */
  get #flags(): FiredFinding[] {
    return this.scope.findings.filter(
      ({ step, result, message }) => step !== null && message === result.findings[0]?.message,
    );
  }

  protected override question(): Question<Strip> {
    const { snapshot, axis } = this.scope;
    // In a task of its own, since that which shows a long run is long already.
    return { key: [snapshot.steps, axis], ask: () => pause(0).then(() => stripOf(snapshot.steps, axis)) };
  }

  protected override looks(): readonly unknown[] {
    return [...super.looks(), ...this.scope.range, this.scope.diagnosis.report];
  }

  protected override specOf(strip: Strip, { palette }: Sheet): ChartSpec {
    return {
      x: { ...this.xSpec, title: undefined, hasGrid: false, size: 19 },
      y: { range: [0, 1], ticks: [], size: 12 },
      headroom: 1,
      paint: (frame) => this.#paint(frame, strip, palette),
    };
  }

  #paint(
    frame: Frame,
    { axis, modes, incomplete, withNan, withInf, withEither, restarts }: Strip,
    palette: Palette,
  ): void {
    const { context, top, bottom, left, right } = frame;
    const byCount = [...modes].sort(([, a], [, b]) => b.length - a.length);
    const room = (right - left) / (byCount[0]?.[1].length ?? 1);
    // Few steps stand apart, and many make one bar.
    const stepWidth = room > MOST_MARK_WIDTH ? MOST_MARK_WIDTH - 2 : Math.ceil(room) + 1;
    const marks = (colour: Colour, rows: readonly number[], lane: Range, width = stepWidth): void => {
      context.fillStyle = palette[colour];
      paintMarks(frame, axis, rows, lane, width);
    };
    const { zoom } = this.scope.view;
    if (zoom) {
      const [from, to] = zoom.map((place) => clamp(frame.x(place), left, right)) as [number, number];
      context.fillStyle = palette["accent-wash"];
      context.strokeStyle = palette.accent;
      context.fillRect(from, top, to - from, bottom - top);
      context.strokeRect(from, top + 0.5, to - from, bottom - top - 1);
    }
    context.fillStyle = palette.line;
    context.fillRect(left, top + (LANES.main[0] + LANES.main[1]) / 2 - 1, right - left, 2);
    for (const [at, [mode, rows]] of byCount.entries())
      marks(modeColour(mode), rows, LANES.main, at === 0 ? stepWidth : 2);
    marks("muted", incomplete, [LANES.main[0] + 4, LANES.main[1]]);
    marks("inf", withInf, [LANES.fault[0], LANES.fault[0] + 2]);
    marks("nan", withEither, LANES.fault);
    marks("nan", withNan, LANES.fault);
    context.textAlign = "center";
    const sign = (text: string, colour: Colour, place: number): void => {
      context.fillStyle = palette[colour];
      context.fillText(text, frame.x(place), top + LANES.flag + 1);
    };
    for (const row of restarts) sign("↻", "text", axis.places[row] ?? NaN);
    marks("text", restarts, LANES.main, 2);
    for (const finding of this.#flags.reverse())
      sign(flagSign(finding), flagColour(finding), axis.place(finding.step ?? 0));
  }

  #flagAt(place: number): FiredFinding | undefined {
    if (!this.chart) return undefined;
    const frame = frameOf(this.chart);
    return this.#flags.find(
      ({ step }) => Math.abs(frame.x(this.scope.axis.place(step ?? 0)) - frame.x(place)) <= FLAG_REACH,
    );
  }

  protected override onPick({ axis }: Strip, { x, y }: Point): void {
    const finding = y > 0.6 ? this.#flagAt(x) : undefined;
    this.change(finding ? { ...this.scope.placeOf(finding), view: "inspector" } : { step: axis.stepAt(x) });
  }

  protected override legendOf({
    steps,
    axis,
    modes,
    incomplete,
    withNan,
    withInf,
    withEither,
    restarts,
  }: Strip): LegendItem[] {
    const { cursor, view } = this.scope;
    const step = cursor.place === undefined ? view.step : axis.stepAt(cursor.place);
    const counts = (
      label: string,
      colour: Colour,
      { length }: readonly unknown[],
      sign?: string,
    ): LegendItem[] => (length > 0 ? [{ label, colour, sign, value: grouped(length) }] : []);
    const flagged = cursor.place === undefined ? undefined : this.#flagAt(cursor.place);
    return [
      ...[...modes].flatMap(([mode, rows]) =>
        counts(mode !== "GLOBAL" ? mode : modes.size > 1 ? "other steps" : "steps", modeColour(mode), rows),
      ),
      ...counts("incomplete", "muted", incomplete),
      ...counts("with NaN", "nan", withNan),
      ...counts("with only inf", "inf", withInf),
      ...counts("with NaN or inf", "nan", withEither),
      ...counts("restarts", "text", restarts, "↻"),
      ...(step === undefined
        ? []
        : [{ label: "at", value: describe(steps, step) + (flagged ? `: ${flagged.result.rule}` : "") }]),
    ];
  }

  protected override stemOf(): string {
    return fileStem(this.scope, "timeline");
  }

  protected override tableOf({ steps }: Strip): Table {
    const { step, mode, modeStep, wallTime, attempt, complete, nanTensors, infTensors } = steps.timeline;
    return {
      columns: [
        "global step",
        "mode",
        "mode step",
        "wall time",
        "attempt",
        "complete",
        "tensors with NaN",
        "tensors with inf",
      ],
      rows: Array.from(step, (each, row) => [
        each,
        mode[row],
        modeStep[row],
        wallTime[row],
        attempt[row],
        String(complete[row]),
        nanTensors[row],
        infTensors[row],
      ]),
    };
  }

  protected override renderContent(strip: Strip | undefined): unknown {
    return html`${this.renderPlot(strip)}${this.renderLegend(strip)}<slot
      ></slot>${this.renderExports(strip)}`;
  }
}

function describe(steps: Steps, step: number): string {
  const time = steps.timeline.wallTime[indexOf(steps.all, step)];
  const clock = time
    ? new Date(time * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })
    : undefined;
  return [steps.label(step), clock].filter(Boolean).join(", ");
}
