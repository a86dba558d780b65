// Several runs, workers or attempts, overlaid.
import { css, html, nothing, type TemplateResult } from "lit";
import { state } from "lit/decorators.js";
import { repeat } from "lit/directives/repeat.js";
import type { Mode } from "../../../../wasm/src/types.js";
import { legendStyles, renderColourBar, renderLegendItem } from "../../charts/legend.js";
import { measureFor } from "../../charts/tensor-plot.js";
import { MEASURE_NAMES, type MeasureName } from "../../data/measures.js";
import { passes } from "../../data/steps.js";
import { Memo } from "../../state/memo.js";
import { pinIdOf, pinsIn, pinTurned, type Pin, type Pinning } from "../../state/pins.js";
import { ALL_TICKED } from "../../state/ticks.js";
import { splitAtColon } from "../../state/view-state.js";
import { controls } from "../../ui/controls.js";
import { capitalised } from "../../ui/format.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { choices, iconButton, menu, toggle } from "../../ui/widgets.js";
import { measureMenu, pinButton } from "../chart-tools.js";
import { renderMediaAcross } from "../media/across.js";
import { isMedia } from "../media/media.js";
import { averagingName, averagings, groupsSeeds } from "./grouping.js";
import { lineupOf, type Lineup } from "./lineup.js";
import "./member-list.js";
import { held, overlaysIn, type Overlay } from "./members.js";
import { metricsIn, rankOf, type Metric } from "./metrics.js";
import "./overlay-chart.js";
import "./parting.js";

const TILES_AT_A_TIME = 6;

type Tile = Pin & { mode?: Mode; isPinned?: boolean };

@element("trs-compare")
export class CompareView extends Part implements Pinning {
  static override styles = [
    controls,
    legendStyles,
    css`
      .card.stack {
        gap: 8px;
      }
      .card select {
        max-width: 200px;
      }
      [kind="main"] {
        --plot-height: 280px;
      }
      .more {
        justify-self: center;
      }
    `,
  ];

  @state() private tileCount = TILES_AT_A_TIME;

  readonly #metricsMemo = new Memo<Metric[]>();
  readonly #series = new Reading(this, () => {
    const { snapshot, worker } = this.scope;
    const tensor = this.#tensor;
    return {
      key: [snapshot, tensor, worker],
      ask: async (signal) => snapshot.tensor(tensor) && snapshot.series(tensor, worker, signal),
    };
  });

  get #overlay(): Overlay | undefined {
    const overlays = overlaysIn(this.scope);
    return overlays.find((each) => each === this.scope.view.overlay) ?? overlays[0];
  }

  get #metrics(): Metric[] {
    const [overlay, { scope }] = [this.#overlay, this];
    const lineup = overlay && lineupOf(scope, overlay);
    return this.#metricsMemo.get([lineup, scope.view.mode], () =>
      lineup ? metricsIn(lineup, scope.snapshot).filter(({ mode }) => passes(mode, scope.view.mode)) : [],
    );
  }

  /** The run on screen has a say only if the ticked runs have its loss too. */
  get #tensor(): string {
    const { view, tensor } = this.scope;
    const [first] = this.#metrics;
    const isAsGood =
      first && this.#metrics.some((each) => each.name === tensor && rankOf(each) === rankOf(first));
    return view.tensor ?? (isAsGood ? tensor : first?.name) ?? tensor ?? "";
  }

  /** Runs differ more tellingly in a tensor's norm than in its mean. Undefined for a scalar. */
  get #stat(): MeasureName | undefined {
    const series = this.#series.value;
    return series && !series.value ? measureFor(series, this.scope.view.stat, "l2") : undefined;
  }

  get pinId(): string {
    return pinIdOf(this.#tensor, this.#stat);
  }

  #isLoss(tensor: string): boolean {
    return (
      (this.#metrics.find(({ name }) => name === tensor) ?? this.scope.snapshot.tensor(tensor))?.kind ===
      "loss"
    );
  }

  /** A metric's own mode, if several have its name: the main chart has the first. */
  #modeOf(tensor: string): Mode | undefined {
    const modes = this.#metrics.flatMap(({ name, mode }) => (name === tensor ? mode : []));
    return modes.length > 1
      ? (["TRAIN", "GLOBAL", "EVAL"] as const).find((mode) => modes.includes(mode))
      : undefined;
  }

  /** The pins, and then the metrics that no other chart has. */
  get #tiles(): Tile[] {
    const pins = pinsIn(this.scope.view).map((pin) => ({
      ...pin,
      mode: this.#modeOf(pin.tensor),
      isPinned: true,
    }));
    const charted = new Set([this.#tensor, ...pins.map(({ tensor }) => tensor)]);
    const others = this.#metrics.filter(
      ({ name, mode }) => !charted.has(name) || mode !== (this.#modeOf(name) ?? mode),
    );
    return [...pins, ...others.map(({ name, mode }) => ({ id: `${mode} ${name}`, tensor: name, mode }))];
  }

  #renderRunOptions({ tinting }: Lineup): TemplateResult {
    const { view, library } = this.scope;
    const { groups } = library.sweep;
    const settings = groups?.differing ?? [];
    const isOn = groupsSeeds(view, groups);
    const withChosen = (options: string[], chosen: string | undefined): (string | undefined)[] => [
      ...new Set([undefined, ...options, chosen]),
    ];
    const tints = withChosen(["verdict", ...settings.map((name) => `h:${name}`)], view.hue);
    return html`${groups?.seeds.length || isOn ? toggle("Group seeds", isOn, (seeds) => this.change({ seeds, average: undefined })) : nothing}
      <label
        >Average
        ${menu("Average", withChosen(averagings(settings), view.average), view.average, (average) => this.change({ average }), averagingName)}</label
      >
      <label
        >Colour by
        ${menu(
          "Colour by",
          tints,
          view.hue,
          (hue) => this.change({ hue }),
          (tint) => splitAtColon(tint ?? "run")[1],
        )}</label
      >
      ${
        tinting
          ? html`<ul class="legend row" aria-label="Colours">
              ${tinting.bar && renderColourBar(tinting.bar)}${tinting.key.map(renderLegendItem)}
            </ul>`
          : nothing
      }`;
  }

  #renderChoices(lineup: Lineup, isWaiting: boolean): TemplateResult {
    const { overlay } = lineup;
    const overlays = overlaysIn(this.scope);
    const choose = (chosen: Overlay): void =>
      this.change({ ...ALL_TICKED, overlay: chosen, seeds: undefined, baseline: undefined });
    return html`<div class="card stack" aria-busy=${isWaiting}>
      <div class="row">
        <h2>${overlays.length > 1 ? "Overlay" : capitalised(overlay)}</h2>
        ${overlays.length > 1 ? choices("Overlay", overlays, overlay, choose, capitalised) : nothing}
        ${overlay === "runs" ? this.#renderRunOptions(lineup) : nothing}
        ${overlay === "workers" ? toggle("Mean and band", this.scope.view.seeds ?? false, (seeds) => this.change({ seeds })) : nothing}
      </div>
      <trs-member-list .scope=${this.scope} .lineup=${lineup}></trs-member-list>
    </div>`;
  }

  #renderChart(
    lineup: Lineup,
    { tensor, stat, mode }: Omit<Tile, "id">,
    tools: unknown,
    kind = "tile",
  ): TemplateResult {
    return html`<trs-overlay-chart
      kind=${kind}
      .scope=${this.scope}
      .lineup=${lineup}
      .heading=${tensor}
      .stat=${stat}
      .mode=${mode}
      .isLoss=${this.#isLoss(tensor)}
      >${tools}</trs-overlay-chart
    >`;
  }

  #renderCharts(lineup: Lineup): TemplateResult {
    const { scope } = this;
    const [tensor, stat, tiles] = [this.#tensor, this.#stat, this.#tiles];
    if (isMedia(scope.snapshot.tensor(tensor)))
      return renderMediaAcross(
        scope,
        tensor,
        lineup.ticked.map((member) => ({ name: member.name, open: () => held(scope, member) })),
      );
    const names = [...new Set([...this.#metrics.map(({ name }) => name), tensor])];
    const tools = html`${names.length > 1 ? menu("Metric", names, tensor, (name) => this.choose(name)) : nothing}
    ${stat ? measureMenu(this, MEASURE_NAMES, stat) : nothing}${pinButton(this)}`;
    const shown = tiles.slice(0, pinsIn(scope.view).length + this.tileCount);
    const unpin = ({ id, tensor, isPinned }: Tile): unknown =>
      isPinned
        ? iconButton("close", `Unpin ${tensor}`, () => this.change(pinTurned(scope.view, id)))
        : nothing;
    return html`${this.#renderChart(lineup, { tensor, stat: scope.view.stat, mode: this.#modeOf(tensor) }, tools, "main")}
      <trs-parting .scope=${scope} .lineup=${lineup}></trs-parting>
      <div class="tiles">
        ${repeat(
          shown,
          ({ id }) => id,
          (tile) => this.#renderChart(lineup, tile, unpin(tile)),
        )}
      </div>
      <button
        class="more"
        ?hidden=${shown.length === tiles.length}
        @click=${() => (this.tileCount += TILES_AT_A_TIME)}
      >
        More charts (${tiles.length - shown.length} left)
      </button>`;
  }

  override render(): TemplateResult {
    const overlay = this.#overlay;
    if (!overlay)
      return html`<div class="card empty">
        <h2>There is nothing to compare this run with</h2>
        <p>
          It has one worker, and was never restarted. Open the folder that holds several runs, as with
          <code>trialscope view runs</code>.
        </p>
      </div>`;

    const lineup = lineupOf(this.scope, overlay);
    // Which runs are seeds, and what they have recorded, is not known before.
    const isWaiting = overlay === "runs" && !this.scope.library.sweep.isRead;
    const instead = isWaiting
      ? "Reading the runs…"
      : lineup.ticked.length === 0
        ? `Tick some ${overlay} to draw them.`
        : this.#tensor === "" && "Nothing has been recorded to draw.";
    return html`<div class="stack">
      ${this.#renderChoices(lineup, isWaiting)}
      ${instead ? html`<p class="card empty">${instead}</p>` : this.#renderCharts(lineup)}
    </div>`;
  }
}
