// The runs in one source. All the elements on a source share its folder, which closes when the last lets go.
import {
  findRuns,
  openSweep,
  openTrial,
  type Run as FoundRun,
  type Trial,
  type TrialSource,
} from "../../../wasm/src/entries/browser.js";
import { TrialError } from "../../../wasm/src/errors.js";
import { isFixed } from "./fixed.js";
import { Observable } from "./observable.js";
import { repeat } from "./repeat.js";
import { Run } from "./run.js";
import { preparedFor, type Prepared } from "./sweep/prepared.js";
import { Survey } from "./survey.js";
import { Work } from "./work.js";

const SEARCH_AGAIN_MS = 5000;
/** An element that is moved is removed and put back. */
const LINGER_MS = 100;

export type Headers = Record<string, string> | undefined;

export interface Lease {
  opening: Promise<Run>;
  release(): void;
}

const folders = new Map<unknown, Folder>();

function keyOf(source: TrialSource, headers: Headers): unknown {
  if (typeof source !== "string" && !(source instanceof URL)) return source;
  const address = URL.canParse(source, document.baseURI)
    ? new URL(source, document.baseURI).href
    : String(source);
  return JSON.stringify([address.replace(/\/+$/, ""), headers]);
}

function runsOf({ runs, sources }: Prepared): FoundRun[] {
  return runs.map(({ name, path, format, error }) => {
    const source = sources.get(name);
    const lack = new TrialError("not_found", error ?? `This report holds nothing of ${name}.`);
    return {
      name,
      path,
      format,
      open: (options) => (source ? openTrial(source, options) : Promise.reject(lack)),
    };
  });
}

const haveSamePaths = (a: readonly { path: string }[], b: readonly { path: string }[] = []): boolean =>
  a.length === b.length && a.every(({ path }, at) => path === b[at]?.path);

export class Folder extends Observable {
  readonly work = new Work();
  /** Undefined until the first search is over. */
  found?: readonly FoundRun[];
  error: unknown;
  /** Only once it has been asked for. */
  survey?: Survey;
  readonly prepared?: Prepared;

  #users = 0;
  readonly #runs = new Map<string, { opening: Promise<Run>; users: number }>();
  readonly #closing = new AbortController();

  private constructor(
    private readonly key: unknown,
    private readonly source: TrialSource,
    private readonly headers: Headers,
  ) {
    super();
    this.prepared = preparedFor(source);
    this.found = this.prepared && runsOf(this.prepared);
    if (this.found) return;
    void this.search();
    // A log may have runs inside it, and a trial has none.
    const isOneTrial = (): boolean => this.found?.[0]?.path === "" && this.found[0].format !== "tensorboard";
    const mayGainRuns = (): boolean =>
      !this.#closing.signal.aborted && !isOneTrial() && !this.survey && !(this.found && isFixed(source));
    void repeat(SEARCH_AGAIN_MS, mayGainRuns, () => this.#searchQuietly());
  }

  /** Release it when you are done. */
  static acquire(source: TrialSource, headers: Headers): Folder {
    const key = keyOf(source, headers);
    const folder = folders.get(key) ?? new Folder(key, source, headers);
    folders.set(key, folder);
    folder.#users++;
    return folder;
  }

  release(): void {
    setTimeout(() => {
      if (--this.#users > 0) return;
      folders.delete(this.key);
      this.#closing.abort();
    }, LINGER_MS);
  }

  async search(): Promise<void> {
    const { source, headers } = this;
    this.error = undefined;
    this.notify();
    try {
      const found = await this.work.track(
        "Looking for runs",
        (options) => findRuns(source, { headers, ...options }),
        this.#closing.signal,
      );
      // Only for the error, which says what the folder is instead.
      if (found.length === 0) await (await openTrial(source, { headers })).close();
      this.found = found;
    } catch (error) {
      this.error = error;
    }
    this.notify();
  }

  /** The latest attempt by default. The run closes when its last lease is released. */
  lease(found: FoundRun, attempt?: number): Lease {
    const key = JSON.stringify([found.path, attempt]);
    const shared = this.#runs.get(key) ?? { opening: this.#open(found, attempt), users: 0 };
    const forget = (): unknown => this.#runs.get(key) === shared && this.#runs.delete(key);
    this.#runs.set(key, shared);
    shared.users++;
    shared.opening.catch(forget);
    const release = (): void => {
      if (--shared.users > 0) return;
      forget();
      shared.opening.then(
        (run) => run.close(),
        () => undefined,
      );
    };
    return { opening: shared.opening, release: () => void setTimeout(release, LINGER_MS) };
  }

  /** From now on the survey looks for new runs too. */
  beginSurvey(): void {
    const { source, headers, prepared } = this;
    if (this.survey || !this.found) return;
    this.survey = new Survey({
      open: () => openSweep(source, { headers }),
      prepared,
      mayChange: !isFixed(source),
      onRuns: async (runs) => {
        if (!haveSamePaths(runs, this.found)) await this.#searchQuietly();
      },
      closing: this.#closing.signal,
    });
    this.survey.subscribe(() => this.notify());
    this.notify();
  }

  async #open(found: FoundRun, attempt: number | undefined): Promise<Run> {
    const trial = await this.work.track(
      `Opening ${found.name}`,
      (options) => found.open({ attempt, ...options }),
      this.#closing.signal,
    );
    const openAgain = (): Promise<Trial> => found.open({ attempt });
    return Run.open(found.name, trial, this.work, !this.prepared && !isFixed(this.source), openAgain);
  }

  /** A job may start after the page has. */
  async #searchQuietly(): Promise<boolean> {
    if (!this.found && !this.error) return false;
    const found = await findRuns(this.source, { headers: this.headers }).catch(() => []);
    if (found.length > 0 && !haveSamePaths(found, this.found)) {
      this.found = found;
      this.error = undefined;
      this.notify();
    }
    return true;
  }
}
