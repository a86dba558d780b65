// A log's images or text, at one step.
import { css, html, nothing, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import type { Mode } from "../../../../wasm/src/types.js";
import { passes } from "../../data/steps.js";
import type { Scope } from "../../state/scope.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { renderStepSlider, stepAmong } from "../step-slider.js";
import { readPictures, renderPictures, type Pictures } from "./pictures.js";
import { renderText, type Text } from "./text.js";

@element("trs-media")
export class Media extends Part {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        min-width: 0;
      }
      section.stack {
        align-content: start;
        gap: 8px;
      }
      .pictures {
        align-items: start;
        max-height: var(--media-height, 70vh);
      }
      canvas {
        max-width: 100%;
        max-height: var(--media-height, 70vh);
        object-fit: contain;
        object-position: left top;
      }
      canvas.enlarged {
        image-rendering: pixelated;
      }
      .text {
        max-height: var(--media-height, 70vh);
      }
      .text :is(pre, td) {
        margin: 0;
        font-size: 12px;
        text-align: left;
        white-space: pre-wrap;
        overflow-wrap: anywhere;
      }
    `,
  ];

  @property() tensor = "";
  @property() mode: Mode = "GLOBAL";

  readonly #steps = new Reading(this, () => {
    const { snapshot, worker } = this.scope;
    const { tensor, mode } = this;
    const ask = async (): Promise<{ tensor: string; steps: Float64Array }> => ({
      tensor,
      steps: Float64Array.from(await snapshot.trial.storedSteps(tensor, { mode, worker })),
    });
    return { key: [snapshot, tensor, mode, worker], ask };
  });

  readonly #content = new Reading(this, () => {
    const { snapshot, worker, run } = this.scope;
    const { tensor, mode } = this;
    const step = this.#step;
    if (step === undefined) return undefined;
    const ask = (signal: AbortSignal): Promise<Pictures | Text> =>
      snapshot.read<Pictures | Text>(
        `Reading ${tensor}`,
        (trial, options) =>
          snapshot.tensor(tensor)?.kind === "image"
            ? readPictures(trial, tensor, step, { mode, worker, ...options })
            : trial.value(tensor, step, { mode, worker, ...options }),
        signal,
      );
    return { key: [run, tensor, mode, worker, step], ask };
  });

  get #step(): number | undefined {
    const known = this.#steps.value;
    return known?.tensor === this.tensor ? stepAmong(this.scope, known.steps) : undefined;
  }

  override render(): TemplateResult {
    const { scope, tensor, mode } = this;
    const [steps, step, content] = [this.#steps.value?.steps, this.#step, this.#content.value];
    const hasChoice = steps !== undefined && steps.length > 1 && step !== undefined;
    const isBusy = this.#steps.isPending || this.#content.isPending;
    return html`<section class="card stack" role="group" aria-label=${tensor} aria-busy=${isBusy}>
      <header class="row">
        <h3 class="grow">${tensor}</h3>
        ${scope.snapshot.modesOf(tensor).length > 1 ? html`<span class="badge">${mode}</span>` : nothing}
        ${hasChoice || step === undefined ? nothing : html`<span class="muted small">step ${step}</span>`}
      </header>
      ${hasChoice ? html`<div class="row">${renderStepSlider(scope, steps, step, (step) => this.adjust({ step }))}</div>` : nothing}
      ${this.#steps.renderError()}${this.#content.renderError()}
      ${content && ("bitmaps" in content ? renderPictures(content, `${tensor} at step ${step}`) : renderText(content))}
    </section>`;
  }
}

/** One for each mode that has the tag, and is not filtered out. */
export function renderMedia(scope: Scope, tensor: string): TemplateResult[] {
  return scope.snapshot
    .modesOf(tensor)
    .filter((mode) => passes(mode, scope.mode))
    .map((mode) => html`<trs-media .scope=${scope} .tensor=${tensor} .mode=${mode}></trs-media>`);
}
