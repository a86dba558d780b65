// The first place where two runs part, or a worker from the others, as the checks find it.
import { css, html, nothing, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import type { Finding, RuleResult } from "../../../../wasm/src/check-types.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { menu } from "../../ui/widgets.js";
import { membersOf, type Member, type Overlay } from "./members.js";

@element("trs-parting")
export class Parting extends Part {
  static override styles = [
    controls,
    css`
      section.stack {
        gap: 6px;
        overflow-wrap: anywhere;
      }
    `,
  ];

  @property() overlay: Overlay = "runs";

  /** Those that the run on screen can be compared with. */
  get #others(): Member[] {
    const { runName, view } = this.scope;
    return membersOf(this.scope, this.overlay).filter((member) =>
      this.overlay === "runs" ? member.name !== runName : member.view.attempt !== view.attempt,
    );
  }

  get #baseline(): Member | undefined {
    const others = this.#others;
    return this.overlay === "workers"
      ? undefined
      : (others.find(({ name }) => name === this.scope.view.baseline) ?? others[0]);
  }

  readonly #reading = new Reading(this, () => {
    const { run, snapshot, runName, view } = this.scope;
    const baseline = this.#baseline;
    const ask = async (signal: AbortSignal): Promise<RuleResult | undefined> => {
      const other = (await baseline?.open())?.snapshot.trial;
      const check = {
        rules: [other ? "RunDrift" : "WorkerDivergence"],
        baseline: other,
        running: snapshot.isLive,
      };
      const report = await snapshot.ask(
        ["Comparing", this.overlay, baseline?.name, snapshot.isLive, this.scope.library.revision],
        (trial, options) => trial.check({ ...check, ...options }),
        signal,
      );
      return report.results[0];
    };
    // A running job is compared again when it ends, and not at each of its steps.
    return { key: [run, runName, view.attempt, snapshot.isLive, this.overlay, baseline?.name], ask };
  });

  #renderFinding(finding: Finding, advice: string | undefined): TemplateResult {
    const { scope } = this;
    const place = scope.placeOf(finding);
    const otherWorker = scope.snapshot.info.workers.find((worker) => worker !== finding.worker);
    const against = {
      runs: `run:${this.#baseline?.name}`,
      workers: `worker:${otherWorker}`,
      attempts: `attempt:${this.#baseline?.view.attempt ?? ""}`,
    }[this.overlay];
    return html`
      <p><b>${finding.message}</b> <span class="muted">${finding.details?.join(" ")} ${advice}</span></p>
      <div class="row" ?hidden=${finding.tensor === null}>
        <button
          @click=${() => this.change({ ...place, worker: this.overlay === "workers" ? scope.worker : place.worker })}
        >
          Chart it
        </button>
        <button
          ?hidden=${scope.snapshot.isLog}
          @click=${() => this.change({ ...place, view: "inspector", against })}
        >
          Inspect the difference
        </button>
      </div>
    `;
  }

  #renderResult({ rule, findings, advice, notes = [], reason }: RuleResult): TemplateResult {
    const [first, ...others] = findings;
    // What the run lacks comes as a finding of each kind.
    if (first && rule === "RunDrift" && first.tensor === null)
      return this.#renderFinding({ ...first, details: others.map(({ message }) => message) }, advice);
    if (first) return this.#renderFinding(first, advice);
    return html`<p>${reason ?? (notes.join(" ") || "Their weights agree at every step.")}</p>`;
  }

  override render(): TemplateResult {
    const { isPending, value } = this.#reading;
    const baseline = this.#baseline;
    const mayGrow = this.scope.library.opened.some(
      ({ snapshot, isFollowed }) => isFollowed && snapshot.isLive,
    );
    const names = this.#others.map(({ name }) => name);
    return html`<section class="card stack" aria-label="Where they part" aria-busy=${isPending}>
      <div class="row">
        <h3>${baseline ? `Where ${this.scope.runName} first parts from` : "Where the workers first part"}</h3>
        ${baseline ? menu("Baseline", names, baseline.name, (name) => this.change({ baseline: name })) : nothing}
      </div>
      ${this.#reading.renderError()}${isPending ? html`<p class="muted">Comparing…</p>` : value ? this.#renderResult(value) : nothing}
      ${mayGrow && value?.findings.length === 0 ? html`<p class="muted">That is of the steps so far. <button @click=${() => this.#reading.retry()}>Compare again</button></p>` : nothing}
    </section>`;
  }
}
