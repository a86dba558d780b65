// The runs in all of an element's sources, held for as long as the element is on a page.
import type { ReactiveController, ReactiveElement } from "lit";
import type { Report } from "../../../wasm/src/check-types.js";
import { TrialError } from "../../../wasm/src/errors.js";
import type { Trial, TrialSource } from "../../../wasm/src/types.js";
import { Folder, type Headers } from "../data/folder.js";
import type { Run } from "../data/run.js";
import type { SweepState } from "../data/sweep/state.js";
import { Cancelled, type Work } from "../data/work.js";
import { Census, type Entry } from "./census.js";
import { areSame, Memo } from "./memo.js";
import { Reach } from "./reach.js";

/** Each takes some megabytes, and asks its job for news. */
const MOST_RUNS_KEPT = 8;
/** After so many, only a summary can recommend a run. */
const MOST_PASSED_OVER = 8;
const MOST_NAMES_TOLD = 8;

export interface Sources {
  sources: readonly TrialSource[];
  headers?: Headers;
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
  readonly #names = new Memo<readonly string[]>();
  #census = this.#newCensus();
  #isSurveying = false;
  /** The run that is shown when none is named, and those that proved empty or unreadable. */
  #first?: string;
  readonly #passedOver = new Set<string>();
  #beganWithSeveral?: boolean;
  /** It rises whenever a run that was opened here has changed. */
  revision = 0;
  readonly reach = new Reach(() => this.host.requestUpdate());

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

  get names(): readonly string[] {
    const entries = this.#entries;
    return this.#names.get([entries], () => [...entries.keys()]);
  }

  /** It is empty until `survey` is called. */
  get sweep(): SweepState {
    return this.#census.state;
  }

  /** Runs that are found later do not count, so that they change nobody's view. */
  get beganWithSeveral(): boolean {
    return this.#beganWithSeveral ?? false;
  }

  get isPrepared(): boolean {
    return this.#folders.some(({ prepared }) => prepared);
  }

  get isSearching(): boolean {
    return this.#folders.some(({ found, error }) => !found && !error);
  }

  get errors(): unknown[] {
    return this.#folders.map(({ error }) => error).filter(Boolean);
  }

  /** Of folders that could not be searched. */
  get warnings(): string[] {
    return this.#folders.flatMap(({ survey }) => survey?.warning ?? []);
  }

  get work(): Work[] {
    return this.#folders.map(({ work }) => work);
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  /** The run of that name, or else the one that the subfolder of that name is part of. */
  holderOf(name: string): string | undefined {
    if (this.has(name)) return name;
    const isLog = (each: string): boolean => this.#entries.get(each)?.found.format === "tensorboard";
    for (let end = name.lastIndexOf("/"); end > 0; end = name.lastIndexOf("/", end - 1))
      if (isLog(name.slice(0, end))) return name.slice(0, end);
    const [only = "", other] = this.names;
    return other === undefined && isLog(only) && this.#entry(only).found.path === "" ? only : undefined;
  }

  /** The run to show when `wanted` is asked for, which may be a name that none has. Undefined until that is known. */
  nameFor(wanted: string | undefined): string | undefined {
    if (wanted !== undefined && this.has(wanted)) return wanted;
    if (this.isSearching || this.names.length === 0) return undefined;
    if (wanted !== undefined) return this.holderOf(wanted) ?? wanted;
    // A run that is found later must not take its place.
    const kept = this.#first !== undefined && this.has(this.#first) ? this.#first : undefined;
    if (kept !== undefined && !this.#passedOver.has(kept)) return kept;
    return (this.#first = this.names.find((name) => this.#mayHoldData(name)) ?? kept ?? this.names[0]);
  }

  /** What was worked out for the run beforehand, if anything was. */
  preparedOf(name: string): { report?: Report; leftOut?: string } {
    const { folder, found } = this.#entries.get(name) ?? {};
    if (!found || !folder?.prepared) return {};
    return {
      report: folder.prepared.reports.get(found.name),
      leftOut: folder.prepared.leftOut.get(found.name),
    };
  }

  /** From now on `sweep` is kept up to date. */
  survey(): void {
    if (this.#isSurveying) return;
    this.#isSurveying = true;
    this.#onFolderChange();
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
    if (attempt === undefined)
      held.opening.then(
        ({ snapshot }) => snapshot.tensors.length === 0 && this.#passOver(name),
        (error: unknown) => error instanceof Cancelled || this.#passOver(name),
      );
    return held.opening;
  }

  /** The run is open only meanwhile. */
  async visit<T>(
    name: string,
    use: (trial: Trial, work: Work) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const { folder, found } = this.#entry(name);
    const trial = await found.open({ signal });
    try {
      return await use(trial, folder.work);
    } finally {
      await trial.close();
    }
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
    for (const { survey } of this.#folders) if (survey?.error) void survey.look();
    this.#onFolderChange();
  }

  hostConnected(): void {
    this.host.requestUpdate();
  }

  hostDisconnected(): void {
    this.host.requestUpdate();
  }

  hostUpdate(): void {
    this.#hold(this.host.isConnected ? this.given() : { sources: [] });
    if (!this.isSearching && this.names.length > 0) this.#beganWithSeveral ??= this.names.length > 1;
  }

  #newCensus(): Census {
    return new Census(() => this.host.requestUpdate());
  }

  #onFolderChange(): void {
    this.host.requestUpdate();
    if (!this.#isSurveying) return;
    for (const folder of this.#folders) folder.beginSurvey();
    this.#census.take(this.#entries, !this.isSearching);
  }

  #mayHoldData(name: string): boolean {
    if (this.#passedOver.has(name)) return false;
    const summary = this.sweep.row(name)?.summary;
    return summary ? summary.lastStep !== undefined : this.#passedOver.size < MOST_PASSED_OVER;
  }

  #passOver(name: string): void {
    if (name !== this.#first || this.names.length < 2) return;
    this.#passedOver.add(name);
    this.host.requestUpdate();
  }

  #entry(name: string): Entry {
    const entry = this.#entries.get(name);
    if (entry) return entry;
    const { names } = this;
    const told = names.slice(0, MOST_NAMES_TOLD).join(", ") + (names.length > MOST_NAMES_TOLD ? ", …" : ".");
    throw new TrialError("not_found", `There is no run named "${name}". The runs: ${told}`);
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
    this.#census = this.#newCensus();
    this.#isSurveying = false;
    this.#first = this.#beganWithSeveral = undefined;
    this.#passedOver.clear();
    this.#folders = sources.map((source) => Folder.acquire(source, headers));
    this.#releases = this.#folders.flatMap((folder) => [
      folder.subscribe(() => this.#onFolderChange()),
      () => folder.release(),
    ]);
  }
}
