// The verdict of the checks, in plain words. Each finding leads to its tensor and step.
import { css, html, nothing, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import type { Finding, Report, RuleResult } from "../../../../wasm/src/check-types.js";
import { counted } from "../../../../wasm/src/text.js";
import type { ViewState } from "../../state/view-state.js";
import { codeStyles, renderCode } from "../../ui/code.js";
import { controls } from "../../ui/controls.js";
import "../../ui/copyable.js";
import { element, Part } from "../../ui/part.js";
import { failure } from "../../ui/reading.js";
import { icon } from "../../ui/widgets.js";

const FINDINGS_IN_SIGHT = 2;
/** In a narrower window the charts come below the checks, and a long list would push them out of sight. */
const LEAST_WIDTH_FOR_LIST = 860;

/** Where a rule's finding is best understood, if not in the inspector. */
const FURTHER: Record<string, { label: string; view: ViewState } | undefined> = {
  FirstNonFinite: { label: "Trace this step", view: { view: "trace" } },
  VanishingGradient: { label: "Trace this step", view: { view: "trace" } },
  WorkerDivergence: { label: "Compare the workers", view: { view: "compare", overlay: "workers" } },
};

function verdictOf(
  { results }: Report,
  hasEnded: boolean,
): { level: "error" | "warning" | "good"; text: string } {
  const fired = results.filter(({ outcome }) => outcome === "fired");
  if (fired.some(({ level }) => level === "error")) return { level: "error", text: "Something went wrong" };
  if (fired.length > 0) return { level: "warning", text: "Worth a look" };
  if (results.some(({ damaged }) => damaged)) return { level: "warning", text: "Too damaged to judge" };
  if (!results.some(({ outcome }) => outcome === "passed"))
    return { level: "warning", text: "Too little to judge" };
  // A young job has yet to show its trend, which is no cause for alarm.
  if (hasEnded && results.some(({ essential }) => essential))
    return { level: "warning", text: "The loss’s trend is not fully judged" };
  return { level: "good", text: hasEnded ? "No problems found" : "No problems so far" };
}

function tallyOf(fired: readonly RuleResult[], passed: readonly RuleResult[]): string {
  const levels = (["error", "warning"] as const).flatMap((wanted) => {
    const { length } = fired.filter(({ level }) => level === wanted);
    return length > 0 ? counted(length, wanted) : [];
  });
  return `${levels.join(" and ") || "No error or warning"}, from ${counted(fired.length + passed.length, "check")}`;
}

/** "LossNotDecreasing" is "Loss not decreasing". */
function inWords(rule: string): string {
  return rule
    .replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
    .replace("non finite", "non-finite value")
    .replace(/\brelu\b/, "ReLU");
}

@element("trs-findings")
export class Findings extends Part {
  static override styles = [
    controls,
    codeStyles,
    css`
      :host {
        display: block;
        min-width: 0;
      }
      section.stack {
        gap: 10px;
      }
      header {
        display: grid;
        grid-template-columns: auto 1fr;
        align-items: center;
        gap: 0 9px;
      }
      header svg.icon {
        grid-row: span 2;
        width: 28px;
        height: 28px;
        stroke-width: 1.3;
      }
      header.error svg {
        color: var(--alarm);
      }
      header.warning svg {
        color: var(--caution);
      }
      header.good svg {
        color: var(--good);
      }
      article {
        display: grid;
        grid-template-columns: minmax(0, 1fr);
        gap: 6px;
        padding-top: 10px;
        border-top: 1px solid var(--line);
        overflow-wrap: anywhere;
      }
      details.symptoms > article {
        margin-left: 14px;
      }
      button.finding {
        display: block;
        width: 100%;
        height: auto;
        padding: 6px 9px;
        border-width: 0 0 0 3px;
        border-color: var(--mark);
        border-radius: 0 6px 6px 0;
        background: var(--mark-wash);
        text-align: left;
        white-space: normal;
      }
      article.error {
        --mark: var(--alarm);
        --mark-wash: var(--alarm-wash);
      }
      article.warning {
        --mark: var(--caution);
        --mark-wash: var(--caution-wash);
      }
      .lead > button.finding:first-of-type {
        font-size: 15px;
        font-weight: 600;
      }
      .lead > ul > :first-child,
      .lead > p {
        color: var(--text);
        font-size: 13px;
      }
      button.finding:hover {
        text-decoration: underline;
      }
      button.finding:disabled {
        opacity: 1;
        text-decoration: none;
      }
      ul {
        display: grid;
        gap: 3px;
        padding-left: 16px;
        color: var(--muted);
        font-size: 12px;
      }
      trs-copyable.grow {
        flex-basis: 280px;
      }
      details > * + * {
        margin-top: 6px;
      }
      summary {
        color: var(--muted);
        font-size: 12px;
      }
    `,
  ];

  /** There are no other views to lead to. */
  @property({ type: Boolean }) isAlone = false;

  override willUpdate(): void {
    this.scope.diagnose();
  }

  #renderFinding(finding: Finding): TemplateResult {
    const hasPlace = finding.tensor !== null || finding.step !== null;
    const isOfOp = Boolean(finding.op) && !this.scope.snapshot.traits.tracesOps;
    const view = finding.tensor === null || isOfOp ? "trace" : "inspector";
    const show = (): void => this.change({ ...this.scope.placeOf(finding), view });
    return html`<button class="finding" ?disabled=${!hasPlace} @click=${show}>${finding.message}</button>
      ${renderCode(finding)}`;
  }

  #renderFired(
    { rule, level, findings, omitted = 0, advice, notes = [] }: RuleResult,
    at: number,
  ): TemplateResult {
    const [first] = findings;
    const offered = this.isAlone ? [] : this.scope.views;
    const further = offered.some((view) => view === FURTHER[rule]?.view.view) ? FURTHER[rule] : undefined;
    // The details and the advice are about the first event, so no other may come between.
    const inSight = findings.slice(0, at === 0 ? FINDINGS_IN_SIGHT : 1).filter(({ event }) => !event);
    const rest = findings.slice(inSight.length);
    const more = rest.every(({ event }) => event) ? "separate event" : "more finding";
    const details = [...(first?.details ?? []), ...notes];
    const hasLine = Boolean(first?.source ?? first?.library);
    const leads = at === 0 && hasLine;
    const showsDetails = at === 0 || (hasLine && rule !== "FirstNonFinite");
    return html`<article class="${level} ${leads ? "lead" : ""}" aria-label=${rule}>
      <div class="row">
        <h3 class="grow" title=${rule}>${inWords(rule)}</h3>
        <span class="badge ${level}">${level}</span>
      </div>
      ${inSight.map((finding) => this.#renderFinding(finding))} ${showsDetails ? list(details) : nothing}
      ${renderAdvice(advice)} ${renderReplay(first?.replay)}
      ${
        !showsDetails && details.length > 0
          ? html`<details>
              <summary>Details</summary>
              ${list(details)}
            </details>`
          : nothing
      }
      ${
        rest.length > 0
          ? html`<details>
              <summary>
                ${counted(rest.length + omitted, more)}${omitted > 0 ? `, of which ${rest.length} are here` : ""}
              </summary>
              ${rest.map((finding) => [this.#renderFinding(finding), renderAdvice(finding.advice), renderReplay(finding.replay)])}
            </details>`
          : nothing
      }
      ${first && further ? html`<p><button @click=${() => this.change({ ...this.scope.placeOf(first), ...further.view })}>${further.label}</button></p>` : nothing}
    </article>`;
  }

  #renderSymptoms(fired: readonly RuleResult[], cause: RuleResult): unknown {
    const start = fired.indexOf(cause) + 1;
    const end = fired.findIndex(({ symptomOf }, at) => at >= start && !symptomOf);
    const symptoms = fired.slice(start, end < 0 ? undefined : end);
    if (symptoms.length === 0) return nothing;
    return html`<details class="symptoms">
      <summary>What may follow from it: ${symptoms.map(({ rule }) => inWords(rule)).join(", ")}</summary>
      ${symptoms.map((result, at) => this.#renderFired(result, start + at))}
    </details>`;
  }

  #renderReport(report: Report): TemplateResult {
    const { level, text } = verdictOf(report, !this.scope.snapshot.isLive);
    const [fired = [], passed = [], unused = []] = ["fired", "passed", "not_evaluated"].map((wanted) =>
      report.results.filter(({ outcome }) => outcome === wanted),
    );
    const quiet = (results: RuleResult[], what: string): unknown =>
      results.length === 0
        ? nothing
        : html`<details
            ?open=${what === "passed" && fired.length === 0 && innerWidth >= LEAST_WIDTH_FOR_LIST}
          >
            <summary>${counted(results.length, "check")} ${what}</summary>
            ${list(results.map(({ rule, reason, notes = [] }) => [inWords(rule), [reason, ...notes].filter(Boolean).join(" ")].filter(Boolean).join(": ")))}
          </details>`;
    return html`
      <header class=${level} role="status">
        ${icon(level)}
        <h2 class="title">${text}</h2>
        <p class="muted small">${tallyOf(fired, passed)}</p>
      </header>
      ${fired.map((result, at) => (result.symptomOf ? nothing : [this.#renderFired(result, at), this.#renderSymptoms(fired, result)]))}
      ${list([...new Set(unused.flatMap(({ essential, reason }) => (essential && reason ? [reason] : [])))])}
      <article>${quiet(passed, "passed")}${quiet(unused, "could not be made")}</article>
    `;
  }

  override render(): TemplateResult {
    const {
      run,
      diagnosis: { report, error },
    } = this.scope;
    const waiting = error
      ? html`<h2 class="title">The run is unchecked</h2>
          ${failure(error, () => run.check())}`
      : html`<h2 class="title muted" role="status">Checking the run…</h2>`;
    return html`<section class="card stack" aria-label="Findings" aria-busy=${this.scope.isChecking}>
      ${report ? this.#renderReport(report) : waiting}
    </section>`;
  }
}

function renderAdvice(advice: string | undefined): unknown {
  return advice ? html`<p class="small"><b>Try:</b> ${advice}</p>` : nothing;
}

function renderReplay(replay: Finding["replay"]): unknown {
  if (!replay) return nothing;
  return html`<div class="row" role="group" aria-label="Replay it">
      <b>Replay it:</b><trs-copyable class="grow" .text=${replay.call}></trs-copyable>
    </div>
    ${replay.missing.length > 0 ? html`<p class="muted small">It lacks ${replay.missing.join(" and ")}.</p>` : nothing}`;
}

function list(sentences: readonly string[]): unknown {
  return sentences.length > 0
    ? html`<ul>
        ${sentences.map((sentence) => html`<li>${sentence}</li>`)}
      </ul>`
    : nothing;
}
