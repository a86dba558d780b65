// The runs in all of an element's sources, held for as long as the element is on a page.
import type { ReactiveController, ReactiveElement } from "lit";
import type { Run as FoundRun, TrialSource } from "../../../wasm/src/types.js";
import { Folder, type Headers } from "./folder.js";
import type { Run } from "./run.js";
import type { Work } from "./work.js";

export interface Sources {
  sources: readonly TrialSource[];
  headers?: Headers;
}

export class Library implements ReactiveController {
  #given: Sources = { sources: [] };
  #folders: Folder[] = [];
  #releases: (() => void)[] = [];
  #followed = new Set<Run>();
  #entries = new Map<string, { folder: Folder; found: FoundRun }>();
  /** It rises whenever a run that was opened here has changed. */
  revision = 0;

  constructor(
    private readonly host: ReactiveElement,
    private readonly given: () => Sources,
  ) {
    host.addController(this);
  }

  get names(): string[] {
    return [...this.#entries.keys()];
  }

  get isSearching(): boolean {
    return this.#folders.some(({ found, error }) => !found && !error);
  }

  get errors(): unknown[] {
    return this.#folders.map(({ error }) => error).filter(Boolean);
  }

  get opened(): Run[] {
    return [...this.#followed];
  }

  get work(): Work[] {
    return this.#folders.map(({ work }) => work);
  }

  /** It differs for runs of one name in different sources. */
  identity(name: string): readonly unknown[] {
    return [name, this.#entries.get(name)?.folder];
  }

  async open(name: string, attempt?: number): Promise<Run> {
    const entry = this.#entries.get(name);
    if (!entry) throw new Error(`There is no run named "${name}". The runs: ${this.names.join(", ")}.`);
    const run = await entry.folder.open(entry.found, attempt);
    if (!this.#followed.has(run) && this.#folders.includes(entry.folder)) {
      this.#followed.add(run);
      this.host.requestUpdate();
      let { snapshot } = run;
      this.#releases.push(
        run.subscribe(() => {
          if (snapshot !== run.snapshot) this.revision++;
          snapshot = run.snapshot;
          this.host.requestUpdate();
        }),
      );
    }
    return run;
  }

  searchAgain(): void {
    for (const folder of this.#folders) if (folder.error) void folder.search();
  }

  hostConnected(): void {
    this.host.requestUpdate();
  }

  hostDisconnected(): void {
    this.host.requestUpdate();
  }

  hostUpdate(): void {
    this.#hold(this.host.isConnected ? this.given() : { sources: [] });
    this.#entries = new Map();
    for (const folder of this.#folders) {
      for (const found of folder.found ?? []) {
        let { name } = found;
        for (let copy = 2; this.#entries.has(name); copy++) name = `${found.name} (${copy})`;
        this.#entries.set(name, { folder, found });
      }
    }
  }

  #hold(given: Sources): void {
    const { sources, headers } = given;
    const held = this.#given;
    const areSame =
      sources.length === held.sources.length && sources.every((each, at) => each === held.sources[at]);
    if (areSame && JSON.stringify(headers) === JSON.stringify(held.headers)) return;
    for (const release of this.#releases) release();
    this.#given = given;
    this.#followed = new Set();
    this.#folders = sources.map((source) => Folder.acquire(source, headers));
    this.#releases = this.#folders.flatMap((folder) => [
      folder.subscribe(() => this.host.requestUpdate()),
      () => folder.release(),
    ]);
  }
}
