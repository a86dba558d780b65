// The tensors of one step in execution order, with the first non-finite one marked and its inputs beside it.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, query } from "lit/decorators.js";
import { shareOf } from "../../charts/heat.js";
import { clamp } from "../../data/sorted.js";
import { controls } from "../../ui/controls.js";
import { csvOf, download } from "../../ui/download.js";
import { fileStem } from "../../ui/file-name.js";
import { faultsIn, figure, tickLabel } from "../../ui/format.js";
import { rowAfterKey } from "../../ui/keys.js";
import { cutName } from "../../ui/names.js";
import { element, Part } from "../../ui/part.js";
import { Windowed } from "../../ui/windowed.js";
import { listing, ROW_HEIGHT } from "./listing.js";
import "./tensor-details.js";
import { originOf, type Origin, type StepTrace, type TraceRow } from "./tensor-model.js";

const COLUMNS = ["rms", "min", "max", "mean", "std", "count", "zeros", "nan", "inf"] as const;

@element("trs-tensor-list")
export class TensorList extends Part {
  static override styles = [
    controls,
    listing,
    css`
      .line {
        grid-template-columns: minmax(0, 5fr) minmax(70px, 4fr) 70px 70px;
      }
      .line > :nth-child(n + 3) {
        text-align: right;
      }
      .bare .line {
        grid-template-columns: minmax(0, 4fr) minmax(0, 1.5fr) minmax(0, 6fr);
      }
      .bare .line > * {
        text-align: left;
      }
      .head > :nth-child(2) {
        display: flex;
        justify-content: space-between;
        gap: 8px;
        white-space: nowrap;
      }
      .bar {
        position: relative;
        height: 11px;
      }
      .bar > * {
        position: absolute;
        inset: 0 auto 0 0;
        border-radius: 2px;
        background: var(--series-1);
      }
      .bar .peak {
        opacity: 0.3;
      }
      @container (width < 860px) {
        .listing {
          order: 1;
        }
      }
      @container (width < 600px) {
        .line {
          grid-template-columns: minmax(0, 1fr) 56px 58px;
          gap: 6px;
        }
        .line > :nth-child(4),
        .head > :nth-child(2) > * {
          display: none;
        }
      }
    `,
  ];

  @property({ attribute: false }) trace!: StepTrace;
  /** Another step is being read. */
  @property({ attribute: false }) isStale = false;
  @query('[role="listbox"]') private list!: HTMLElement | null;

  #revealed?: unknown;
  readonly #window = new Windowed(this, ROW_HEIGHT, () => this.list);

  override updated(): void {
    const { scope, trace } = this;
    const name = scope.view.tensor ?? originOf(scope, trace)?.entry.name;
    if (name === this.#revealed) return;
    this.#revealed = name;
    this.#window.reveal(trace.rows.findIndex((row) => typeof row === "object" && row.name === name));
  }

  #inspect(name: string, { step }: StepTrace): void {
    this.choose(name, { view: "inspector", step });
  }

  #onKey(event: KeyboardEvent, trace: StepTrace): void {
    const { entries } = trace;
    const { tensor } = this.scope.view;
    const next =
      entries[
        rowAfterKey(
          event.key,
          entries.findIndex(({ name }) => name === tensor),
          entries.length,
        ) ?? -1
      ];
    if (next) this.adjust({ tensor: next.name });
    else if (event.key === "Enter" && tensor !== undefined) this.#inspect(tensor, trace);
    else return;
    event.preventDefault();
  }

  #save({ step, worker, entries }: StepTrace): void {
    const rows = entries.map((entry) => [entry.name, ...COLUMNS.map((column) => entry[column])]);
    download(
      fileStem(this.scope, "trace", { step, worker }),
      "csv",
      csvOf({ columns: ["tensor", ...COLUMNS], rows }),
    );
  }

  #renderRow(row: TraceRow, trace: StepTrace, origin: Origin | undefined): TemplateResult {
    if (typeof row === "string") return html`<div class="line phase" aria-hidden="true">${row}</div>`;
    const { name, rms, peak, flags } = row;
    const isChosen = name === this.scope.view.tensor;
    const widthOf = (size: number): string =>
      `width: ${100 * clamp(shareOf(Math.log10(size), trace.decades) || 0, 0, 1)}%`;
    const magnitudes = html`<span class="bar"
        ><span class="peak" .style=${widthOf(peak)}></span><span .style=${widthOf(rms)}></span
      ></span>
      <span>${figure(rms, 3)}</span><span>${figure(peak, 3)}</span>`;
    return html`<div
      id=${isChosen ? "chosen" : nothing}
      role="option"
      class="line ${row === origin?.entry ? "origin" : ""}"
      aria-selected=${isChosen}
      title=${name}
      @click=${() => this.choose(name)}
      @dblclick=${() => this.#inspect(name, trace)}
    >
      <span class="name">
        ${cutName(name)}
        ${faultsIn(flags) ? html`<span class="badge error">${row === origin?.entry ? "first " : ""}${faultsIn(flags)}</span>` : nothing}
        ${origin?.inputs.includes(row) ? html`<span class="badge">input</span>` : nothing}
      </span>
      ${trace.isBare ? html`<span class="cut">${row.op}</span><code class="cut muted" title=${row.source ?? nothing}>${row.source}</code>` : magnitudes}
    </div>`;
  }

  override render(): TemplateResult {
    const { scope, trace } = this;
    const origin = originOf(scope, trace);
    const isChosenInSight = this.#window
      .inSight(trace.rows)
      .some((row) => typeof row === "object" && row.name === scope.view.tensor);
    const [low, high] = trace.decades.map((decade) => tickLabel(10 ** decade));
    const scale = html`<span><span>≤ ${low}</span><span>log scale</span><span>≥ ${high}</span></span
      ><span>RMS</span><span>max |x|</span>`;
    return html`
      <div class="card listing ${trace.isBare ? "bare" : ""}" aria-busy=${this.isStale}>
        <div class="line head muted small">
          <span class="name"
            >In execution order<button class="quiet" title="Save as CSV" @click=${() => this.#save(trace)}>
              CSV
            </button></span
          >${trace.isBare ? html`<span>op</span><span>source</span>` : scale}
        </div>
        <div
          role="listbox"
          aria-label="Tensors in execution order"
          tabindex="0"
          aria-activedescendant=${isChosenInSight ? "chosen" : nothing}
          @keydown=${(event: KeyboardEvent) => this.#onKey(event, trace)}
        >
          ${this.#window.render(trace.rows, (row) => this.#renderRow(row, trace, origin))}
        </div>
      </div>
      <trs-tensor-details .scope=${scope} .trace=${trace} .origin=${origin}></trs-tensor-details>
    `;
  }
}
