// What is amiss with the trial itself, above every view.
import { html, nothing } from "lit";
import { messageOf } from "../../../wasm/src/errors.js";
import { counted } from "../../../wasm/src/text.js";
import type { Problem } from "../../../wasm/src/types.js";
import type { Scope } from "../state/scope.js";
import type { Changer } from "./toolbar.js";

const MOST_PROBLEMS_SHOWN = 50;
const MOST_NAMES_SHOWN = 50;
/** With more, reading without a digest is slow enough to mention. */
const MOST_STEPS_WITHOUT_DIGEST = 200;

function renderMisfit(scope: Scope, change: Changer): unknown {
  const { view, mode, snapshot, misfit } = scope;
  const isAtStep = scope.viewName === "inspector" || scope.viewName === "trace";
  const isHidden =
    isAtStep && mode && view.step !== undefined && (snapshot.steps.inMode(view.step)?.mode ?? mode) !== mode;
  const text = isHidden
    ? `Only ${mode} steps are shown, so this is the nearest to ${snapshot.steps.label(view.step ?? 0)}.`
    : misfit && `${misfit} It is shown without that filter.`;
  if (text === undefined) return nothing;
  const clear = (): void =>
    change({ mode: isHidden ? undefined : mode, worker: scope.worker, zoom: undefined });
  return html`<p class="notice row">
    <span class="grow">${text}</span><button @click=${clear}>Clear the filter</button>
  </p>`;
}

function renderReplacement({ run }: Scope): unknown {
  if (!run.replacedAt) return nothing;
  return html`<p class="notice row" role="status">
    <span class="grow"
      >Another run has replaced the one that was shown here until ${run.replacedAt.toLocaleTimeString()}. The
      page now shows the new run.</span
    >
    <button @click=${() => run.dismissReplacement()}>Dismiss</button>
  </p>`;
}

function renderNotShown({ snapshot, viewName }: Scope): unknown {
  const { notShown } = snapshot.info;
  if (notShown.length === 0 || viewName !== "overview") return nothing;
  const listed = (names: string[]): string =>
    names.slice(0, MOST_NAMES_SHOWN).join(", ") + (names.length > MOST_NAMES_SHOWN ? ", …" : "");
  return html`<details class="problems muted small">
    <summary>
      In this log, but not shown here:
      ${notShown.map(({ kind, names }) => `${kind} (${names.length})`).join(", ")}
    </summary>
    <ul>
      ${notShown.map(({ kind, names }) => html`<li>${kind}: ${listed(names)}</li>`)}
    </ul>
  </details>`;
}

function renderOmissions({ snapshot, viewName }: Scope): unknown {
  const { omissions } = snapshot.info;
  if (!omissions || viewName !== "overview") return nothing;
  return html`<details class="notice problems">
    <summary>Part of this run was not recorded.</summary>
    <ul>
      ${omissions.slice(0, MOST_PROBLEMS_SHOWN).map((text) => html`<li>${text}</li>`)}
    </ul>
  </details>`;
}

/** A step's files are named by its global number, which the page shows nowhere else. */
function renderProblem({ snapshot: { steps } }: Scope, { file, message }: Problem): unknown {
  const step = Number(/^(?:events|index)\/\d+\/(\d{12})_/.exec(file)?.[1]);
  return html`<li>${steps.inMode(step) ? html`<b>${steps.label(step)}:</b> ` : nothing}${message}</li>`;
}

export function renderNotices(scope: Scope, change: Changer): unknown {
  const { run, snapshot, library } = scope;
  const { problems } = run;
  const isSlow =
    snapshot.traits.takesDigest &&
    snapshot.info.digest === "none" &&
    snapshot.steps.all.length > MOST_STEPS_WITHOUT_DIGEST;
  return html`
    ${renderReplacement(scope)} ${renderMisfit(scope, change)}
    ${library.errors.map((error) => html`<p class="notice alarm" role="alert">${messageOf(error)}</p>`)}
    ${run.trouble ? html`<p class="notice" role="status">The run cannot be followed just now, and is shown as it last was. ${messageOf(run.trouble)}</p>` : nothing}
    ${
      problems.length > 0
        ? html`<details class="notice problems">
            <summary>
              ${counted(problems.length, "problem")} in this trial's files. The rest is shown.
            </summary>
            <ul>
              ${problems.slice(0, MOST_PROBLEMS_SHOWN).map((problem) => renderProblem(scope, problem))}
            </ul>
            ${run.isFollowed ? html`<button @click=${() => run.refresh()}>Read it again</button>` : nothing}
          </details>`
        : nothing
    }
    ${isSlow ? html`<p class="notice">This trial has no digest, so each chart reads every step. <code>trialscope index</code> makes it open at once.</p>` : nothing}
    ${renderOmissions(scope)} ${renderNotShown(scope)}
  `;
}
