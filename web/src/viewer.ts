// <trialscope-viewer>: opens a trial, owns it, and shows how the reading goes.
import { Task } from "@lit/task";
import { css, html, LitElement, type TemplateResult } from "lit";
import { customElement, property, state } from "lit/decorators.js";
import { openTrial, type Progress, type Trial, type TrialSource } from "../../wasm/src/browser.js";
import { messageOf } from "../../wasm/src/errors.js";
import { controls, palette } from "./theme.js";
import "./trial-view.js";
import type { ViewerEvent, ViewState } from "./view-state.js";

@customElement("trialscope-viewer")
export class Viewer extends LitElement {
  static override styles = [
    palette,
    controls,
    css`
      :host {
        position: relative;
        display: grid;
        grid-template: minmax(0, 1fr) / minmax(0, 1fr);
      }
      progress {
        width: 100%;
        accent-color: var(--accent);
      }
      progress.thin {
        position: absolute;
        inset: 0 0 auto;
        height: 3px;
        border: 0;
        background: none;
        appearance: none;
      }
      progress.thin::-webkit-progress-bar {
        background: none;
      }
      progress.thin::-webkit-progress-value {
        background: var(--accent);
      }
      progress.thin::-moz-progress-bar {
        background: var(--accent);
      }
      .message {
        display: grid;
        place-self: center;
        justify-items: start;
        gap: 10px;
        width: min(560px, 100% - 32px);
        margin-bottom: 12vh;
        padding: 22px 24px;
        overflow-wrap: anywhere;
      }
      h2 {
        font-size: 17px;
      }
    `,
  ];

  /** The trial's URL. */
  @property() src?: string;
  /** In place of `src`: anything that `openTrial` takes. */
  @property({ attribute: false }) source?: TrialSource;
  @property({ attribute: false }) view: ViewState = {};
  @state() private progress: Progress | null = null;

  private trial?: Trial;

  private readonly opening = new Task(this, {
    args: () => [this.isConnected ? (this.source ?? this.src) : undefined] as const,
    task: async ([source], { signal }) => {
      void this.trial?.close();
      this.trial = undefined;
      this.progress = null;
      if (source === undefined) return undefined;
      const trial = await openTrial(source, { signal, onProgress: (progress) => (this.progress = progress) });
      if (signal.aborted) await trial.close();
      signal.throwIfAborted();
      this.progress = null;
      return (this.trial = trial);
    },
  });

  // Being on a page is one of the task's arguments, so that a removed viewer frees its worker.
  override connectedCallback(): void {
    super.connectedCallback();
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.requestUpdate();
  }

  private renderOpening(): TemplateResult {
    const { progress } = this;
    return html`<div class="card message" role="status">
      <h2>Opening the trial…</h2>
      <progress aria-label="Opening" max=${progress?.total ?? 1} value=${progress?.done ?? 0}></progress>
      <p class="muted">${progress ? `${progress.done} of ${progress.total} files read` : "Starting"}</p>
    </div>`;
  }

  private renderFailure(error: unknown): TemplateResult {
    return html`<div class="card message" role="alert">
      <h2>This trial cannot be opened</h2>
      <p>${messageOf(error)}</p>
      <button @click=${() => this.opening.run()}>Try again</button>
    </div>`;
  }

  private renderTrial(trial: Trial): TemplateResult {
    const { progress } = this;
    return html`
      <progress
        class="thin"
        aria-label="Reading"
        ?hidden=${!progress}
        max=${progress?.total ?? 1}
        value=${progress?.done ?? 0}
      ></progress>
      <trs-trial-view
        .trial=${trial}
        .view=${this.view}
        @trs-change=${({ detail }: ViewerEvent<"trs-change">) => (this.view = { ...this.view, ...detail })}
        @trs-progress=${({ detail }: ViewerEvent<"trs-progress">) => (this.progress = detail)}
      ></trs-trial-view>
    `;
  }

  override render(): unknown {
    return this.opening.render({
      pending: () => this.renderOpening(),
      error: (error) => this.renderFailure(error),
      complete: (trial) => trial && this.renderTrial(trial),
    });
  }
}
