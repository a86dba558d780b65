// The static page: it finds a trial, by address, drop or picker, and keeps the view in the fragment.
import { css, html, LitElement, nothing, type TemplateResult } from "lit";
import { customElement, query, state } from "lit/decorators.js";
import { droppedSource } from "../../wasm/src/sources/dropped.js";
import type { TrialSource } from "../../wasm/src/types.js";

import { controls, palette } from "./theme.js";
import { parseFragment, toFragment, type ViewerEvent, type ViewState } from "./view-state.js";
import "./viewer.js";
import "./welcome.js";

interface LocalTrial {
  name: string;
  source: TrialSource;
}

function nameInAddress(address: string): string {
  const name =
    address
      .replace(/[?#].*/s, "")
      .split("/")
      .findLast((part) => part !== "") ?? address;
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

@customElement("trs-page")
export class Page extends LitElement {
  static override styles = [
    palette,
    controls,
    css`
      :host {
        display: grid;
        grid-template: auto minmax(0, 1fr) / minmax(0, 1fr);
        height: 100%;
      }
      header {
        display: flex;
        align-items: center;
        gap: 12px;
        height: 48px;
        padding: 0 16px;
        border-bottom: 1px solid var(--line);
        background: var(--surface);
      }
      .brand {
        display: flex;
        align-items: center;
        gap: 8px;
        color: inherit;
        font-size: 15px;
        font-weight: 650;
        text-decoration: none;
      }
      h1 {
        overflow: hidden;
        padding-left: 12px;
        border-left: 1px solid var(--line);
        font-size: 15px;
        font-weight: 500;
        text-overflow: ellipsis;
        white-space: nowrap;
      }
      header select {
        min-width: 0;
      }
      header button {
        margin-left: auto;
      }
      main {
        display: grid;
        grid-template: minmax(0, 1fr) / minmax(0, 1fr);
        overflow: auto;
      }
      .dropping {
        position: fixed;
        inset: 8px;
        z-index: 2;
        display: grid;
        place-content: center;
        border: 2px dashed var(--accent);
        border-radius: 12px;
        background: var(--accent-wash);
        color: var(--accent);
        font-size: 19px;
        font-weight: 600;
        opacity: 0.95;
        pointer-events: none;
      }
      @media (max-width: 480px) {
        .brand:not(:only-child) span {
          display: none;
        }
      }
    `,
  ];

  @state() private addresses: string[] = [];
  @state() private chosenAddress = 0;
  @state() private local?: LocalTrial;
  /** Files cannot be kept in the history, so its entries hold keys to this. */
  private readonly localTrials = new Map<unknown, LocalTrial>();
  @state() private view: ViewState = {};
  @state() private dropping = false;
  @query("input") private picker!: HTMLInputElement;

  constructor() {
    super();
    this.readAddress();
    // The page lives as long as the window, so these are never removed.
    addEventListener("popstate", () => this.readAddress());
    const accept = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      this.dropping = true;
    };
    addEventListener("dragenter", accept);
    addEventListener("dragover", accept);
    addEventListener("dragleave", ({ relatedTarget }) => (this.dropping &&= relatedTarget !== null));
    addEventListener("drop", (event) => {
      const source = event.dataTransfer ? droppedSource(event.dataTransfer) : undefined;
      if (source) event.preventDefault();
      this.dropping = false;
      if (source) this.openLocal({ name: source.name, source });
    });
  }

  private readAddress(): void {
    this.addresses = new URLSearchParams(location.search).getAll("trial").filter(Boolean);
    this.local = this.localTrials.get(history.state);
    const run = Number(new URLSearchParams(location.hash.slice(1)).get("run"));
    this.chosenAddress = run in this.addresses ? run : 0;
    this.view = parseFragment(location.hash);
  }

  private navigate(view: ViewState, run: number): void {
    const fragment = [run > 0 ? `run=${run}` : "", toFragment(view)].filter(Boolean).join("&");
    if (fragment !== location.hash.slice(1)) history.pushState(history.state, "", `#${fragment}`);
    this.readAddress();
  }

  private openLocal(trial: LocalTrial): void {
    const key = performance.timeOrigin + performance.now();
    this.localTrials.set(key, trial);
    history.pushState(key, "", location.pathname);
    this.readAddress();
  }

  private onPick(): void {
    const files = Array.from(this.picker.files ?? []);
    this.picker.value = ""; // so that the same folder can be picked again
    this.openLocal({ name: files[0]?.webkitRelativePath.split("/")[0] ?? "Empty folder", source: files });
  }

  private get trial(): LocalTrial | undefined {
    const address = this.addresses[this.chosenAddress];
    return address === undefined ? this.local : { name: nameInAddress(address), source: address };
  }

  override updated(): void {
    document.title = this.trial ? `${this.trial.name} · trialscope` : "trialscope";
  }

  private renderTitle(name: string): TemplateResult {
    if (this.addresses.length < 2) return html`<h1>${name}</h1>`;
    const choose = (event: Event): void =>
      this.navigate(this.view, (event.target as HTMLSelectElement).selectedIndex);
    return html`<select aria-label="Trial" @change=${choose}>
      ${this.addresses.map((address, index) => html`<option .selected=${index === this.chosenAddress}>${address}</option>`)}
    </select>`;
  }

  override render(): TemplateResult {
    const { trial } = this;
    const pick = (): void => this.picker.click();
    return html`
      <header>
        <a class="brand" href=${location.pathname} aria-label="trialscope"
          ><img src="icon.svg" width="22" height="22" alt="" /><span>trialscope</span></a
        >
        ${trial ? html`${this.renderTitle(trial.name)}<button @click=${pick}>Open folder…</button>` : nothing}
      </header>
      <main>
        ${
          trial
            ? html`<trialscope-viewer
                .source=${trial.source}
                .view=${this.view}
                @trs-change=${({ detail }: ViewerEvent<"trs-change">) => this.navigate({ ...this.view, ...detail }, this.chosenAddress)}
              ></trialscope-viewer>`
            : html`<trs-welcome
                ><button class="primary" @click=${pick}>Choose a folder…</button></trs-welcome
              >`
        }
      </main>
      <input type="file" webkitdirectory hidden @change=${() => this.onPick()} />
      <div class="dropping" ?hidden=${!this.dropping}>Drop to open the trial</div>
    `;
  }
}
