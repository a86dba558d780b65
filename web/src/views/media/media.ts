// A log's images or text, at one step.
import { css, html, nothing, type TemplateResult } from "lit";
import { property, state } from "lit/decorators.js";
import type { ListedTensor, Mode } from "../../../../wasm/src/types.js";
import type { Snapshot } from "../../data/snapshot.js";
import { passes } from "../../data/steps.js";
import type { Scope } from "../../state/scope.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { slider } from "../../ui/widgets.js";
import { renderStepSlider, stepAmong } from "../step-slider.js";
import { readPictures, renderPictures, type Pictures } from "./pictures.js";
import { renderText, type Text } from "./text.js";

/** Another run, worker or attempt than the one on screen. */
export interface Origin {
  name: string;
  snapshot: Snapshot;
  worker?: string;
}

export const isMedia = (tensor: ListedTensor | undefined): boolean =>
  tensor?.kind === "image" || tensor?.kind === "text";

interface Points {
  tensor: string;
  steps: Float64Array;
  /** Of the points at each step. */
  counts: Map<number, number>;
}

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
  @property({ attribute: false }) origin?: Origin;

  /** Among several points at one step. It holds for the step at which it was chosen. */
  @state() private chosen?: { tensor: string; step: number; repeat: number };

  readonly #steps = new Reading(this, () => {
    const { snapshot, worker } = this.origin ?? this.scope;
    const { tensor, mode } = this;
    const ask = async (signal: AbortSignal): Promise<Points> => {
      const all = await snapshot.seriesByMode(tensor, worker, signal);
      const counts = new Map<number, number>();
      for (const step of all.find((series) => series.mode === mode)?.globalStep ?? [])
        counts.set(step, (counts.get(step) ?? 0) + 1);
      return { tensor, steps: Float64Array.from(counts.keys()).sort(), counts };
    };
    return { key: [snapshot, tensor, mode, worker], ask };
  });

  readonly #content = new Reading(this, () => {
    const { snapshot, worker } = this.origin ?? this.scope;
    const { tensor, mode } = this;
    const step = this.#step;
    if (step === undefined) return undefined;
    const repeat = this.#repeatAt(step);
    const ask = (signal: AbortSignal): Promise<Pictures | Text> =>
      snapshot.read<Pictures | Text>(
        `Reading ${tensor}`,
        (trial, options) =>
          snapshot.tensor(tensor)?.kind === "image"
            ? readPictures(trial, tensor, step, { mode, worker, repeat, ...options })
            : trial.value(tensor, step, { mode, worker, repeat, ...options }),
        signal,
      );
    return { key: [snapshot.trial, snapshot.revision.replacements, tensor, mode, worker, step, repeat], ask };
  });

  get #step(): number | undefined {
    const known = this.#steps.value;
    return known?.tensor === this.tensor ? stepAmong(this.scope, known.steps) : undefined;
  }

  #countAt(step: number): number {
    return this.#steps.value?.counts.get(step) ?? 1;
  }

  #repeatAt(step: number): number {
    const { chosen, tensor } = this;
    const wanted = chosen?.tensor === tensor && chosen.step === step ? chosen.repeat : Infinity;
    return Math.min(wanted, this.#countAt(step) - 1);
  }

  #renderRepeats(step: number): unknown {
    const [count, repeat] = [this.#countAt(step), this.#repeatAt(step)];
    if (count === 1) return nothing;
    const label = `${repeat + 1} of ${count} at this step`;
    const choose = (repeat: number): void => void (this.chosen = { tensor: this.tensor, step, repeat });
    return html`<div class="row">
      <span>${label}</span>
      <label class="grow slider">${slider("Point at this step", count - 1, repeat, choose, label)}</label>
    </div>`;
  }

  override render(): TemplateResult {
    const { scope, tensor, mode, origin } = this;
    const heading = origin?.name ?? tensor;
    const [steps, step, content] = [this.#steps.value?.steps, this.#step, this.#content.value];
    const hasChoice = steps !== undefined && steps.length > 1 && step !== undefined;
    const isBusy = this.#steps.isPending || this.#content.isPending;
    return html`<section class="card stack" role="group" aria-label=${heading} aria-busy=${isBusy}>
      <header class="row">
        <h3 class="grow">${heading}</h3>
        ${(origin ?? scope).snapshot.modesOf(tensor).length > 1 ? html`<span class="badge">${mode}</span>` : nothing}
        ${hasChoice || step === undefined ? nothing : html`<span class="muted small">step ${step}</span>`}
      </header>
      ${hasChoice ? html`<div class="row">${renderStepSlider(origin ?? scope, steps, step, (step) => this.adjust({ step }))}</div>` : nothing}
      ${step === undefined ? nothing : this.#renderRepeats(step)}
      ${this.#steps.renderError()}${this.#content.renderError()}
      ${content && ("bitmaps" in content ? renderPictures(content, `${tensor} at step ${step}`) : renderText(content))}
    </section>`;
  }
}

/** One for each mode that has the tag, and is not filtered out. */
export function renderMedia(scope: Scope, tensor: string, origin?: Origin): TemplateResult[] {
  return (origin ?? scope).snapshot
    .modesOf(tensor)
    .filter((mode) => passes(mode, scope.mode))
    .map(
      (mode) =>
        html`<trs-media .scope=${scope} .tensor=${tensor} .mode=${mode} .origin=${origin}></trs-media>`,
    );
}
