// One tensor at one step.
import { css, html, nothing, type TemplateResult } from "lit";
import "../../charts/line-chart.js";
import { notRecorded, tensorPlot } from "../../charts/tensor-plot.js";
import { nearest } from "../../data/sorted.js";
import { namesNear } from "../../state/nearby.js";
import { splitAtColon } from "../../state/view-state.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { menu } from "../../ui/widgets.js";
import { attemptName, attemptsOf } from "../compare/members.js";
import { renderStepSlider, stepAfter, stepAmong, type Stepping } from "../step-slider.js";
import { renderTensorHeading } from "../tensors/tensor-heading.js";
import { renderFigures } from "./figures.js";
import "./histogram.js";
import { hasValue, readOther, readSample, type Sample } from "./sample.js";
import "./values.js";

const KEPT = {
  values: "its value",
  statistics: "its statistics",
  reductions: "some reductions",
  shape: "its shape",
};

interface Recorded {
  name: string;
  steps: Float64Array;
  stored: Float64Array;
}

@element("trs-inspector")
export class InspectorView extends Part implements Stepping {
  static override styles = [
    controls,
    css`
      .facts {
        display: grid;
        grid-template-columns: auto minmax(0, 1fr) minmax(0, 1fr);
        gap: 12px;
        --plot-height: 150px;
      }
      .facts > section + trs-line-chart {
        grid-column: 2 / -1;
      }
      .facts > section {
        min-width: 190px;
      }
      .figures :is(th, td) {
        padding-block: 1px;
      }
      .figures .fault {
        color: var(--alarm);
        font-weight: 600;
      }
      .figures tr > :last-child {
        padding-right: 0;
      }
      @container (width < 1150px) {
        .facts {
          grid-template-columns: auto minmax(0, 1fr);
        }
        .facts trs-line-chart {
          grid-column: 1 / -1;
        }
      }
      @container (width < 600px) {
        .facts {
          display: flex;
          flex-direction: column;
        }
      }
    `,
  ];

  readonly #recorded = new Reading(this, () => {
    const { snapshot, tensor: name = "", worker, mode } = this.scope;
    const inMode = (steps: Float64Array): Float64Array =>
      mode ? steps.filter((step) => snapshot.steps.inMode(step)?.mode === mode) : steps;
    const ask = async (signal: AbortSignal): Promise<Recorded> => {
      const [series, stored] = await Promise.all([
        snapshot.series(name, worker, signal),
        snapshot.trial.storedSteps(name, { worker }),
      ]);
      return { name, steps: inMode(series.globalStep), stored: Float64Array.from(stored) };
    };
    return { key: [snapshot, name, worker, mode], ask };
  });

  readonly #sample = new Reading(this, () => {
    const { snapshot, worker, tensor } = this.scope;
    const { name = "", steps = new Float64Array() } = this.#recorded.value ?? {};
    const step = stepAmong(this.scope, steps);
    if (step === undefined || name !== tensor) return undefined;
    return {
      key: [snapshot, name, step, worker],
      ask: (signal) => readSample("here", snapshot, name, step, worker, signal),
    };
  });

  readonly #other = new Reading(this, () => {
    const { scope } = this;
    const sample = this.#sample.value;
    return sample && { key: [sample, scope.view.against], ask: (signal) => readOther(scope, sample, signal) };
  });

  get steps(): Float64Array | undefined {
    return this.#recorded.value?.steps;
  }

  #renderComparison(sample: Sample, { steps, stored }: Recorded): TemplateResult {
    const { view, snapshot, library, runName } = this.scope;
    const candidates = hasValue(sample) && stored.length > 1 ? stored : steps;
    const otherSteps = [
      stepAfter(candidates, sample.step, -1),
      stepAfter(candidates, sample.step, 1),
      candidates[0],
    ].filter((step) => step !== sample.step);
    const options = [
      view.against,
      `step:${sample.step}`,
      ...otherSteps.map((step) => `step:${step}`),
      ...snapshot.info.workers
        .filter((worker) => worker !== sample.info.worker)
        .map((worker) => `worker:${worker}`),
      ...namesNear(library.names, runName)
        .filter((name) => name !== runName)
        .map((name) => `run:${name}`),
      ...attemptsOf(this.scope.snapshot)
        .filter((attempt) => attempt !== view.attempt)
        .map((attempt) => `attempt:${attempt ?? ""}`),
    ];
    const label = (option: string | undefined): string => {
      const [kind, which] = splitAtColon(option ?? ":nothing");
      if (kind === "attempt") return attemptName(which ? Number(which) : undefined);
      return kind !== "step"
        ? which
        : snapshot.steps.label(Number(which)) +
            (Number(which) === sample.step ? " (hold it, then move)" : "");
    };
    return html`<label
      >Compare with
      ${menu("Compare with", [...new Set([undefined, ...options])], view.against, (against) => this.change({ against }), label)}</label
    >`;
  }

  #renderUnstored({ info, step }: Sample, { stored }: Recorded): TemplateResult {
    if (this.scope.snapshot.info.valuesLeftOut)
      return html`<p class="notice">
        This copy was made for sharing, so any stored values were left out of it. To see them, open the run
        itself, or pack it with <code>--with-data</code>.
      </p>`;
    const nearby = nearest(stored, step);
    return html`<p class="notice row">
      <span class="grow"
        >Only ${KEPT[info.saved]} ${info.saved === "shape" ? "was" : "were"} kept at this step, not its
        elements.
        ${nearby === undefined ? `No step has them. ${this.scope.snapshot.traits.howToKeepValues ?? "To store values, record with a hook that saves this tensor."}` : ""}</span
      >
      ${nearby === undefined ? nothing : html`<button @click=${() => this.change({ step: nearby, mode: this.scope.snapshot.steps.inMode(nearby)?.mode === this.scope.mode ? this.scope.mode : undefined })}>Go to ${this.scope.snapshot.steps.label(nearby)}, the nearest stored</button>`}
    </p>`;
  }

  #renderSample(sample: Sample, recorded: Recorded): TemplateResult {
    const { scope } = this;
    const other = this.#other.value;
    const { step } = scope.view;
    const isBare = scope.snapshot.traits.tracesOps && !hasValue(sample);
    const isInMode = !scope.mode || scope.snapshot.steps.inMode(step ?? -1)?.mode === scope.mode;
    const isElsewhere = step !== undefined && isInMode && !recorded.steps.includes(step);
    return html`
      <div class="card row">
        ${renderStepSlider(scope, recorded.steps, stepAmong(scope, recorded.steps) ?? sample.step, (step) => this.adjust({ step }))}
        ${this.#renderComparison(sample, recorded)}
      </div>
      ${isElsewhere ? html`<p class="notice">It was not recorded at ${scope.snapshot.steps.label(step)}. This is the nearest step that has it.</p>` : nothing}
      ${this.#other.renderError()}
      <div class="facts">
        ${renderFigures(sample, other)}
        ${isBare ? nothing : html`<trs-histogram .scope=${scope} .sample=${sample} .other=${other}></trs-histogram>`}
        <trs-line-chart
          .scope=${scope}
          .plotOf=${tensorPlot(scope, sample.name, scope.view.stat)}
        ></trs-line-chart>
      </div>
      ${hasValue(sample) ? html`<trs-values .scope=${scope} .sample=${sample} .other=${other}></trs-values>` : this.#renderUnstored(sample, recorded)}
    `;
  }

  override render(): TemplateResult {
    const { scope } = this;
    const [recorded, sample] = [this.#recorded.value, this.#sample.value];
    const actions = html`
      <button @click=${() => this.change({ view: "tensors" })}>Over time</button>
      <button @click=${() => this.change({ view: "trace", step: sample?.step })}>Trace this step</button>
    `;
    return html`<div
      class="stack"
      aria-busy=${this.#recorded.isPending || this.#sample.isPending || this.#other.isPending}
    >
      ${renderTensorHeading(scope, scope.tensor ?? "", sample?.info, actions)}
      ${this.#recorded.renderError()}${this.#sample.renderError()}
      ${recorded?.steps.length === 0 ? html`<p class="card empty">${notRecorded(scope)}</p>` : nothing}
      ${recorded && sample ? this.#renderSample(sample, recorded) : nothing}
    </div>`;
  }
}
