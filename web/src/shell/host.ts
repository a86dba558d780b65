// What the page and the public elements have in common: they open a run, and give their parts a scope on it.
import { css, html, LitElement, nothing, type CSSResultGroup, type TemplateResult } from "lit";
import { state } from "lit/decorators.js";
import type { Report } from "../../../wasm/src/check-types.js";
import { warmUp } from "../charts/warm-up.js";
import type { Run } from "../data/run.js";
import { Library, type Sources } from "../state/library.js";
import { namesNear } from "../state/nearby.js";
import { Cursor, Scope, SweepScope, type SweepSetting, type ThemeName } from "../state/scope.js";
import { suitsTable, type ViewState } from "../state/view-state.js";
import { controls } from "../ui/controls.js";
import type { Change } from "../ui/part.js";
import { Reading } from "../ui/reading.js";
import { SystemTheme, themed } from "../ui/theme.js";
import { menu } from "../ui/widgets.js";
import { renderFailure } from "./failure.js";
import "./progress.js";

export abstract class Host extends LitElement {
  static override styles: CSSResultGroup = [
    controls,
    themed,
    css`
      :host {
        display: grid;
        grid-template: minmax(0, 1fr) / minmax(0, 1fr);
      }
      :host([hidden]) {
        display: none;
      }
      .themed {
        position: relative;
      }
      .message {
        place-self: center;
        justify-items: start;
        width: min(560px, 100% - 32px);
        margin: 16px 0;
        padding: 20px 22px;
        overflow-wrap: anywhere;
      }
      .message trs-progress {
        justify-self: stretch;
      }
      trs-progress.floating {
        position: absolute;
        z-index: 3;
        right: 14px;
        bottom: 14px;
        width: min(340px, 100% - 28px);
      }
    `,
  ];

  @state() protected view: ViewState = {};

  protected readonly library = new Library(this, () => this.sources);
  protected scope?: Scope;
  readonly #cursor = new Cursor();
  readonly #systemTheme = new SystemTheme(this);
  readonly #opening = new Reading<Run>(this, () => {
    const name = this.#runName;
    const { attempt } = this.view;
    return name === undefined
      ? undefined
      : { key: [...this.library.identity(name), attempt], ask: () => this.#open(name, attempt) };
  });

  protected abstract get sources(): Sources;
  protected abstract get chosenTheme(): ThemeName | undefined;
  protected abstract renderRun(scope: Scope): unknown;
  /** With several runs, while the chosen one is not open. `absence` says why. */
  protected renderSweep?(scope: SweepScope, absence: unknown): unknown;
  /** The view has changed from within. */
  protected abstract onChange(change: Change): void;
  /** The ways to open something else, where the user has any. */
  protected renderPickers?(): unknown;
  /** In place of the run's own. */
  protected givenReport?(): Report | undefined;
  /** What a new scope makes of the view. */
  protected settle?(scope: Scope): ViewState | undefined;

  protected get themeName(): ThemeName {
    return this.chosenTheme ?? this.#systemTheme.name;
  }

  /** Whether several runs are first shown as a table. A packed report's are, in any element. */
  protected get prefersTable(): boolean {
    return this.library.isPrepared;
  }

  get #runName(): string | undefined {
    const { library, view } = this;
    // One that cannot be read must not keep the others from being compared.
    const isLost = view.view === "compare" && library.sweep.row(view.run ?? "")?.summary?.error !== undefined;
    return library.nameFor(isLost ? undefined : view.run);
  }

  #open(name: string, attempt: number | undefined): Promise<Run> {
    const opening = this.library.open(name, attempt);
    this.library.trim();
    return opening;
  }

  protected apply(change: Change): void {
    this.view = { ...this.view, ...change.patch };
    this.onChange(change);
  }

  #renderFailure(errors: unknown[]): TemplateResult {
    const near = this.renderSweep ? [] : namesNear(this.library.names, this.#runName);
    const others = near.filter((name) => name !== this.#runName);
    const retry = (): void => {
      this.library.searchAgain();
      this.#opening.retry();
    };
    const choose = (run: string | undefined): void =>
      this.apply({ patch: { run, attempt: undefined }, isFleeting: false });
    const runs = others.length > 0 ? menu("Run", [this.#runName, ...others], this.#runName, choose) : nothing;
    return renderFailure(errors, this.sources.sources, retry, [runs, this.renderPickers?.()]);
  }

  protected renderWithoutRun(): unknown {
    return this.#renderAbsence();
  }

  #renderAbsence(): unknown {
    const errors = this.#opening.error
      ? [this.#opening.error]
      : this.#runName === undefined
        ? this.library.errors
        : [];
    if (errors.length > 0) return this.#renderFailure(errors);
    if (this.sources.sources.length === 0)
      return html`<p class="empty">No trial is set. Give this element a <code>src</code>.</p>`;
    return html`<div class="card stack message" aria-busy="true">
      <h2 class="title" role="status">Opening…</h2>
      <trs-progress .work=${this.library.work}></trs-progress>
    </div>`;
  }

  #settingFor(runName: string): SweepSetting {
    const { library, view } = this;
    const opensOnTable = this.prefersTable && library.beganWithSeveral && suitsTable(view);
    return { library, runName, view, theme: this.themeName, opensOnTable };
  }

  #scopeOn(run: Run, runName: string): Scope {
    const setting = { ...this.#settingFor(runName), run, cursor: this.#cursor, report: this.givenReport?.() };
    const scope = new Scope(setting);
    const settled = this.settle?.(scope);
    return settled ? new Scope({ ...setting, view: { ...this.view, ...settled } }) : scope;
  }

  /** No sooner, since the worker's start needs this thread several times. */
  protected override updated(): void {
    if (this.#runName !== undefined) warmUp(this.renderRoot.firstElementChild ?? this);
  }

  override render(): TemplateResult {
    const runName = this.#runName;
    const run = this.#opening.isPending ? undefined : this.#opening.value;
    const scope = (this.scope = run && runName !== undefined ? this.#scopeOn(run, runName) : undefined);
    const onChange = (event: CustomEvent<Change>): void => {
      event.stopPropagation();
      this.apply(event.detail);
    };
    const isOfSeveral = runName !== undefined && this.library.names.length > 1;
    const shown = scope
      ? this.renderRun(scope)
      : isOfSeveral && this.renderSweep?.(new SweepScope(this.#settingFor(runName)), this.#renderAbsence());
    return html`<div class="themed ${this.themeName}" @trs-change=${onChange}>
      ${shown ? html`${shown}<trs-progress class="floating" .work=${this.library.work}></trs-progress>` : this.renderWithoutRun()}
    </div>`;
  }
}
