// An open trial: its filters, steps, problems, tensors and the chosen tensor's chart.
import { Task } from "@lit/task";
import { css, html, LitElement, nothing, type TemplateResult } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { styleMap } from "lit/directives/style-map.js";
import { messageOf } from "../../wasm/src/errors.js";
import { counted } from "../../wasm/src/text.js";
import type { Mode, Problem, Trial } from "../../wasm/src/types.js";
import { choices } from "./choices.js";
import { loadOverview, type Overview } from "./overview.js";
import "./tensor-list.js";
import "./tensor-panel.js";
import { controls, modeColour } from "./theme.js";
import "./timeline.js";
import { emit, type ViewState } from "./view-state.js";

const MOST_PROBLEMS_SHOWN = 100;

@customElement("trs-trial-view")
export class TrialView extends LitElement {
  static override styles = [
    controls,
    css`
      :host {
        display: flex;
        flex-direction: column;
        gap: 12px;
        padding: 14px 16px 16px;
      }
      .steps {
        display: grid;
        grid-template-columns: minmax(0, 1fr);
        gap: 12px;
        padding: 12px 14px 8px;
      }
      .facts {
        margin-left: auto;
      }
      label {
        display: flex;
        align-items: center;
        gap: 8px;
        max-width: 100%;
      }
      select {
        min-width: 0;
      }
      summary {
        cursor: pointer;
      }
      details ul {
        max-height: 30vh;
        margin: 8px 0 0;
        padding-left: 20px;
        overflow: auto;
      }
      li + li {
        margin-top: 6px;
      }
      .tensors {
        display: grid;
        flex: 1 0 400px;
        grid-template: minmax(0, 1fr) / clamp(240px, 24%, 380px) minmax(0, 1fr);
        gap: 12px;
        min-height: 0;
      }
      .empty {
        padding: 48px 16px;
        text-align: center;
      }
      @media (max-width: 720px) {
        .tensors {
          flex: none;
          grid-template: 220px minmax(520px, auto) / minmax(0, 1fr);
          padding-bottom: 16px;
        }
        .facts {
          margin-left: 0;
        }
      }
    `,
  ];

  @property({ attribute: false }) trial!: Trial;
  @property({ attribute: false }) view: ViewState = {};
  /** Counts refreshes, so that everything is asked for again after one. */
  @state() private revision = 0;
  @state() private refreshFailure?: string;
  @state() private problems: Problem[] = [];
  private filesChecked = false;

  private readonly overview = new Task(this, {
    args: () => [this.trial, this.view.mode, this.view.worker, this.revision] as const,
    task: ([trial, mode, worker]) => loadOverview(trial, { mode, worker }),
    onComplete: ({ info, timeline }) => {
      this.problems = info.problems;
      // With no steps there is no chart, whose reading would lead to this.
      if (timeline.step.length === 0) void this.updateProblems();
    },
  });

  /** Checking every file's size waits for the first chart, so as not to delay it. */
  private async updateProblems(): Promise<void> {
    const checkFiles = !this.filesChecked;
    this.filesChecked = true;
    try {
      this.problems = (await this.trial.info({ checkFiles })).problems;
    } catch {
      this.filesChecked = false; // the chart reports a lost connection; this tries again after the next one
    }
  }

  private async refresh(): Promise<void> {
    try {
      await this.trial.refresh({ onProgress: (progress) => emit(this, "trs-progress", progress) });
      this.refreshFailure = undefined;
      this.filesChecked = false;
      this.revision++;
    } catch (error) {
      this.refreshFailure = messageOf(error);
    } finally {
      emit(this, "trs-progress", null);
    }
  }

  private renderFilters({ info, selection, timeline, tensorNames }: Overview): TemplateResult {
    const modeLabel = (mode: Mode | undefined): unknown =>
      mode
        ? html`<span class="swatch" style=${styleMap({ background: modeColour(mode) })}></span>${mode}`
        : "All modes";
    const chooseWorker = (event: Event): void =>
      emit(this, "trs-change", { worker: (event.target as HTMLSelectElement).value || undefined });
    const incomplete = timeline.complete.filter((complete) => !complete).length;
    const facts = [
      counted(timeline.step.length, "step") + (incomplete > 0 ? ` (${incomplete} incomplete)` : ""),
      counted(tensorNames.length, "tensor"),
      info.ended ? "ended" : "still running, or stopped early",
    ];
    return html`<div class="row">
      ${choices("Mode", [undefined, ...info.modes], selection.mode, (mode) => emit(this, "trs-change", { mode }), modeLabel)}
      <label>
        <span class="muted">Worker</span>
        <select @change=${chooseWorker}>
          ${info.workers.length > 1 ? html`<option value="" .selected=${!selection.worker}>Any</option>` : nothing}
          ${info.workers.map((worker) => html`<option value=${worker} .selected=${worker === selection.worker || info.workers.length === 1}>${worker}</option>`)}
        </select>
      </label>
      <span class="facts muted">${facts.join(" · ")}</span>
      ${info.ended && this.problems.length === 0 ? nothing : html`<button @click=${() => this.refresh()}>Refresh</button>`}
    </div>`;
  }

  private renderProblems(): unknown {
    const { problems } = this;
    if (problems.length === 0) return nothing;
    return html`<details class="notice">
      <summary>
        <strong>${counted(problems.length, "problem")}</strong> in this trial. What can be read is shown.
      </summary>
      <ul>
        ${problems.slice(0, MOST_PROBLEMS_SHOWN).map(({ file, cause, remedy }) => html`<li><code>${file}</code>: ${cause}. <span class="muted">${remedy}</span></li>`)}
        ${problems.length > MOST_PROBLEMS_SHOWN ? html`<li><code>trialscope info</code> lists them all.</li>` : nothing}
      </ul>
    </details>`;
  }

  private renderTensors(overview: Overview): TemplateResult {
    const tensor = overview.tensorNames.find((name) => name === this.view.tensor) ?? overview.defaultTensor;
    if (tensor === undefined) {
      return html`<p class="card empty muted">
        No tensor has been recorded yet. Refresh once the job has saved a step.
      </p>`;
    }
    return html`<div class="tensors">
      <trs-tensor-list class="card" .groups=${overview.groups} .selected=${tensor}></trs-tensor-list>
      <trs-tensor-panel
        class="card"
        .trial=${this.trial}
        .name=${tensor}
        .overview=${overview}
        .view=${this.view}
        @trs-read=${() => this.updateProblems()}
      ></trs-tensor-panel>
    </div>`;
  }

  override render(): unknown {
    // The last overview stays up while the next one loads.
    const { value: overview, error } = this.overview;
    const failure = error === undefined ? this.refreshFailure : messageOf(error);
    return html`
      ${failure === undefined ? nothing : html`<p class="notice alarm" role="alert">${failure}</p>`}
      ${
        overview
          ? html`<section class="card steps" aria-label="Steps">
                ${this.renderFilters(overview)}
                <trs-timeline .timeline=${overview.timeline} .mode=${overview.selection.mode}></trs-timeline>
              </section>
              ${this.renderProblems()} ${this.renderTensors(overview)}`
          : nothing
      }
    `;
  }
}
