// One tensor over the steps, and the charts that have been pinned.
import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { Series, TensorInfo } from "../../../../wasm/src/types.js";
import "../../charts/line-chart.js";
import { measureFor, notRecorded, tensorPlot } from "../../charts/tensor-plot.js";
import { measuresIn, type MeasureName } from "../../data/measures.js";
import { pinIdOf, pinsIn, pinTurned, type Pin, type Pinning } from "../../state/pins.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { iconButton } from "../../ui/widgets.js";
import { measureMenu, pinButton } from "../chart-tools.js";
import { isMedia, renderMedia } from "../media/media.js";
import "./distribution-map.js";
import { quantilePlot } from "./distribution.js";
import { renderTensorHeading } from "./tensor-heading.js";

interface Facts {
  name: string;
  series: Series;
  info?: TensorInfo;
  measures: MeasureName[];
}

@element("trs-tensors")
export class TensorsView extends Part implements Pinning {
  readonly #facts = new Reading(this, () => {
    const { snapshot, tensor: name = "", worker } = this.scope;
    const ask = async (signal: AbortSignal): Promise<Facts> => {
      const series = await snapshot.series(name, worker, signal);
      const info = series.step.length > 0 ? await snapshot.tensorInfo(name, { worker }, signal) : undefined;
      return { name, series, info, measures: measuresIn(series) };
    };
    return { key: [snapshot, name, worker], ask };
  });

  get pinId(): string {
    const series = this.#facts.value?.series;
    return pinIdOf(
      this.scope.tensor,
      series && !series.value ? measureFor(series, this.scope.view.stat) : undefined,
    );
  }

  #renderPin({ id, tensor: name, stat }: Pin): TemplateResult {
    const { scope } = this;
    if (isMedia(scope.snapshot.tensor(name))) return html`${renderMedia(scope, name)}`;
    return html`<trs-line-chart .scope=${scope} .heading=${name} .plotOf=${tensorPlot(scope, name, stat)}>
      ${iconButton("close", `Unpin ${name}`, () => this.change(pinTurned(scope.view, id)))}
    </trs-line-chart>`;
  }

  override render(): TemplateResult {
    const { scope } = this;
    const { tensor: name = "", view } = scope;
    if (isMedia(scope.snapshot.tensor(name)))
      return html`<div class="stack">
        ${scope.shows(name) ? renderMedia(scope, name) : html`<p class="card empty">${notRecorded(scope)}</p>`}
      </div>`;
    const facts = this.#facts.value;
    const hasElements = facts !== undefined && !facts.series.value && facts.info?.dtype !== "string";
    const pins = pinsIn(view);
    const inspect = html`<button
      ?hidden=${scope.snapshot.isLog}
      @click=${() => this.change({ view: "inspector" })}
    >
      Inspect${view.step === undefined ? "" : ` at ${scope.snapshot.steps.label(view.step)}`}
    </button>`;
    return html`<div class="stack">
      ${renderTensorHeading(scope, name, facts?.name === name ? facts.info : undefined, inspect)}
      <trs-line-chart .scope=${scope} .heading=${name} .plotOf=${tensorPlot(scope, name, view.stat)}>
        ${hasElements ? measureMenu(this, facts.measures, measureFor(facts.series, view.stat)) : nothing}
        ${pinButton(this)}
      </trs-line-chart>
      ${
        hasElements && (!scope.snapshot.traits.tracesOps || facts.measures.includes("min"))
          ? html`<div class="tiles">
              <trs-distribution-map .scope=${scope} .tensor=${name}></trs-distribution-map>
              <trs-line-chart
                .scope=${scope}
                heading="Quantiles"
                .plotOf=${quantilePlot(scope, name)}
              ></trs-line-chart>
            </div>`
          : nothing
      }
      <h2>Pinned</h2>
      ${
        pins.length > 0
          ? html`<div class="tiles">
              ${repeat(
                pins,
                ({ id }) => id,
                (pin) => this.#renderPin(pin),
              )}
            </div>`
          : html`<p class="muted">Pin a chart to keep it here while you look at other tensors.</p>`
      }
    </div>`;
  }
}
