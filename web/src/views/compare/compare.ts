// Several runs, workers or attempts, overlaid.
import { css, html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { repeat } from "lit/directives/repeat.js";
import "../../charts/line-chart.js";
import { measureFor } from "../../charts/tensor-plot.js";
import { curvesIn, hasTrait } from "../../data/curves.js";
import { MEASURE_NAMES, type MeasureName } from "../../data/measures.js";
import { pinIdOf, pinsIn, type Pin, type Pinning } from "../../state/pins.js";
import type { Scope } from "../../state/scope.js";
import { controls } from "../../ui/controls.js";
import { capitalised } from "../../ui/format.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { seriesColour } from "../../ui/theme.js";
import { choices, swatch, toggle } from "../../ui/widgets.js";
import { measureMenu, pinButton } from "../chart-tools.js";
import { membersOf, overlaysIn, shownAmong, type Member } from "./members.js";
import { overlayPlot, type Overlaid } from "./overlay-plot.js";
import "./parting.js";

const MOST_UNPINNED = 6;

/** What a log shows until something is pinned. */
function mainCurves(scope: Scope): Pin[] {
  return curvesIn(scope.snapshot.tensors)
    .flatMap(({ names }) => names)
    .filter(
      (name) =>
        name !== scope.tensor && scope.shows(name) && !hasTrait(scope.snapshot.tensor(name), "bookkeeping"),
    )
    .slice(0, MOST_UNPINNED)
    .map((tensor) => ({ id: tensor, tensor }));
}

@element("trs-compare")
export class CompareView extends Part implements Pinning {
  static override styles = [
    controls,
    css`
      .members {
        max-height: 116px;
        overflow: auto;
        gap: 2px 16px;
      }
      .members label {
        color: var(--text);
        white-space: normal;
        overflow-wrap: anywhere;
      }
      .card.stack {
        gap: 8px;
      }
      .main {
        --plot-height: 260px;
      }
    `,
  ];

  readonly #series = new Reading(this, () => {
    const { snapshot, tensor = "", worker } = this.scope;
    return { key: [snapshot, tensor, worker], ask: (signal) => snapshot.series(tensor, worker, signal) };
  });

  /** Runs differ more tellingly in a tensor's norm than in its mean. Undefined for a scalar. */
  get #stat(): MeasureName | undefined {
    const series = this.#series.value;
    return series && !series.value ? measureFor(series, this.scope.view.stat, "l2") : undefined;
  }

  get pinId(): string {
    return pinIdOf(this.scope.tensor, this.#stat);
  }

  #renderMembers(all: readonly Member[], { members, colourIndexOf }: Overlaid): TemplateResult {
    const turn = (turned: Member): void => {
      const shown = all.filter((member) => members.includes(member) !== (member === turned));
      this.change({ show: shown.length > 0 ? shown.map(({ name }) => name) : [""] });
    };
    return html`<div class="members row" role="group" aria-label="Shown">
      ${all.map((member) => html`<label><input type="checkbox" .checked=${live(members.includes(member))} @change=${() => turn(member)} />${swatch(seriesColour(colourIndexOf(member)))}${member.name}</label>`)}
    </div>`;
  }

  override render(): TemplateResult {
    const { scope } = this;
    const { view, tensor: name = "" } = scope;
    const overlays = overlaysIn(scope);
    const overlay = overlays.find((each) => each === view.overlay) ?? overlays[0];
    if (!overlay)
      return html`<div class="card empty">
        <h2>There is nothing to compare this run with</h2>
        <p>
          It has one worker, and was never restarted. Open the folder that holds several runs, as with
          <code>trialscope view runs</code>.
        </p>
      </div>`;

    const all = membersOf(scope, overlay);
    const groups = [...new Set(all.map(({ group }) => group))];
    const isGrouped = groups.length < all.length && (view.seeds ?? (overlay === "runs" && groups.length > 1));
    const overlaid: Overlaid = {
      members: shownAmong(all, view),
      colourIndexOf: (member) => (isGrouped ? groups.indexOf(member.group) : all.indexOf(member)),
      isGrouped,
    };
    const plot = (tensor: string, stat: MeasureName | undefined): unknown =>
      overlayPlot(scope, overlaid, tensor, stat);
    const stat = this.#stat;
    const pins = pinsIn(view);
    return html`<div class="stack">
      <div class="card stack">
        <div class="row">
          <h2>${overlays.length > 1 ? "Overlay" : capitalised(overlay)}</h2>
          ${overlays.length > 1 ? choices("Overlay", overlays, overlay, (chosen) => this.change({ overlay: chosen, show: undefined, seeds: undefined, baseline: undefined }), capitalised) : nothing}
          ${groups.length < all.length ? toggle(overlay === "runs" ? "Group seeds" : "Mean and band", isGrouped, (seeds) => this.change({ seeds })) : nothing}
        </div>
        ${this.#renderMembers(all, overlaid)}
      </div>
      <trs-line-chart class="main" .scope=${scope} .heading=${name} .plotOf=${plot(name, view.stat)}>
        ${stat ? measureMenu(this, MEASURE_NAMES, stat) : nothing}${pinButton(this)}
      </trs-line-chart>
      <trs-parting .scope=${scope} .overlay=${overlay}></trs-parting>
      <div class="tiles">
        ${repeat(
          pins.length > 0 || !scope.snapshot.isLog ? pins : mainCurves(scope),
          ({ id }) => id,
          ({ tensor, stat }) =>
            html`<trs-line-chart
              .scope=${scope}
              .heading=${tensor}
              .plotOf=${plot(tensor, stat)}
            ></trs-line-chart>`,
        )}
      </div>
    </div>`;
  }
}
