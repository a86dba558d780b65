// Beside a step's ops: the one that is chosen, and the origin of the failure with the values that it met.
import { css, html, nothing, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import type { OpFigures, OpOrigin, OpTrace, Operand, TracedOp } from "../../../../wasm/src/op-types.js";
import { formatShape, grouped } from "../../../../wasm/src/text.js";
import { briefPlaceOf, codeStyles, renderCode } from "../../ui/code.js";
import { controls } from "../../ui/controls.js";
import { figure, shown } from "../../ui/format.js";
import { element, Part } from "../../ui/part.js";
import { details, renderWayToGravest } from "./details.js";
import { moduleOf, nonFiniteIn, rangeOf, type Accomplice } from "./op-model.js";

type Fact = [label: string, text: string | false];

function tally(count: number, first: readonly number[] | null = null): string | false {
  return count > 0 && grouped(count) + firstAt(first);
}

function firstAt(index: readonly number[] | null): string {
  return index?.length ? `, the first at [${index.join(", ")}]` : "";
}

function factsOf(figures: OpFigures | Operand, isBatch: boolean): Fact[] {
  const operand = "examples" in figures ? figures : undefined;
  const nonFinite = nonFiniteIn(figures);
  const general: Fact[] = [
    ["finite range", !Number.isNaN(figures.min) && rangeOf(figures)],
    ["not finite", nonFinite ? nonFinite + firstAt(operand?.firstNonFinite ?? null) : "none"],
    ["zeros", tally(figures.zeros, operand?.firstZero)],
  ];
  if (!operand) return general;
  const { examples, exampleCount, leastMagnitude, min, max } = operand;
  const more = exampleCount - examples.length;
  const places = examples.join(", ") + (more > 0 ? ` and ${tally(more)} more` : "");
  return [
    ...general.slice(0, 2),
    [
      "found in",
      exampleCount > 0 &&
        (isBatch ? `example${exampleCount > 1 ? "s" : ""} ${places}` : `${places} along axis 0`),
    ],
    ["rows all −inf", tally(operand.maskedRows, operand.firstMaskedRow)],
    ...general.slice(2),
    ["rows all zero", tally(operand.zeroRows)],
    ["constant rows", tally(operand.constantRows)],
    ["negatives", tally(operand.negatives, operand.firstNegative)],
    ["least |x| > 0", min < max && leastMagnitude > 0 && figure(leastMagnitude, 3)],
  ];
}

function card(title: string, content: unknown, kind = ""): TemplateResult {
  return html`<section class="card ${kind}" role="group" aria-label=${title}>
    <h3>${title}</h3>
    ${content}
  </section>`;
}

function renderOp(op: TracedOp, settings: OpOrigin["arguments"] = {}): TemplateResult {
  const { source, library } = op;
  const given = Object.entries(settings).map(
    ([name, value]) => `${name}=${typeof value === "number" ? shown(value) : value}`,
  );
  return html`<p class="row">
      <code><b>${op.op}</b>${given.length > 0 ? `(${given.join(", ")})` : ""}</code>
      <span class="badge">${op.pass}</span><span class="muted small">${moduleOf(op)}</span>
    </p>
    ${renderCode({ source, library, snippet: source && { start: source.snippetStart, lines: source.snippet } })}`;
}

@element("trs-op-details")
export class OpDetails extends Part {
  static override styles = [
    controls,
    details,
    codeStyles,
    css`
      .origin {
        --mark: var(--alarm);
        --mark-wash: var(--alarm-wash);
      }
      dl {
        grid-template-columns: 88px minmax(0, 1fr);
      }
      dl + p {
        padding-top: 5px;
        border-top: 1px solid var(--grid);
      }
    `,
  ];

  @property({ attribute: false }) step!: number;
  @property({ attribute: false }) trace!: OpTrace;
  @property({ attribute: false }) accomplices: Accomplice[] = [];
  @property({ attribute: false }) chosen?: number;

  /** So that the keyboard can scroll it. */
  override connectedCallback(): void {
    super.connectedCallback();
    this.tabIndex = 0;
  }

  override updated(changed: Map<PropertyKey, unknown>): void {
    if (changed.has("chosen")) this.scrollTop = 0;
  }

  #renderFigures(figures: OpFigures | Operand, label?: string): TemplateResult {
    const name = "tensor" in figures ? figures.tensor : null;
    const recorded = this.scope.snapshot.tensor(name ?? undefined);
    const inspect = (): void => this.choose(name ?? "", { view: "inspector", step: this.step });
    return html`<p class="row small">
        ${label ? html`<b>${label}</b>` : nothing}
        ${recorded ? html`<button class="link" title="Inspect it" @click=${inspect}>${name}</button>` : name}
        <span>${figures.dtype} ${formatShape(figures.shape)}</span>
      </p>
      <dl>
        ${factsOf(figures, this.trace.origin?.pass === "input").map(([label, text]) =>
          text
            ? html`<dt>${label}</dt>
                <dd>${text}</dd>`
            : nothing,
        )}
      </dl>`;
  }

  #renderOperands(title: string, operands: readonly (Operand | null)[]): unknown {
    const known = operands.filter((each) => each !== null);
    const label = (at: number): string | undefined => (known.length > 1 ? `${at + 1}.` : undefined);
    return known.length > 0
      ? card(
          title,
          known.map((each, at) => this.#renderFigures(each, label(at))),
        )
      : nothing;
  }

  #renderAccomplice({ role, op, index }: Accomplice): TemplateResult {
    const line = op.source ?? op.library;
    const show = (): void => this.change({ op: index, filter: undefined });
    return html`<p class="row small">
      ${index === undefined ? op.op : html`<button class="link" @click=${show}>${op.op}</button>`}
      <span class="badge warning">${role}</span>
      <span class="muted">${op.pass}${line ? `, ${briefPlaceOf(line)}` : ""}</span>
    </p>`;
  }

  #renderOrigin({
    op,
    pass,
    output,
    inputs,
    gradient,
    kernel,
    outside,
    arguments: given,
  }: OpOrigin): unknown {
    const { scope, step, trace, accomplices } = this;
    const finding = scope.faults.find((each) => each.step === step && each.worker === trace.worker);
    const inputsOf = ({ length }: Operand[]): string => (length === 1 ? "input" : "inputs");
    const made = op
      ? pass === "backward"
        ? "The gradient that it passed on"
        : "Its output"
      : `What came from outside${outside && outside !== "other" ? `: ${outside.replace("_", " ")}` : ""}`;
    return html`
      ${card(
        "The origin",
        html`${finding ? html`<p>${finding.message}</p>` : nothing}
        ${op ? renderOp(op, given) : renderCode(finding ?? {})}
        ${accomplices.map((each) => this.#renderAccomplice(each))}
        ${trace.notes.map((note) => html`<p class="muted small">${note}</p>`)}
        ${finding && !finding.event ? nothing : renderWayToGravest(this)}`,
        "origin",
      )}
      ${this.#renderOperands(`Its ${inputsOf(inputs)}${pass === "backward" ? " in the forward pass" : ""}`, inputs)}
      ${this.#renderOperands("The gradient that came to it", [gradient])}
      ${this.#renderOperands(made, [output])}
      ${kernel ? this.#renderOperands(`Within it, the ${inputsOf(kernel.inputs)} of ${kernel.op}`, kernel.inputs) : nothing}
    `;
  }

  #renderChosen(op: TracedOp): TemplateResult {
    const { originIndex } = this.trace;
    const back = (): void => this.change({ op: undefined, filter: undefined });
    return card(
      "Chosen",
      html`${renderOp(op)}
      ${op.output ? this.#renderFigures(op.output, op.pass === "backward" ? "Gradient" : "Output") : nothing}
      ${originIndex === null ? nothing : html`<div><button @click=${back}>Back to the origin</button></div>`}`,
    );
  }

  override render(): TemplateResult {
    const { origin, originIndex, ops } = this.trace;
    const chosen = this.chosen === originIndex ? undefined : ops[this.chosen ?? -1];
    return html`<aside class="stack" aria-label="Details">
      ${chosen ? this.#renderChosen(chosen) : nothing}
      ${origin ? this.#renderOrigin(origin) : card("The rerun showed no origin", renderWayToGravest(this))}
    </aside>`;
  }
}
