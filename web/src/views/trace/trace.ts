// One step in execution order: its ops, if it failed and was run again, and its recorded tensors.
import { css, html, nothing } from "lit";
import type { OpTrace } from "../../../../wasm/src/op-types.js";
import type { TracedStep } from "../../../../wasm/src/types.js";
import { inOwnMode } from "../../data/own-mode.js";
import { nearest } from "../../data/sorted.js";
import { Memo } from "../../state/memo.js";
import type { Scope } from "../../state/scope.js";
import { LISTS } from "../../state/view-state.js";
import { controls } from "../../ui/controls.js";
import { capitalised } from "../../ui/format.js";
import { element, Part } from "../../ui/part.js";
import { failure, Reading } from "../../ui/reading.js";
import { choices } from "../../ui/widgets.js";
import { renderStepSlider, stepAmong, type Stepping } from "../step-slider.js";
import "./op-list.js";
import "./tensor-list.js";
import { stepTraceOf, type StepTrace } from "./tensor-model.js";

const SETBACKS: Partial<Record<OpTrace["outcome"], string>> = {
  not_reproduced: "This step was run again, and did not give the same failure",
  not_run: "This step could not be run again",
};

interface Step {
  tensors: StepTrace;
  /** All that the run has. */
  traced: TracedStep[];
  rerun?: OpTrace | null;
  /** Why the rerun could not be read. The tensors can be shown without it. */
  error?: unknown;
}

async function readStep(scope: Scope, step: number, signal: AbortSignal): Promise<Step> {
  const { snapshot } = scope;
  const own = inOwnMode(snapshot.steps, step);
  const trace = await snapshot.ask(
    ["Reading the step", step, scope.worker],
    (trial, options) => trial.trace(own.step, { mode: own.mode, worker: scope.worker, ...options }),
    signal,
  );
  const { worker } = trace;
  const ops = await snapshot
    .ask(
      ["Reading the step's ops", step, worker],
      (trial, options) => trial.ops(step, { worker, ...options }),
      signal,
    )
    .then(
      (rerun) => ({ rerun }),
      (error: unknown) => ({ error }),
    );
  return { tensors: stepTraceOf(scope, step, trace), traced: await snapshot.trial.tracedSteps(), ...ops };
}

function renderSetback({ outcome, reason, notes }: OpTrace): unknown {
  const setback = SETBACKS[outcome];
  return setback
    ? html`<p class="notice" role="note">${setback}${reason ? `: ${reason}` : ""}. ${notes.join(" ")}</p>`
    : nothing;
}

@element("trs-trace")
export class TraceView extends Part implements Stepping {
  static override styles = [
    controls,
    css`
      :host {
        display: flex;
        flex-direction: column;
        gap: 12px;
        height: 100%;
      }
      trs-op-list,
      trs-tensor-list {
        flex: 1 0 0;
        min-height: 320px;
      }
      @container (width < 860px) {
        :host {
          height: auto;
        }
        trs-op-list,
        trs-tensor-list {
          flex: none;
        }
      }
    `,
  ];

  readonly #steps = new Memo<Float64Array>();
  readonly #reading = new Reading(this, () => {
    const { scope } = this;
    const step = stepAmong(scope, this.steps);
    return step === undefined
      ? undefined
      : { key: [scope.snapshot, step, scope.worker], ask: (signal) => readStep(scope, step, signal) };
  });

  get steps(): Float64Array {
    const { snapshot, mode } = this.scope;
    return this.#steps.get([snapshot, mode], () => snapshot.steps.of(mode));
  }

  #showNearestOps(step: number, traced: TracedStep[]): void {
    const { scope } = this;
    const wanted = nearest(
      Float64Array.from(traced, ({ globalStep }) => globalStep),
      step,
    );
    const { mode = null, worker = null } =
      scope.faults.find((each) => each.step === wanted) ??
      traced.find((each) => each.globalStep === wanted) ??
      {};
    this.change({ ...scope.placeOf({ tensor: null, step: wanted ?? null, mode, worker }), list: "ops" });
  }

  override render(): unknown {
    const { scope, steps } = this;
    const step = stepAmong(scope, steps);
    if (step === undefined) return nothing;
    const { tensors, traced = [], rerun, error } = this.#reading.value ?? {};
    const { isPending } = this.#reading;
    const hasOps = rerun && (rerun.origin !== null || rerun.ops.length > 0);
    // The ops of a rerun that went well say less about the failure than the step's own tensors do.
    const list = hasOps ? (scope.view.list ?? (rerun.origin ? "ops" : "tensors")) : "tensors";
    const show = (wanted: typeof list): void =>
      wanted === "ops" && !hasOps ? this.#showNearestOps(step, traced) : this.change({ list: wanted });
    return html`
      <div class="card row" aria-busy=${scope.isChecking || isPending}>
        <h2 class="spoken">Step trace</h2>
        ${renderStepSlider(scope, steps, step, (step) => this.adjust({ step }))}
        ${scope.snapshot.info.workers.length > 1 ? html`<span class="badge">${tensors?.worker}</span>` : nothing}
        ${traced.length > 0 ? choices("List", LISTS, list, show, capitalised) : nothing}
      </div>
      ${this.#reading.renderError()} ${error ? failure(error, () => this.#reading.retry()) : nothing}
      ${rerun ? renderSetback(rerun) : nothing}
      ${list === "ops" ? html`<trs-op-list .scope=${scope} .step=${tensors?.step} .trace=${rerun} .isStale=${isPending}></trs-op-list>` : nothing}
      ${list === "tensors" && tensors ? html`<trs-tensor-list .scope=${scope} .trace=${tensors} .isStale=${isPending}></trs-tensor-list>` : nothing}
    `;
  }
}
