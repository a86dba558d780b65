// The summaries and verdicts of the runs in one source, kept up to date.
import type { JudgedRun, RunGroups, RunSummary, RunVerdict, Sweep } from "../../../wasm/src/sweep-types.js";
import { Observable } from "./observable.js";
import { repeat } from "./repeat.js";
import type { Prepared } from "./sweep/prepared.js";

const FOLLOW_MS = 2000;
const LEAST_REDRAW_MS = 200;
/** A redraw costs more with each run, so it waits longer too. */
const REDRAW_MS_A_RUN = 0.1;

export interface Surveyed {
  open(): Promise<Sweep>;
  prepared?: Prepared;
  mayChange: boolean;
  /** It is given each round's runs before anyone else hears of them. */
  onRuns(runs: readonly RunSummary[]): Promise<void>;
  closing: AbortSignal;
}

export class Survey extends Observable {
  /** By path. Once all have been read, a change makes a new map. */
  summaries = new Map<string, RunSummary>();
  /** By the summary's name, and likewise. */
  verdicts = new Map<string, RunVerdict>();
  isRead = false;
  isChecked = false;
  /** Why the last round failed, if it did. */
  error: unknown;
  /** Why runs may be missing, if they may. */
  warning?: string;

  #sweep?: Promise<Sweep>;
  #round?: Promise<boolean>;
  #redraw?: ReturnType<typeof setTimeout>;

  constructor(private readonly source: Surveyed) {
    super();
    const { prepared, mayChange, closing } = source;
    closing.addEventListener(
      "abort",
      () => void this.#sweep?.then((sweep) => sweep.close()).catch(() => undefined),
    );
    if (prepared) {
      this.#addSummaries(prepared.runs);
      this.#addVerdicts(prepared.verdicts);
      this.isRead = this.isChecked = true;
      return;
    }
    const isDue = (): boolean => mayChange && !closing.aborted;
    void this.look().then(() => repeat(FOLLOW_MS, isDue, () => this.look()));
  }

  /** Gives false if it failed. */
  look(): Promise<boolean> {
    return (this.#round ??= this.#look().finally(() => (this.#round = undefined)));
  }

  async group(runs: readonly JudgedRun[]): Promise<RunGroups> {
    return (await this.#open()).group(runs);
  }

  override notify(): void {
    clearTimeout(this.#redraw);
    this.#redraw = undefined;
    super.notify();
  }

  #open(): Promise<Sweep> {
    return (this.#sweep ??= this.source.open().catch((error: unknown) => {
      this.#sweep = undefined;
      throw error;
    }));
  }

  #addSummaries(batch: readonly RunSummary[]): void {
    for (const summary of batch) this.summaries.set(summary.path, summary);
  }

  #addVerdicts(batch: Prepared["verdicts"]): void {
    for (const { name, verdict } of batch) this.verdicts.set(name, verdict);
  }

  #notifySoon(): void {
    const delay = Math.max(LEAST_REDRAW_MS, REDRAW_MS_A_RUN * this.summaries.size);
    this.#redraw ??= setTimeout(() => this.notify(), delay);
  }

  async #look(): Promise<boolean> {
    const { error, warning } = this;
    let hasChanged = false;
    try {
      const sweep = await this.#open();
      hasChanged = await (this.isChecked ? this.#lookAgain(sweep) : this.#lookFirst(sweep));
      this.error = undefined;
    } catch (thrown) {
      this.error = thrown;
    }
    if (hasChanged || error !== this.error || warning !== this.warning) this.notify();
    return !this.error;
  }

  async #runs(sweep: Sweep, onBatch?: (batch: RunSummary[]) => void): Promise<RunSummary[]> {
    let warning: string | undefined;
    const runs = await sweep.runs({
      signal: this.source.closing,
      onBatch,
      onWarning: (given) => (warning = given),
    });
    this.warning = warning;
    return runs;
  }

  /** Each result is shown as it comes. */
  async #lookFirst(sweep: Sweep): Promise<boolean> {
    const signal = this.source.closing;
    const showing =
      <Item>(add: (batch: Item[]) => void) =>
      (batch: Item[]): void => {
        add(batch);
        this.#notifySoon();
      };
    const runs = await this.#runs(
      sweep,
      showing((batch) => this.#addSummaries(batch)),
    );
    await this.source.onRuns(runs);
    this.summaries = new Map(runs.map((run) => [run.path, run]));
    this.isRead = true;
    this.notify();
    // The grouping that this starts goes ahead of the checks.
    await this.#open();
    const onBatch = showing<Required<JudgedRun>>((batch) => this.#addVerdicts(batch));
    this.#addVerdicts(await sweep.verdicts({ signal, onBatch }));
    return (this.isChecked = true);
  }

  /** All changes at once, so that no run is seen with another moment's verdict. */
  async #lookAgain(sweep: Sweep): Promise<boolean> {
    const signal = this.source.closing;
    const runs = await this.#runs(sweep);
    if (runs.length === this.summaries.size && runs.every((run) => this.summaries.get(run.path) === run))
      return this.source.onRuns(runs).then(() => false);
    const judged = await sweep.verdicts({ signal });
    await this.source.onRuns(runs);
    this.summaries = new Map(runs.map((run) => [run.path, run]));
    this.verdicts = new Map(judged.map(({ name, verdict }) => [name, verdict]));
    return true;
  }
}
