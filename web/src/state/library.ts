// The runs in all of an element's sources, held for as long as the element is on a page.
import type { ReactiveController, ReactiveElement } from "lit";
import type { Run as FoundRun, TrialSource } from "../../../wasm/src/types.js";
import { Folder, type Headers } from "../data/folder.js";
import type { Run } from "../data/run.js";
import type { Summary } from "../data/summary.js";
import type { Work } from "../data/work.js";
import { areSame, Memo } from "./memo.js";

/** Each takes some megabytes, and asks its job for news. */
const MOST_RUNS_KEPT = 8;

export interface Sources {
  sources: readonly TrialSource[];
  headers?: Headers;
}

interface Entry {
  folder: Folder;
  found: FoundRun;
}

interface Held {
  opening: Promise<Run>;
  /** Once it has opened. */
  run?: Run;
  releases: (() => void)[];
}

function entriesOf(folders: readonly Folder[]): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (const folder of folders) {
    for (const found of folder.found ?? []) {
      let { name } = found;
      for (let copy = 2; entries.has(name); copy++) name = `${found.name} (${copy})`;
      entries.set(name, { folder, found });
    }
  }
  return entries;
}

export class Library implements ReactiveController {
  #given: Sources = { sources: [] };
  #folders: Folder[] = [];
  #releases: (() => void)[] = [];
  /** From the least recently asked for. */
  readonly #held = new Map<string, Held>();
  readonly #listed = new Memo<Map<string, Entry>>();
  /** It rises whenever a run that was opened here has changed. */
  revision = 0;

  constructor(
    private readonly host: ReactiveElement,
    private readonly given: () => Sources,
  ) {
    host.addController(this);
  }

  get #entries(): Map<string, Entry> {
    const folders = this.#folders;
    return this.#listed.get([folders, ...folders.map(({ found }) => found)], () => entriesOf(folders));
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
    return [...this.#held.values()].flatMap(({ run }) => run ?? []);
  }

  /** The latest attempts of those of these that are open. */
  openedAmong(names: readonly string[]): Run[] {
    return names
      .filter((name) => this.#entries.has(name))
      .flatMap((name) => this.#held.get(this.#keyOf(name))?.run ?? []);
  }

  get work(): Work[] {
    return this.#folders.map(({ work }) => work);
  }

  /** It differs for runs of one name in different sources. */
  identity(name: string): readonly unknown[] {
    return [name, this.#entries.get(name)?.folder];
  }

  /** It stays open until the sources change, or `trim` finds it stale. */
  async open(name: string, attempt?: number): Promise<Run> {
    const key = this.#keyOf(name, attempt);
    const held = this.#held.get(key) ?? this.#lease(key, this.#entry(name), attempt);
    this.#held.delete(key);
    this.#held.set(key, held);
    return held.opening;
  }

  summary(name: string, signal: AbortSignal): Promise<Summary> {
    const { folder, found } = this.#entry(name);
    return folder.summary(found, signal);
  }

  /** Closes all but the runs that were last asked for. */
  trim(kept = MOST_RUNS_KEPT): void {
    for (const [key, { releases }] of this.#held) {
      if (this.#held.size <= kept) break;
      this.#held.delete(key);
      for (const release of releases) release();
    }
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
  }

  #entry(name: string): Entry {
    const entry = this.#entries.get(name);
    if (!entry) throw new Error(`There is no run named "${name}". The runs: ${this.names.join(", ")}.`);
    return entry;
  }

  /** Not its name, which may pass to another run as the sources answer. */
  #keyOf(name: string, attempt?: number): string {
    const { folder, found } = this.#entry(name);
    return JSON.stringify([this.#folders.indexOf(folder), found.path, attempt]);
  }

  #lease(key: string, { folder, found }: Entry, attempt: number | undefined): Held {
    const lease = folder.lease(found, attempt);
    const held: Held = { opening: lease.opening, releases: [() => lease.release()] };
    const isHeld = (): boolean => this.#held.get(key) === held;
    lease.opening.then(
      (run) => isHeld() && held.releases.push(this.#follow((held.run = run))),
      () => isHeld() && this.#held.delete(key),
    );
    return held;
  }

  #follow(run: Run): () => void {
    let { snapshot } = run;
    this.host.requestUpdate();
    return run.subscribe(() => {
      if (snapshot !== run.snapshot) this.revision++;
      snapshot = run.snapshot;
      this.host.requestUpdate();
    });
  }

  #hold(given: Sources): void {
    const { sources, headers } = given;
    const held = this.#given;
    if (areSame(sources, held.sources) && JSON.stringify(headers) === JSON.stringify(held.headers)) return;
    this.trim(0);
    for (const release of this.#releases) release();
    this.#given = given;
    this.#folders = sources.map((source) => Folder.acquire(source, headers));
    this.#releases = this.#folders.flatMap((folder) => [
      folder.subscribe(() => this.host.requestUpdate()),
      () => folder.release(),
    ]);
  }
}
