// <trialscope-chart>: one statistic of one tensor.
import { html, nothing, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import "../charts/line-chart.js";
import { tensorPlot } from "../charts/tensor-plot.js";
import { MEASURE_NAMES } from "../data/measures.js";
import type { ChartElement } from "./types.js";
import type { Scope } from "../state/scope.js";
import { announce, element } from "../ui/part.js";
import { isMedia, renderMedia } from "../views/media/media.js";
import { PublicElement } from "./public-element.js";

@element("trialscope-chart")
export class OneChart extends PublicElement implements ChartElement {
  @property() stat?: ChartElement["stat"];

  protected override renderRun(scope: Scope): TemplateResult {
    const { tensor, view } = scope;
    const stat = MEASURE_NAMES.find((name) => name === this.stat);
    if (this.stat && !stat)
      return html`<p class="notice alarm" role="alert">
        "${this.stat}" is no statistic. Use one of ${MEASURE_NAMES.join(", ")}.
      </p>`;
    if (scope.misfit) return html`<p class="notice alarm" role="alert">${scope.misfit}</p>`;
    if (tensor === undefined) return html`<p class="card empty">Nothing has been recorded yet.</p>`;
    if (isMedia(scope.snapshot.tensor(tensor)) && scope.shows(tensor))
      return html`<div class="stack">${renderMedia(scope, tensor)}</div>`;
    const reset = ({ target }: Event): void => announce(target as Element, { zoom: undefined });
    return html`<trs-line-chart .scope=${scope} .heading=${tensor} .plotOf=${tensorPlot(scope, tensor, stat)}>
      ${view.zoom ? html`<button @click=${reset}>Reset zoom</button>` : nothing}
    </trs-line-chart>`;
  }
}
