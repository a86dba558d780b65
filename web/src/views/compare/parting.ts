// The first place where two ticked runs part, or a worker from the others, as the checks find it.
import { css, html, nothing, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import type { Finding, RuleResult } from "../../../../wasm/src/check-types.js";
import type { RuleChoice } from "../../../../wasm/src/types.js";
import type { Snapshot } from "../../data/snapshot.js";
import { namesNear } from "../../state/nearby.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { Reading } from "../../ui/reading.js";
import { menu } from "../../ui/widgets.js";
import type { Lineup } from "./lineup.js";
import { nameOnScreen, settingOf, type Member } from "./members.js";
import { differingAmong, settingText } from "./settings.js";

/** Sums in another order differ by this much, and a gradient that should be 0 is nothing but such noise. */
const ROUNDING = { rtol: 1e-3, atol: 1e-6 };
const ROUNDING_NOTE = "Differences within 0.1% or 1e-6 count as rounding.";
const MOST_SETTINGS = 6;

interface Comparison {
  result?: RuleResult;
  isLive: boolean;
  isLog: boolean;
}

/** A learning rate is exact, however small. */
function driftRules({ tensors }: Snapshot): RuleChoice[] {
  const rates = tensors
    .filter(({ kind }) => kind === "learning_rate")
    .map(({ name }) => `^${name.replace(/[^\w\s]/g, "\\$&")}$`);
  const drift = { rule: "RunDrift", ...ROUNDING };
  return [drift, ...(rates.length > 0 ? [{ ...drift, atol: 0, tensor_regex: rates }] : [])];
}

async function compare(own: Snapshot, other: Snapshot | undefined, signal: AbortSignal): Promise<Comparison> {
  const results: RuleResult[] = [];
  for (const rule of other ? driftRules(own) : ["WorkerDivergence"]) {
    const check = { rules: [rule], baseline: other?.trial, running: own.isLive };
    const report = await own.read(
      "Comparing",
      (trial, options) => trial.check({ ...check, ...options }),
      signal,
    );
    results.push(...report.results);
  }
  const partsAt = ({ findings: [first] }: RuleResult): number =>
    first?.tensor ? (first.step ?? Infinity) : Infinity;
  const [result] = results.sort((a, b) => partsAt(a) - partsAt(b) || 0);
  return { result, isLive: own.isLive || Boolean(other?.isLive), isLog: own.isLog };
}

@element("trs-parting")
export class Parting extends Part {
  static override styles = [
    controls,
    css`
      :host(:not([shown])) {
        display: none;
      }
      section.stack {
        gap: 6px;
        overflow-wrap: anywhere;
      }
    `,
  ];

  @property({ attribute: false }) lineup!: Lineup;

  /** The ticked ones that have steps to compare. */
  get #candidates(): Member[] {
    return this.lineup.ticked.filter(({ row }) => !row || row.summary?.lastStep !== undefined);
  }

  /** The one on screen if it is among them, and what it is compared with. Workers are compared all at once. */
  get #pair(): { own: Member; baseline?: Member } | undefined {
    const { scope, lineup } = this;
    const candidates = this.#candidates;
    const called = (wanted?: string): Member | undefined => candidates.find(({ name }) => name === wanted);
    const own = called(nameOnScreen(scope, lineup.overlay)) ?? candidates[0];
    const baseline = [called(scope.view.baseline), ...candidates.slice(0, 2)].find(
      (each) => each && each !== own,
    );
    return own && baseline && (lineup.overlay === "workers" ? { own } : { own, baseline });
  }

  readonly #reading = new Reading(this, () => {
    const { run, snapshot } = this.scope;
    const pair = this.#pair;
    if (!pair) return undefined;
    const { own, baseline } = pair;
    const ask = (signal: AbortSignal): Promise<Comparison> =>
      own.visit(
        (opened) =>
          baseline?.visit((other) => compare(opened, other, signal), signal) ??
          compare(opened, undefined, signal),
        signal,
      );
    // A running job is compared again when it ends, and not at each of its steps.
    const ends = [snapshot.isLive, own.row?.summary?.ended, baseline?.row?.summary?.ended];
    return { key: [run, this.lineup.overlay, own.name, baseline?.name, ...ends], ask };
  });

  override willUpdate(): void {
    this.toggleAttribute("shown", this.#pair !== undefined);
  }

  #renderFinding(finding: Finding, advice: string | undefined): TemplateResult {
    const { scope } = this;
    const { overlay } = this.lineup;
    const { own, baseline } = this.#pair ?? {};
    const place = { ...scope.placeOf(finding), ...(baseline && own?.view) };
    const otherWorker = scope.snapshot.info.workers.find((worker) => worker !== finding.worker);
    const against = {
      runs: `run:${baseline?.name}`,
      workers: `worker:${otherWorker}`,
      attempts: `attempt:${baseline?.view.attempt ?? ""}`,
    }[overlay];
    return html`
      <p><b>${finding.message}</b> <span class="muted">${finding.details?.join(" ")} ${advice}</span></p>
      <div class="row" ?hidden=${finding.tensor === null}>
        <button
          @click=${() => this.change({ ...place, worker: overlay === "workers" ? scope.worker : place.worker })}
        >
          Chart it
        </button>
        <button
          ?hidden=${this.#reading.value?.isLog}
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
    // The rule's own advice is for the command, where the tolerance can be set.
    if (first) return this.#renderFinding(first, advice?.includes("rtol") ? undefined : advice);
    return html`<p>${reason ?? (notes.join(" ") || "Their weights agree at every step.")}</p>`;
  }

  #renderSettings(own: Member, baseline: Member): TemplateResult {
    const differences = differingAmong([own, baseline], this.lineup.differing).map(
      (name) =>
        `${name} is ${settingText(settingOf(own, name))}, against ${settingText(settingOf(baseline, name))}`,
    );
    const more = differences.length - MOST_SETTINGS;
    const told = [...differences.slice(0, MOST_SETTINGS), ...(more > 0 ? [`${more} more differ`] : [])];
    return html`<p class="muted">
      ${told.length > 0 ? `Settings: ${told.join("; ")}.` : ""} ${ROUNDING_NOTE}
    </p>`;
  }

  override render(): unknown {
    const { isPending, value } = this.#reading;
    const pair = this.#pair;
    if (!pair) return nothing;
    const { own, baseline } = pair;
    const { members, ticked } = this.lineup;
    const others = this.#candidates.flatMap((member) => (member === own ? [] : member.name));
    const workers = ticked.length < members.length ? `all ${members.length} workers` : "the workers";
    return html`<section class="card stack" aria-label="Where they part" aria-busy=${isPending}>
      <div class="row">
        <h3>${baseline ? `Where ${own.name} first parts from` : `Where ${workers} first part`}</h3>
        ${baseline ? menu("Baseline", namesNear(others, baseline.name), baseline.name, (name) => this.change({ baseline: name })) : nothing}
      </div>
      ${this.#reading.renderError()}${isPending ? html`<p class="muted">Comparing…</p>` : value?.result ? this.#renderResult(value.result) : nothing}
      ${baseline ? this.#renderSettings(own, baseline) : nothing}
      ${value?.isLive && this.scope.run.isFollowed && value.result?.findings.length === 0 ? html`<p class="muted">That is of the steps so far. <button @click=${() => this.#reading.retry()}>Compare again</button></p>` : nothing}
    </section>`;
  }
}
