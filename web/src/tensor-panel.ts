// One tensor: what it is, where it first went wrong, and its chart.
import { Task, TaskStatus } from "@lit/task";
import { css, html, LitElement, nothing, type TemplateResult } from "lit";
import { customElement, property } from "lit/decorators.js";
import { guard } from "lit/directives/guard.js";
import { styleMap } from "lit/directives/style-map.js";
import { messageOf } from "../../wasm/src/errors.js";
import { counted, formatShape } from "../../wasm/src/text.js";
import type { Series, TensorInfo, Trial } from "../../wasm/src/types.js";
import { choices } from "./choices.js";
import type { Overview } from "./overview.js";
import { makePlot, type Plot } from "./plot.js";
import "./series-chart.js";
import { breakable } from "./tensor-list.js";
import { controls, modeColour } from "./theme.js";
import { emit, STATISTICS, type Statistic, type ViewState } from "./view-state.js";

interface Reading {
  name: string;
  overview: Overview;
  series: Series;
  /** Undefined if the series is empty. */
  info?: TensorInfo;
}

function describeTensor({ dtype, shape, saved, worker, stepCount, role, module }: TensorInfo): string {
  const type = [dtype, shape && formatShape(shape)].filter(Boolean).join(" ");
  const kept = {
    values: "",
    statistics: "saved as statistics only",
    reductions: "saved as reductions only",
    shape: "only its shape was saved",
  }[saved];
  return [type, role, module && `module ${module}`, counted(stepCount, "step"), worker, kept]
    .filter(Boolean)
    .join(" · ");
}

function describeNonFinite(plot: Plot): unknown {
  const kinds = plot.marks
    .filter(({ label }) => label !== "unreadable")
    .sort((a, b) => (a.rows[0] ?? 0) - (b.rows[0] ?? 0));
  if (kinds.length === 0) return nothing;
  return html`<p class="notice alarm">
    ${kinds.map(({ label, rows }) => html`<span><strong>${label}</strong> at ${counted(rows.length, "step")}, first at ${plot.describeRow(rows[0] ?? 0)}.</span> `)}
  </p>`;
}

function legend(plot: Plot): TemplateResult {
  const modes = plot.lines
    .map(({ mode }) => mode)
    .filter((mode) => mode !== "GLOBAL" || plot.lines.length > 1);
  const notes = [
    plot.band ? "The band spans min to max." : "",
    plot.notPositive > 0
      ? `The log axis leaves out ${counted(plot.notPositive, "point")} at or below 0.`
      : "",
    "Drag to zoom.",
  ];
  return html`<div class="row legend">
    ${modes.map((mode) => html`<span><span class="swatch" style=${styleMap({ background: modeColour(mode) })}></span>${mode}</span>`)}
    <span class="muted">${notes.join(" ")}</span>
  </div>`;
}

@customElement("trs-tensor-panel")
export class TensorPanel extends LitElement {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        grid-template-columns: minmax(0, 1fr);
      }
      section {
        display: flex;
        flex-direction: column;
        gap: 10px;
        padding: 14px 16px 10px;
      }
      section[aria-busy="true"] {
        opacity: 0.45;
        transition: opacity 0.1s 0.15s;
      }
      header {
        justify-content: space-between;
      }
      h2 {
        font: 600 16px/1.35 var(--mono);
        overflow-wrap: anywhere;
      }
      trs-series-chart {
        flex: 1 0 240px;
      }
      .legend {
        font-size: 12px;
      }
      .blank {
        margin: auto;
        padding: 24px;
        text-align: center;
      }
    `,
  ];

  @property({ attribute: false }) trial!: Trial;
  @property({ attribute: false }) name!: string;
  @property({ attribute: false }) overview!: Overview;
  @property({ attribute: false }) view: ViewState = {};

  private readonly reading = new Task(this, {
    args: () => [this.trial, this.name, this.overview] as const,
    task: async ([trial, name, overview], { signal }): Promise<Reading> => {
      const options = { ...overview.selection, signal };
      const series = await trial.series(name, {
        ...options,
        onProgress: (progress) => emit(this, "trs-progress", progress),
      });
      return {
        name,
        overview,
        series,
        info: series.step.length > 0 ? await trial.tensorInfo(name, options) : undefined,
      };
    },
    onComplete: () => this.finishReading(),
    onError: () => this.finishReading(),
  });

  private finishReading(): void {
    emit(this, "trs-progress", null);
    emit(this, "trs-read", null);
  }

  private renderControls(statistics: Statistic[], stat: Statistic): TemplateResult {
    const logarithmic = this.view.scale === "log";
    return html`<div class="row">
      ${statistics.length > 0 ? choices("Statistic", statistics, stat, (chosen) => emit(this, "trs-change", { stat: chosen })) : nothing}
      <button
        aria-pressed=${logarithmic}
        @click=${() => emit(this, "trs-change", { scale: logarithmic ? undefined : "log" })}
      >
        Log scale
      </button>
    </div>`;
  }

  private renderReading({ name, overview, series, info }: Reading): TemplateResult {
    const title = html`<h2>${breakable(name)}</h2>`;
    if (!info) {
      const { mode, worker } = overview.selection;
      const where = [mode && `in ${mode}`, worker && `by ${worker}`].filter(Boolean).join(" ");
      return html`${title}
        <p class="blank muted">This tensor was not recorded ${where}. Choose another mode or worker.</p>`;
    }
    // Saved reductions give only some statistics; a value gives all, even if none of them is finite.
    const hasStatistics = (info.saved === "values" || info.saved === "statistics") && info.dtype !== "string";
    const statistics = STATISTICS.filter(
      (stat) => hasStatistics || series[stat].some((number) => !Number.isNaN(number)),
    );
    const stat = statistics.find((each) => each === this.view.stat) ?? statistics[0] ?? "mean";
    const plot = makePlot(series, overview.timeline, {
      mode: overview.selection.mode,
      stat,
      logarithmic: this.view.scale === "log",
    });
    const hasChart = statistics.length > 0 || plot.marks.length > 0;
    return html`
      <header class="row">
        <div>
          ${title}
          <p class="muted">${describeTensor(info)}</p>
        </div>
        ${hasChart ? this.renderControls(series.value ? [] : statistics, stat) : nothing}
      </header>
      ${describeNonFinite(plot)}
      ${
        hasChart
          ? html`<trs-series-chart .plot=${plot}></trs-series-chart>${legend(plot)}`
          : html`<p class="blank muted">
              ${
                info.dtype === "string"
                  ? html`Strings have no statistics to chart. <code>trialscope value</code> prints them.`
                  : html`None of the charted statistics was saved of this tensor.
                      <code>trialscope value</code> tells what was.`
              }
            </p>`
      }
    `;
  }

  override render(): TemplateResult {
    const { status, value: reading, error } = this.reading;
    let content: unknown = html`<p class="blank muted">Reading…</p>`;
    if (status === TaskStatus.ERROR)
      content = html`<p class="notice alarm" role="alert">${messageOf(error)}</p>`;
    // The last chart stays, dimmed, while the next is read. The guard keeps its zoom until then.
    else if (reading)
      content = guard([reading, this.view.stat, this.view.scale], () => this.renderReading(reading));
    return html`<section aria-label="Chart" aria-busy=${status === TaskStatus.PENDING}>${content}</section>`;
  }
}
