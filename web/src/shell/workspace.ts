// The whole viewer: its bars, and the view that is chosen. With several runs it stays while the chosen one is not open.
import { css, html, nothing, type TemplateResult } from "lit";
import { query, state } from "lit/decorators.js";
import { keyed } from "lit/directives/keyed.js";
import { repeat } from "lit/directives/repeat.js";
import "../charts/timeline.js";
import type { Pinning } from "../state/pins.js";
import { Scope, type SweepScope } from "../state/scope.js";
import type { ViewName } from "../state/view-state.js";
import { controls } from "../ui/controls.js";
import { announce, element, Part } from "../ui/part.js";
import { failure } from "../ui/reading.js";
import { iconButton } from "../ui/widgets.js";
import "../views/compare/compare.js";
import "../views/inspector/inspector.js";
import "../views/overview/overview.js";
import "../views/runs/runs.js";
import "../views/runs/troubles.js";
import type { Stepping } from "../views/step-slider.js";
import "../views/tensors/tensors.js";
import "../views/tensors/tree.js";
import type { TensorTree } from "../views/tensors/tree.js";
import "../views/trace/trace.js";
import { renderFollowing } from "./following.js";
import { renderNotices } from "./notices.js";
import { renderShortcuts, SHORTCUTS } from "./shortcuts.js";
import { renderChartOptions, renderFilters, renderRunChoice, type Changer } from "./toolbar.js";

const PARTS: Record<
  ViewName,
  { title: string; hasTree: boolean; render(scope: SweepScope): TemplateResult }
> = {
  overview: {
    title: "Overview",
    hasTree: false,
    render: (scope) => html`<trs-overview .scope=${scope}></trs-overview>`,
  },
  tensors: {
    title: "Tensors",
    hasTree: true,
    render: (scope) => html`<trs-tensors .scope=${scope}></trs-tensors>`,
  },
  inspector: {
    title: "Inspector",
    hasTree: true,
    render: (scope) => html`<trs-inspector .scope=${scope}></trs-inspector>`,
  },
  trace: {
    title: "Step trace",
    hasTree: false,
    render: (scope) => html`<trs-trace .scope=${scope}></trs-trace>`,
  },
  compare: {
    title: "Compare",
    hasTree: true,
    render: (scope) => html`<trs-compare .scope=${scope}></trs-compare>`,
  },
  runs: {
    title: "Runs",
    hasTree: false,
    render: (scope) => html`<trs-runs .scope=${scope}></trs-runs>`,
  },
};

@element("trs-workspace")
export class Workspace extends Part<SweepScope> {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        grid-template: auto auto minmax(0, 1fr) / minmax(0, 1fr);
        background: var(--page);
        outline: none;
      }
      header {
        display: flex;
        align-items: center;
        gap: 0 12px;
        padding: 0 10px 0 14px;
        border-bottom: 1px solid var(--line);
        background: var(--surface);
      }
      .run {
        display: flex;
        flex: 0 1 auto;
        align-items: center;
        gap: 8px;
        min-width: 0;
        max-width: 36%;
        height: 44px;
      }
      h1 {
        font-size: 14px;
        font-weight: 600;
      }
      .live {
        background: var(--accent-wash);
        color: var(--accent);
      }
      nav {
        display: flex;
        flex: 1 0 auto;
      }
      nav button {
        height: 44px;
        padding: 0 11px;
        border-width: 2px 0;
        border-color: transparent;
        border-radius: 0;
        color: var(--muted);
        font-weight: 500;
      }
      nav button[aria-current="page"] {
        border-bottom-color: var(--accent);
        color: var(--text);
      }
      .actions {
        display: flex;
        align-items: center;
        gap: 2px;
      }
      .strip {
        padding: 6px 6px 4px 2px;
        border-bottom: 1px solid var(--line);
        background: var(--surface);
      }
      .options {
        padding: 2px 0 2px 12px;
        font-size: 12px;
      }
      .options :is(select, button):not(.choices *) {
        height: 26px;
      }
      .options .choices button {
        height: 22px;
      }
      .smoothing input {
        flex: none;
        width: 70px;
      }
      .smoothing span {
        width: 30px;
      }
      .body {
        display: flex;
        grid-row: 3;
        min-height: 0;
      }
      .sidebar {
        display: grid;
        flex: none;
        grid-template: minmax(0, 1fr) / minmax(0, 1fr);
        width: 290px;
        padding-top: 10px;
        border-right: 1px solid var(--line);
        background: var(--surface);
      }
      .sidebar > button {
        display: none;
      }
      .content {
        position: relative;
        display: flex;
        flex: 1;
        flex-direction: column;
        gap: 12px;
        min-width: 0;
        padding: 12px;
        --scroller-edge: -12px;
        overflow: auto;
        scrollbar-gutter: stable;
      }
      .content > * {
        flex: none;
      }
      .content > trs-trace {
        flex: 1 0 0;
      }
      .content > trs-runs {
        flex: 1 0 0;
      }
      .absence {
        display: grid;
      }
      ::slotted([slot="notice"]) {
        margin: 0;
        padding: 8px 12px;
        border-radius: 7px;
        background: var(--caution-wash);
      }
      .problems ul {
        margin: 6px 0;
        padding-left: 18px;
      }
      dialog {
        max-width: min(460px, 100vw - 24px);
        padding: 12px 16px;
        border: 1px solid var(--line);
        border-radius: 10px;
        background: var(--surface);
        color: inherit;
      }
      dialog::backdrop {
        background: #0006;
      }
      dialog td {
        text-align: left;
        white-space: normal;
      }
      @container (width < 860px) {
        header {
          flex-wrap: wrap;
          gap: 0 8px;
        }
        .run {
          flex: 1 1 0;
          max-width: none;
        }
        nav {
          order: 1;
          flex-basis: 100%;
        }
        nav button {
          flex: 1 1 auto;
          height: 34px;
          padding: 0 4px;
        }
        .frame {
          display: block;
          grid-row: span 2;
          overflow: auto;
        }
        .body {
          display: block;
        }
        .content {
          padding: 8px;
          --scroller-edge: 0;
          overflow: visible;
          scrollbar-gutter: auto;
        }
        .content > :is(trs-trace, trs-runs) {
          flex: none;
        }
        .sidebar {
          grid-template-rows: auto;
          gap: 8px;
          width: auto;
          padding: 8px 0;
          border-right: 0;
          border-bottom: 1px solid var(--line);
        }
        .sidebar > button {
          display: flex;
          margin: 0 10px;
        }
        trs-tensor-tree {
          height: 340px;
        }
        .sidebar:not(.open) trs-tensor-tree {
          display: none;
        }
      }
      @container (width < 430px) {
        nav button {
          padding: 0 2px;
          font-size: 12px;
        }
      }
      @container (width >= 860px) {
        .frame {
          display: contents;
        }
      }
    `,
  ];

  /** Where the tree folds away for lack of room. */
  @state() private isTreeOpen = false;
  @query("dialog") private help!: HTMLDialogElement;
  @query("trs-tensor-tree") private tree!: TensorTree | null;
  @query("trs-inspector, trs-trace") private stepping!: Stepping | null;
  @query("trs-tensors, trs-compare") private pinning!: Pinning | null;

  readonly #change: Changer = (patch, isFleeting) => announce(this, patch, isFleeting);

  override connectedCallback(): void {
    super.connectedCallback();
    // So that a click anywhere brings the keys here.
    this.tabIndex = -1;
    this.onkeydown = (event) => this.onKey(event);
  }

  override willUpdate(): void {
    const { library, viewName } = this.scope;
    if (viewName !== "runs") this.#open?.diagnose();
    if (library.names.length > 1) library.survey();
  }

  /** The scope, if its run is open. */
  get #open(): Scope | undefined {
    return this.scope instanceof Scope ? this.scope : undefined;
  }

  onKey(event: KeyboardEvent): void {
    const [target] = event.composedPath();
    const isTyping =
      target instanceof Element &&
      target.matches("select, input:not([type=checkbox], [type=range]), dialog *");
    const isSliding = target instanceof HTMLInputElement && event.key.startsWith("Arrow");
    if (event.defaultPrevented || isTyping || isSliding || event.ctrlKey || event.metaKey || event.altKey)
      return;
    const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(event.key));
    const scope = this.#open;
    // The table has no steps or charts, and scrolls by the arrows.
    if (!shortcut || !scope || (scope.viewName === "runs" && !/^[\d?/]$/.test(event.key))) return;
    event.preventDefault();
    const patch = shortcut.patch?.({
      scope,
      event,
      pinId: this.pinning?.pinId,
      steps: this.stepping?.steps ?? scope.snapshot.steps.of(scope.mode),
    });
    if (patch) this.#change(patch, shortcut.isFleeting);
    if (event.key === "?") this.help.showModal();
    if (event.key === "/") void this.#search();
  }

  async #search(): Promise<void> {
    if (!PARTS[this.scope.viewName].hasTree) this.change({ view: "tensors" });
    this.isTreeOpen = true;
    await new Promise(requestAnimationFrame);
    this.tree?.focusSearch();
  }

  /** Whatever had the focus may have gone with the last view. */
  override update(changed: Map<PropertyKey, unknown>): void {
    const hadFocus = this.matches(":focus-within");
    super.update(changed);
    if (hadFocus && !this.matches(":focus-within")) this.focus({ preventScroll: true });
  }

  #renderTree(scope: Scope): TemplateResult {
    const fold = ({ detail }: CustomEvent<{ patch: object }>): unknown =>
      "tensor" in detail.patch && (this.isTreeOpen = false);
    return html`<div class="sidebar ${this.isTreeOpen ? "open" : ""}">
      <button aria-expanded=${this.isTreeOpen} @click=${() => (this.isTreeOpen = !this.isTreeOpen)}>
        Choose a tensor
      </button>
      <trs-tensor-tree .scope=${scope} @trs-change=${fold}></trs-tensor-tree>
    </div>`;
  }

  #renderView(): TemplateResult {
    const scope = this.#open;
    if (this.scope.viewName === "runs") return PARTS.runs.render(this.scope);
    if (!scope) return html`<div class="absence"><slot></slot></div>`;
    const { tensors, info, isLog } = scope.snapshot;
    if (tensors.length > 0 || scope.viewName === "compare" || (isLog && scope.viewName === "overview"))
      return PARTS[scope.viewName].render(scope);
    if (scope.run.problems.length > 0)
      return html`<div class="card empty">
        <h2>No step could be read</h2>
        <p>The problems above say which files are at fault.</p>
      </div>`;
    const remedy = info.ended
      ? "The job ended without a step. Check that its hook was registered, and its save settings."
      : scope.run.isFollowed
        ? "The first step will appear here when the job has written it."
        : "This copy was made before the job's first step. Open the run again once it has one.";
    return html`<div class="card empty">
      <h2>Nothing has been recorded${info.ended ? "" : " yet"}</h2>
      <p>${remedy}</p>
    </div>`;
  }

  #renderTimeline(scope: Scope): TemplateResult {
    return html`<div class="strip">
      <trs-timeline .scope=${scope}>
        <div class="options row">
          ${renderFilters(scope, this.#change)}${renderChartOptions(scope, this.#change)}
        </div>
      </trs-timeline>
    </div>`;
  }

  /** What is amiss with the sources and the sweep, and then with the run that is shown. */
  #renderAboveView(run: Scope | undefined): TemplateResult {
    const { library, viewName, runName } = this.scope;
    const hasGroups = library.names.length > 1 && ["runs", "overview", "compare"].includes(viewName);
    const { leftOut } = library.preparedOf(runName);
    return html`${run ? nothing : library.errors.map((error) => failure(error, () => library.searchAgain()))}
    ${hasGroups ? html`<trs-troubles .scope=${this.scope}></trs-troubles>` : nothing}
    ${run && leftOut ? html`<p class="notice">${leftOut}</p>` : nothing}
    ${run ? renderNotices(run, this.#change) : nothing}`;
  }

  override render(): TemplateResult {
    const { scope } = this;
    const current = scope.viewName;
    const run = current === "runs" ? undefined : this.#open;
    return html`
      <header>
        <slot name="brand"></slot>
        <div class="run">${renderRunChoice(scope, this.#change)} ${run ? renderFollowing(run) : nothing}</div>
        <nav aria-label="Views">
          ${repeat(
            scope.views,
            (view) => view,
            (view) =>
              html`<button
                aria-current=${view === current ? "page" : "false"}
                @click=${() => this.change(scope.goingTo(view))}
              >
                ${PARTS[view].title}
              </button>`,
          )}
        </nav>
        <div class="actions">
          <slot name="actions"></slot>${iconButton("help", "Keyboard shortcuts", () => this.help.showModal())}
        </div>
      </header>
      <div class="frame">
        ${run ? this.#renderTimeline(run) : nothing}
        <div class="body">
          ${run && PARTS[current].hasTree ? this.#renderTree(run) : nothing}
          ${keyed(current, html`<div class="content"><slot name="notice"></slot>${this.#renderAboveView(run)}${this.#renderView()}</div>`)}
        </div>
      </div>
      <dialog
        aria-label="Keyboard shortcuts"
        @click=${({ target }: Event) => target === this.help && this.help.close()}
      >
        <div class="row">
          <h2 class="title grow">Keyboard shortcuts</h2>
          ${iconButton("close", "Close", () => this.help.close())}
        </div>
        ${renderShortcuts()}
      </dialog>
    `;
  }
}
