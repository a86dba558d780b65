// The first screen: the verdict, the losses and metrics, and the health map.
import { css, html, nothing, type TemplateResult } from "lit";
import { state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import { counted } from "../../../../wasm/src/text.js";
import type { ListedTensor } from "../../../../wasm/src/types.js";
import "../../charts/line-chart.js";
import { curvesIn, hasTrait, singlesIn, type Curve } from "../../data/curves.js";
import { controls } from "../../ui/controls.js";
import { Memo } from "../../state/memo.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import "./confusion.js";
import { curvePlot } from "./curve-plot.js";
import "./findings.js";
import "./health-map.js";
import { mappedTensors } from "./health.js";
import { importancePrefixes } from "./importances.js";
import "./log-contents.js";

const CURVES_ABOVE_THE_MAP = 2;
const CURVES_AT_A_TIME = 12;

interface Contents {
  curves: Curve[];
  hasLayers: boolean;
  hasImportances: boolean;
  mayHaveClasses: boolean;
}

function contentsOf(tensors: readonly ListedTensor[]): Contents {
  const hasImportances = importancePrefixes(tensors).length > 0;
  return {
    curves: curvesIn(tensors),
    hasLayers: mappedTensors(tensors).some((each) => !hasTrait(each, "labels", "predictions")),
    hasImportances,
    mayHaveClasses: tensors.some((each) => hasTrait(each, "labels", "predictions")),
  };
}

@element("trs-overview")
export class OverviewView extends Part {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        grid-template-columns: minmax(300px, 350px) minmax(0, 1fr);
        align-items: start;
        gap: 12px;
        --plot-height: 150px;
      }
      /* Room for a line of code. */
      :host([quotes]) {
        grid-template-columns: min(54%, 780px) minmax(0, 1fr);
      }
      .classes:not(:has(> :not([hidden]))) {
        display: none;
      }
      @container (width < 860px) {
        :host,
        :host([quotes]) {
          grid-template-columns: minmax(0, 1fr);
        }
      }
    `,
  ];

  @state() private curveCount = CURVES_AT_A_TIME;
  #leadOn?: () => void;
  /** Until the first curve has been read. */
  readonly #lead = new Promise<void>((resolve) => (this.#leadOn = resolve));
  readonly #contents = new Memo<Contents>();
  readonly #singles = new Reading(this, () => {
    const { snapshot } = this.scope;
    return snapshot.isLog ? { key: [snapshot], ask: (signal) => singlesIn(snapshot, signal) } : undefined;
  });

  /** A finding quotes the program, which leaves the charts less room. */
  get #quotes(): boolean {
    return this.scope.findings.some(({ source, library }) => source ?? library);
  }

  override willUpdate(): void {
    this.toggleAttribute("quotes", this.#quotes);
  }

  #renderMore(curves: Curve[]): unknown {
    const more = curves.length - this.curveCount;
    return more > 0
      ? html`<button @click=${() => (this.curveCount += CURVES_AT_A_TIME)}>
          Show more of the ${counted(more, "other metric")}
        </button>`
      : nothing;
  }

  #renderLog(): unknown {
    const { scope } = this;
    const singles = this.#singles.value;
    if (!singles) return this.#singles.renderError();
    const { tensors } = scope.snapshot;
    const curves = curvesIn(tensors.filter(({ name }) => !singles.has(name) && scope.shows(name)));
    if (curves.length === 0) this.#leadOn?.();
    return html`
      ${this.#renderCurves(curves.slice(0, this.curveCount), curves[0])}${this.#renderMore(curves)}
      ${tensors.length === 0 && !scope.library.preparedOf(scope.runName).leftOut ? html`<p class="card muted">This log has no scalars, histograms, images or text yet.</p>` : nothing}
      <trs-log-contents
        .scope=${scope}
        .singles=${[...singles].filter((name) => scope.shows(name))}
        .waitsFor=${this.#lead}
      ></trs-log-contents>
    `;
  }

  #renderCurves(curves: Curve[], first?: Curve): unknown {
    const { scope } = this;
    const chart = (curve: Curve): TemplateResult =>
      html`<trs-line-chart
        .scope=${scope}
        .heading=${curve.heading}
        .plotOf=${curvePlot(scope, curve)}
        .waitsFor=${curve === first ? undefined : this.#lead}
        .onRead=${this.#leadOn}
      ></trs-line-chart>`;
    return curves.length > 0
      ? html`<div class="tiles">${repeat(curves, ({ heading }) => heading, chart)}</div>`
      : nothing;
  }

  #renderTrial(): TemplateResult {
    const { scope, curveCount } = this;
    const { tensors } = scope.snapshot;
    const { curves, hasLayers, hasImportances, mayHaveClasses } = this.#contents.get([tensors], () =>
      contentsOf(tensors),
    );
    if (curves.length === 0) this.#leadOn?.();
    const aboveTheMap = this.#quotes ? 1 : CURVES_ABOVE_THE_MAP;
    return html`
      ${this.#renderCurves(curves.slice(0, aboveTheMap), curves[0])}
      ${curves.length === 0 && scope.snapshot.traits.observesPasses ? html`<p class="card muted">No loss or metric was recorded. With <code>watch</code>, call <code>run.log(loss=loss)</code>.</p>` : nothing}
      ${hasLayers ? html`<trs-health-map .scope=${scope} .waitsFor=${this.#lead}></trs-health-map>` : nothing}
      <div class="tiles classes">
        ${hasImportances ? html`<trs-importances .scope=${scope}></trs-importances>` : nothing}
        ${mayHaveClasses ? html`<trs-confusion .scope=${scope}></trs-confusion>` : nothing}
      </div>
      ${this.#renderCurves(curves.slice(aboveTheMap, curveCount))} ${this.#renderMore(curves)}
    `;
  }

  override render(): TemplateResult {
    const { scope } = this;
    return html`
      <trs-findings .scope=${scope}></trs-findings>
      <div class="stack" aria-busy=${scope.snapshot.isLog && !this.#singles.value && this.#singles.isPending}>
        ${scope.snapshot.isLog ? this.#renderLog() : this.#renderTrial()}
      </div>
    `;
  }
}
