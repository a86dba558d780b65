// The ops of a step that was run again, with the origin of its failure and the ops that had a part marked.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, query } from "lit/decorators.js";
import type { OpTrace } from "../../../../wasm/src/op-types.js";
import { counted, formatShape, grouped } from "../../../../wasm/src/text.js";
import { Memo } from "../../state/memo.js";
import { briefPlaceOf } from "../../ui/code.js";
import { controls } from "../../ui/controls.js";
import { csvOf, download } from "../../ui/download.js";
import { fileStem } from "../../ui/file-name.js";
import { capitalised } from "../../ui/format.js";
import { rowAfterKey } from "../../ui/keys.js";
import { cutName } from "../../ui/names.js";
import { element, Part } from "../../ui/part.js";
import { searchField } from "../../ui/widgets.js";
import { Windowed } from "../../ui/windowed.js";
import { listing, ROW_HEIGHT } from "./listing.js";
import "./op-details.js";
import {
  accomplicesOf,
  listingOf,
  moduleOf,
  nonFiniteIn,
  rangeOf,
  type Accomplice,
  type OpListing,
  type OpRow,
} from "./op-model.js";

const FIGURES = ["min", "max", "zeros", "nan", "positiveInf", "negativeInf"] as const;

@element("trs-op-list")
export class OpList extends Part {
  static override styles = [
    controls,
    listing,
    css`
      :host {
        --details-width: clamp(330px, 33%, 620px);
      }
      .listing {
        container-type: inline-size;
      }
      .tools {
        padding: 7px 8px 0 12px;
      }
      .tools input {
        width: 150px;
        height: 26px;
      }
      .line {
        position: relative;
        grid-template-columns: minmax(0, 6fr) minmax(0, 3.5fr) minmax(0, 5fr) minmax(0, 4.5fr) minmax(0, 4fr);
      }
      .head {
        height: 26px;
      }
      .range,
      .faults {
        text-align: right;
      }
      .group {
        display: flex;
        font-size: 12px;
      }
      .group.module {
        border-top: 1px solid var(--line);
      }
      .phase + .group {
        border-top: 0;
      }
      .group > :first-child {
        flex: none;
        min-width: calc((100% - 40px) * 6 / 23);
        max-width: 60%;
        font-weight: 600;
      }
      .group > .outside {
        font-style: italic;
      }
      [role="option"] > :not(.name) {
        font-size: 12px;
      }
      [role="option"] .name {
        padding-left: 12px;
      }
      [role="option"].accomplice {
        box-shadow: inset 3px 0 var(--caution);
      }
      [role="option"][aria-selected="true"] {
        outline: 1px solid var(--accent);
        outline-offset: -1px;
      }
      [role="option"].origin[aria-selected="true"] {
        outline-color: var(--alarm);
      }
      .origin .badge.error {
        background: var(--alarm);
        color: var(--surface);
      }
      .origin .faults {
        color: var(--alarm);
      }
      @container (width < 660px) {
        .line {
          grid-template-columns: minmax(0, 6fr) minmax(0, 5fr) minmax(0, 4.5fr) minmax(0, 4fr);
          gap: 6px;
        }
        .line > .place {
          display: none;
        }
      }
      @container (width < 500px) {
        .line {
          grid-template-columns: minmax(0, 6fr) minmax(0, 4.5fr) minmax(0, 4fr);
        }
        .output {
          display: none;
        }
      }
    `,
  ];

  @property({ attribute: false }) step!: number;
  @property({ attribute: false }) trace!: OpTrace;
  /** Another step is being read. */
  @property({ attribute: false }) isStale = false;
  @query('[role="listbox"]') private list!: HTMLElement | null;

  readonly #revealed = new Memo<void>();
  readonly #listings = new Memo<OpListing>();
  readonly #accomplicesMemo = new Memo<Accomplice[]>();
  readonly #window = new Windowed(this, ROW_HEIGHT, () => this.list);

  get #listing(): OpListing {
    const { filter } = this.scope.view;
    return this.#listings.get([this.trace, filter], () => listingOf(this.trace, filter));
  }

  get #accomplices(): Accomplice[] {
    return this.#accomplicesMemo.get([this.trace], () => accomplicesOf(this.trace));
  }

  get #chosen(): number | undefined {
    const { op } = this.scope.view;
    return op !== undefined && op < this.trace.ops.length ? op : (this.trace.originIndex ?? undefined);
  }

  override updated(): void {
    // What came from outside has no op of its own, so the list opens where it was first used.
    const index = this.#chosen ?? this.#accomplices[0]?.index;
    this.#revealed.get([this.step, this.trace.worker, this.scope.view.filter, index], () =>
      this.#window.reveal(this.#listing.rows.findIndex((row) => row.kind === "op" && row.index === index)),
    );
  }

  #onKey(event: KeyboardEvent): void {
    const { indices } = this.#listing;
    const from = indices.indexOf(this.#chosen ?? this.#accomplices[0]?.index ?? -1);
    const op = indices[rowAfterKey(event.key, from, indices.length) ?? -1];
    if (op === undefined) return;
    event.preventDefault();
    this.adjust({ op });
  }

  #save(): void {
    const rows = this.trace.ops.map(({ op, pass, module, source, output }) => [
      ...[op, pass, module, source?.file, source?.line, source?.text].map((cell) => cell ?? undefined),
      output?.dtype,
      output?.shape.join("x"),
      ...FIGURES.map((name) => output?.[name]),
    ]);
    const columns = ["op", "pass", "module", "file", "line", "text", "dtype", "shape", ...FIGURES];
    const stem = fileStem(this.scope, "ops", { step: this.step, worker: this.trace.worker });
    download(stem, "csv", csvOf({ columns, rows }));
  }

  #renderRow(row: OpRow): TemplateResult {
    const { op, pass, module, source, library, output } = row.op;
    if (row.kind === "pass")
      return html`<div class="line phase" aria-hidden="true">${capitalised(pass)}</div>`;
    if (row.kind === "line")
      return html`<div class="line group ${row.beginsModule ? "module" : ""}" aria-hidden="true">
        <span class="name ${module ? "" : "outside"}" title=${moduleOf(row.op)}
          >${row.beginsModule ? cutName(moduleOf(row.op)) : nothing}</span
        >
        <code class="cut ${row.isInLibrary ? "muted" : ""}" title=${row.text}>${row.text}</code>
      </div>`;
    const isChosen = row.index === this.#chosen;
    const isOrigin = row.index === this.trace.originIndex;
    const roles = this.#accomplices.filter(({ index }) => index === row.index && !isOrigin);
    const line = source ?? library;
    const cell = (kind: string, text: string | null): TemplateResult =>
      html`<span class="cut ${kind}" title=${text ?? nothing}><bdi>${text}</bdi></span>`;
    return html`<div
      id=${isChosen ? "chosen" : nothing}
      role="option"
      class="line ${isOrigin ? "origin" : roles.length > 0 ? "accomplice" : ""}"
      aria-selected=${isChosen}
      aria-posinset=${row.position}
      aria-setsize=${this.#listing.indices.length}
      aria-description="${pass}, ${moduleOf(row.op)}"
      @click=${() => this.change({ op: row.index })}
    >
      <span class="name">
        ${cell("", op)} ${isOrigin ? html`<span class="badge error">origin</span>` : nothing}
        ${roles.map(({ role }) => html`<span class="badge warning">${role}</span>`)}
      </span>
      ${cell("place start muted", line && briefPlaceOf(line))}
      ${cell("output muted", output && `${output.dtype} ${formatShape(output.shape)}`)}
      ${cell("range", output && rangeOf(output))} ${cell("faults muted", output && nonFiniteIn(output))}
    </div>`;
  }

  #renderCount(): string {
    const { ops, opsBefore, opsAfter } = this.trace;
    const { length } = this.#listing.indices;
    const count = `${length < ops.length ? `${grouped(length)} of ` : ""}${counted(ops.length, "op")}`;
    const omitted = Object.entries({ earlier: opsBefore, later: opsAfter }).flatMap(([side, number]) =>
      number > 0 ? counted(number, `${side} op`) : [],
    );
    return `${count} in execution order${omitted.length > 0 ? `. Left out: ${omitted.join(" and ")}` : ""}`;
  }

  override render(): TemplateResult {
    const { scope, step, trace } = this;
    const { rows } = this.#listing;
    const chosen = this.#chosen;
    const isChosenInSight = this.#window
      .inSight(rows)
      .some((row) => row.kind === "op" && row.index === chosen);
    return html`
      <div class="card listing" aria-busy=${this.isStale}>
        <div class="tools row small">
          <span class="grow muted" role="status">${this.#renderCount()}</span>
          ${searchField("Filter ops", scope.view.filter, (filter) => this.adjust({ filter }))}
          <button class="quiet" title="Save as CSV" @click=${() => this.#save()}>CSV</button>
        </div>
        <div class="line head muted small" aria-hidden="true">
          <span>module and op</span><span class="place">line</span><span class="output">output</span>
          <span class="range">finite range</span><span class="faults">not finite</span>
        </div>
        <div
          role="listbox"
          aria-label="Ops in execution order"
          tabindex="0"
          aria-activedescendant=${isChosenInSight ? "chosen" : nothing}
          @keydown=${(event: KeyboardEvent) => this.#onKey(event)}
        >
          ${this.#window.render(rows, (row) => this.#renderRow(row))}
        </div>
      </div>
      <trs-op-details
        .scope=${scope}
        .step=${step}
        .trace=${trace}
        .accomplices=${this.#accomplices}
        .chosen=${chosen}
      ></trs-op-details>
    `;
  }
}
