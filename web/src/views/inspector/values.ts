// A stored value, and the controls that choose the part of it on screen.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, state } from "lit/decorators.js";
import { messageOf } from "../../../../wasm/src/errors.js";
import { formatShape } from "../../../../wasm/src/text.js";
import { RowFlag, type ReadOptions } from "../../../../wasm/src/types.js";
import { controls } from "../../ui/controls.js";
import { download } from "../../ui/download.js";
import { capitalised } from "../../ui/format.js";
import { wholeNumberField } from "../../ui/number-field.js";
import { element, Part } from "../../ui/part.js";
import { choices, menu, slider } from "../../ui/widgets.js";
import "./gallery.js";
import "./matrix-map.js";
import { matrixOf } from "./matrix.js";
import { npyOf } from "./npy.js";
import { hasValue, sampleStem, type Sample } from "./sample.js";
import { tilingOf } from "./tiling.js";
import "./value-table.js";
import { axesFor, windowOn, within } from "./window.js";

@element("trs-values")
export class Values extends Part {
  static override styles = [
    controls,
    css`
      .axes {
        display: grid;
        grid-template-columns: repeat(auto-fill, minmax(min(100%, 300px), 1fr));
        gap: 4px 20px;
      }
      .axes label span {
        min-width: 92px;
      }
      .tiles {
        grid-template-columns: repeat(auto-fit, minmax(min(100%, 640px), 1fr));
      }
      .card.stack {
        gap: 8px;
      }
    `,
  ];

  @property({ attribute: false }) sample!: Sample;
  @property({ attribute: false }) other?: Sample;
  @state() private trouble?: string;

  async #work(label: string, work: (options: ReadOptions) => Promise<void>): Promise<void> {
    this.trouble = undefined;
    await this.sample.snapshot.work
      .track(label, work)
      .catch((error: unknown) => (this.trouble = messageOf(error)));
  }

  #jumpTo(kind: "nan" | "inf"): void {
    const { snapshot, name, step, info } = this.sample;
    void this.#work(`Searching ${name}`, async (options) => {
      const at = await snapshot.trial.firstNonFinite(name, step, { kind, worker: info.worker, ...options });
      if (at && name === this.sample.name) this.change({ at, as: "values" });
    });
  }

  #save(): void {
    const { sample } = this;
    void this.#work(`Saving ${sample.name}`, async (options) =>
      download(sampleStem(this.scope, sample), "npy", await npyOf(sample, options)),
    );
  }

  #renderAxisMenus(shape: readonly number[]): TemplateResult {
    const [down, across] = axesFor(shape, this.scope.view.axes);
    const all = shape.map((_, axis) => axis);
    const label = (axis: number): string => `axis ${axis}`;
    return html`
      <label
        >Rows
        ${menu("Rows", all, down, (axis) => this.change({ axes: [axis, axis === across ? down : across] }), label)}</label
      >
      <label
        >Columns
        ${menu("Columns", all, across, (axis) => this.change({ axes: [axis === down ? across : down, axis] }), label)}</label
      >
    `;
  }

  #renderSliders(shape: readonly number[], index: number[], fixed: readonly (number | undefined)[]): unknown {
    const sliders = shape.flatMap((size, axis) => {
      const set = (place: number): void => this.adjust({ at: within(shape, index.with(axis, place)) });
      const place = index[axis] ?? 0;
      return size < 2 || fixed.includes(axis)
        ? []
        : html`<label
            ><span>axis ${axis} of ${size}</span
            >${slider(`Axis ${axis}`, size - 1, place, set)}${wholeNumberField(`Index along axis ${axis}`, place, set)}</label
          >`;
    });
    return sliders.length > 0 ? html`<div class="axes">${sliders}</div>` : nothing;
  }

  /** Why the elements cannot be compared, if so. */
  get #mismatch(): string | undefined {
    const { sample, other } = this;
    if (other && !hasValue(other))
      return `${other.label} has no stored value, so only the statistics are compared.`;
    const [ours, theirs] = [sample, other ?? sample].map(({ info }) => formatShape(info.shape ?? []));
    return ours === theirs
      ? undefined
      : `Its shape in ${other?.label} is ${theirs}, so only the statistics are compared.`;
  }

  override render(): unknown {
    const { scope, sample } = this;
    const { view } = scope;
    const { dtype } = sample.info;
    const shape = sample.info.shape ?? [];
    if (shape.includes(0)) return html`<p class="card empty">This tensor has no elements.</p>`;
    const other = this.#mismatch ? undefined : this.other;
    const index = within(shape, view.at);
    const tiling =
      dtype === "string" || other ? undefined : tilingOf(shape, scope.snapshot.tensor(sample.name)?.kind);
    const pictured = view.as === "values" ? undefined : tiling;
    const flags = sample.series.flags[sample.row] ?? 0;
    const matrix = matrixOf(sample, other, windowOn(shape, view.axes, index));
    const hasMap = dtype !== "string" && shape.some((size) => size > 1);
    const note = this.trouble ?? this.#mismatch;
    return html`<div class="stack">
      <div class="card stack">
        <div class="row">
          ${
            tiling
              ? choices(
                  "Show as",
                  ["images", "values"] as const,
                  pictured ? "images" : "values",
                  (as) => this.change({ as }),
                  (as) => capitalised(as === "images" ? tiling.noun : as),
                )
              : nothing
          }
          ${shape.length > 1 && !pictured ? this.#renderAxisMenus(shape) : nothing}
          <span class="grow"></span>
          ${flags & RowFlag.nan ? html`<button @click=${() => this.#jumpTo("nan")}>First NaN</button>` : nothing}
          ${flags & (RowFlag.positiveInf | RowFlag.negativeInf) ? html`<button @click=${() => this.#jumpTo("inf")}>First infinity</button>` : nothing}
          <button @click=${() => this.#save()}>Download .npy</button>
        </div>
        ${this.#renderSliders(shape, index, pictured ? [pictured.y, pictured.x, pictured.colour] : [])}
        ${note ? html`<p class="notice" role="alert">${note}</p>` : nothing}
      </div>
      ${
        pictured
          ? html`<trs-gallery
              .scope=${scope}
              .sample=${sample}
              .tiling=${pictured}
              .index=${index}
            ></trs-gallery>`
          : html`<div class="tiles">
              ${hasMap ? html`<trs-matrix-map .scope=${scope} .matrixOf=${matrix} .index=${index}></trs-matrix-map>` : nothing}
              <trs-value-table .scope=${scope} .matrixOf=${matrix} .index=${index}></trs-value-table>
            </div>`
      }
    </div>`;
  }
}
