// The static page: it finds its runs by address, drop or picker, and keeps the view in the fragment.
import { css, html, type TemplateResult } from "lit";
import { query, state } from "lit/decorators.js";
import { droppedSource } from "../../wasm/src/sources/dropped.js";
import { counted } from "../../wasm/src/text.js";
import type { TrialSource } from "../../wasm/src/types.js";
import { Host } from "./shell/host.js";
import "./shell/welcome.js";
import "./shell/workspace.js";
import type { Workspace } from "./shell/workspace.js";
import { addressedSources } from "./state/address.js";
import type { Sources } from "./state/library.js";
import type { Scope, SweepScope, ThemeName } from "./state/scope.js";
import { parseFragment, toFragment } from "./state/view-state.js";
import { element, type Change } from "./ui/part.js";
import { iconButton } from "./ui/widgets.js";

const THEME_KEY = "trialscope-theme";
/** Browsers limit how often the address may change. */
const ADDRESS_DELAY_MS = 200;

/** Storage may be forbidden. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

@element("trs-page")
export class Page extends Host {
  static override styles = [
    Host.styles,
    css`
      :host {
        height: 100%;
      }
      .themed {
        background: var(--page);
      }
      .lobby {
        display: grid;
        grid-template: auto minmax(0, 1fr) / minmax(0, 1fr);
      }
      .lobby > header {
        height: 45px;
        padding: 0 10px 0 14px;
        border-bottom: 1px solid var(--line);
        background: var(--surface);
      }
      .lobby > div {
        display: grid;
        overflow: auto;
      }
      .brand {
        display: flex;
        align-items: center;
        gap: 8px;
        color: inherit;
        font-size: 14px;
        font-weight: 650;
        text-decoration: none;
      }
      .dropping {
        position: fixed;
        inset: 8px;
        z-index: 4;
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
      trs-workspace .brand span {
        padding-right: 12px;
        border-right: 1px solid var(--line);
      }
      @media (max-width: 1000px) {
        trs-workspace .brand span {
          display: none;
        }
      }
    `,
  ];

  @state() private given: readonly TrialSource[] = [];
  @state() private theme = (["light", "dark"] as const).find(
    (name) => name === withStorage((storage) => storage.getItem(THEME_KEY)),
  );
  @state() private isDropping = false;
  @query("trs-workspace") private workspace!: Workspace | null;
  @query("#folder") private folderPicker!: HTMLInputElement;
  @query("#archive") private archivePicker!: HTMLInputElement;

  /** Files cannot be kept in the history, so its entries hold keys to this. */
  readonly #local = new Map<unknown, TrialSource>();
  /** Of the present entry. With none of those keys, the address names the sources. */
  #key: unknown = 0;
  /** The fields of the last change, if it was fleeting. */
  #stream?: string;
  #addressTimer?: ReturnType<typeof setTimeout>;

  constructor() {
    super();
    this.#readAddress();
    // The page lives as long as the window, so these are never removed.
    addEventListener("popstate", () => this.#readAddress());
    addEventListener("keydown", (event) => this.workspace?.onKey(event));
    const accept = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      this.isDropping = true;
    };
    addEventListener("dragenter", accept);
    addEventListener("dragover", accept);
    addEventListener("dragleave", ({ relatedTarget }) => (this.isDropping &&= relatedTarget !== null));
    addEventListener("drop", (event) => {
      const source = event.dataTransfer ? droppedSource(event.dataTransfer) : undefined;
      if (source) event.preventDefault();
      this.isDropping = false;
      if (source) this.#openLocal(source);
    });
  }

  protected override get sources(): Sources {
    return { sources: this.given };
  }

  protected override get chosenTheme(): ThemeName | undefined {
    return this.theme;
  }

  protected override get prefersTable(): boolean {
    return true;
  }

  #readAddress(): void {
    // The browser makes an entry of its own when the fragment is edited, which is still of the same source.
    if (history.state === null) history.replaceState(this.#key, "");
    const local = this.#local.get((this.#key = history.state));
    clearTimeout(this.#addressTimer);
    this.#stream = undefined;
    this.given = local ? [local] : addressedSources();
    this.view = parseFragment(location.hash);
  }

  #openLocal(source: TrialSource): void {
    const key = performance.timeOrigin + performance.now();
    this.#local.set(key, source);
    history.pushState(key, "", location.pathname);
    this.#readAddress();
  }

  protected override onChange({ patch, isFleeting }: Change): void {
    const stream = isFleeting ? Object.keys(patch).join() : undefined;
    const fragment = toFragment(this.view);
    const address = `${location.pathname}${location.search}${fragment && `#${fragment}`}`;
    clearTimeout(this.#addressTimer);
    if (stream !== undefined && stream === this.#stream) {
      this.#addressTimer = setTimeout(
        () => history.replaceState(history.state, "", address),
        ADDRESS_DELAY_MS,
      );
    } else if (fragment !== location.hash.slice(1)) {
      history.pushState(history.state, "", address);
      this.#stream = stream;
    }
  }

  #turnTheme(): void {
    const theme = (this.theme = this.themeName === "dark" ? "light" : "dark");
    withStorage((storage) => storage.setItem(THEME_KEY, theme));
  }

  #onPick({ target }: Event): void {
    const picker = target as HTMLInputElement;
    const files = Array.from(picker.files ?? []);
    picker.value = ""; // so that the same can be picked again
    this.#openLocal(files);
  }

  override updated(): void {
    super.updated();
    const { scope, library } = this;
    const subject = scope?.viewName === "runs" ? counted(library.names.length, "run") : scope?.runName;
    document.title = subject === undefined ? "trialscope" : `${subject} · trialscope`;
  }

  #renderBrand(): TemplateResult {
    return html`<a slot="brand" class="brand" href=${location.pathname} aria-label="trialscope"
      ><img src="icon.svg" width="22" height="22" alt="" /><span>trialscope</span></a
    >`;
  }

  #renderActions(): TemplateResult {
    return html`<span slot="actions" class="row pair">
      ${iconButton("folder", "Open a folder", () => this.folderPicker.click())}
      ${iconButton("archive", "Open an archive", () => this.archivePicker.click())}
      ${iconButton("theme", this.themeName === "dark" ? "Light theme" : "Dark theme", () => this.#turnTheme())}
    </span>`;
  }

  protected override renderPickers(): TemplateResult {
    return html`<button class="primary" @click=${() => this.folderPicker.click()}>Choose a folder…</button>
      <button @click=${() => this.archivePicker.click()}>Choose an archive…</button>`;
  }

  #renderOverlays(): TemplateResult {
    const onPick = (event: Event): void => this.#onPick(event);
    return html`
      <input id="folder" type="file" webkitdirectory hidden @change=${onPick} />
      <input id="archive" type="file" accept=".zip,.tar,.gz,.tgz" hidden @change=${onPick} />
      <div class="dropping" ?hidden=${!this.isDropping}>Drop to open</div>
    `;
  }

  protected override renderRun(scope: Scope): TemplateResult {
    return this.renderSweep(scope);
  }

  protected override renderSweep(scope: SweepScope, absence?: unknown): TemplateResult {
    return html`<trs-workspace role="main" .scope=${scope}
        >${this.#renderBrand()}${this.#renderActions()}${absence}</trs-workspace
      >${this.#renderOverlays()}`;
  }

  protected override renderWithoutRun(): TemplateResult {
    const welcome = html`<trs-welcome>${this.renderPickers()}</trs-welcome>`;
    return html`<div class="lobby" role="main">
        <header class="row">${this.#renderBrand()}<span class="grow"></span>${this.#renderActions()}</header>
        <div>${this.given.length > 0 ? super.renderWithoutRun() : welcome}</div>
      </div>
      ${this.#renderOverlays()}`;
  }
}
