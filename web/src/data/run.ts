// An open trial, which follows its job and keeps the checks' verdict up to date.
import type { Report } from "../../../wasm/src/check-types.js";
import type { TrialError } from "../../../wasm/src/errors.js";
import { pause } from "../../../wasm/src/pause.js";
import type { Problem, Trial } from "../../../wasm/src/types.js";
import { Observable } from "./observable.js";
import { repeat, restAfter } from "./repeat.js";
import { Snapshot } from "./snapshot.js";
import type { Work } from "./work.js";

const FOLLOW_MS = 1500;
/** A run that has ended or stays silent may yet be resumed or run again, and is asked at every so many rounds. */
const [ROUNDS_UNTIL_DORMANT, DORMANT_ROUNDS] = [40, 3];
const MOST_WAIT_FOR_CHARTS_MS = 2000;

/** Neither is there before the first check is over. */
export interface Diagnosis {
  report?: Report;
  error?: unknown;
}

export class Run extends Observable {
  /** When another run was found in this one's place, until the reader has been told. */
  replacedAt?: Date;
  diagnosis: Diagnosis = {};
  /** Why the last refresh failed, if it did. */
  trouble: unknown;
  /** Reading finds more of them than opening does. */
  problems: readonly Problem[];

  readonly #unsubscribe: () => void;
  #isClosed = false;
  #checked?: Snapshot;
  #checking?: Promise<void>;
  #nextCheckAt = 0;
  #quietRounds: number;

  private constructor(
    readonly name: string,
    public snapshot: Snapshot,
    /** False where its source cannot change. */
    readonly isFollowed: boolean,
    private readonly openAgain: () => Promise<Trial>,
  ) {
    super();
    this.#quietRounds = snapshot.isLive ? 0 : ROUNDS_UNTIL_DORMANT;
    this.problems = snapshot.info.problems;
    this.#unsubscribe = snapshot.work.quieted.subscribe(() => {
      if (this.snapshot.hasUnnotedReads) void this.#noteReads();
    });
    const mayChange = (): boolean => isFollowed && !this.#isClosed;
    void repeat(FOLLOW_MS, mayChange, () => this.#follow());
  }

  /** Takes ownership of `trial`, and of any that `openAgain` gives. */
  static async open(
    name: string,
    trial: Trial,
    work: Work,
    follows: boolean,
    openAgain: () => Promise<Trial>,
  ): Promise<Run> {
    try {
      return new Run(name, await Snapshot.take(trial, work), follows, openAgain);
    } catch (error) {
      await trial.close();
      throw error;
    }
  }

  /** From now on the verdict is wanted. */
  diagnose(): void {
    if (!this.#checked) this.check();
  }

  check(): void {
    this.#checking ??= this.#check().finally(() => (this.#checking = undefined));
  }

  /** Reads everything again, as after damaged files have been mended. */
  async refresh(): Promise<void> {
    await this.#refresh(undefined);
    if (this.#checked) this.check();
  }

  dismissReplacement(): void {
    this.replacedAt = undefined;
    this.notify();
  }

  close(): void {
    this.#isClosed = true;
    this.#unsubscribe();
    void this.snapshot.trial.close();
  }

  /** A read that meets another run's files refreshes the trial, and the rest of the page must follow at once. */
  async #noteReads(): Promise<void> {
    const { snapshot } = this;
    snapshot.hasUnnotedReads = false;
    const { replacements } = await snapshot.trial.revision().catch(() => snapshot.revision);
    await (replacements === snapshot.revision.replacements ? this.#noteProblems() : this.refresh());
  }

  async #noteProblems(): Promise<void> {
    const { problems } = await this.snapshot.trial.info({ checkFiles: false }).catch(() => this);
    if (JSON.stringify(problems) === JSON.stringify(this.problems)) return;
    this.problems = problems;
    this.notify();
  }

  async #follow(): Promise<boolean> {
    // A refresh would wait for the check, and every chart for the refresh.
    if (this.#checking) return true;
    if (++this.#quietRounds > ROUNDS_UNTIL_DORMANT && this.#quietRounds % DORMANT_ROUNDS !== 0) return true;
    await this.#refresh(this.snapshot);
    const isOutdated = this.#checked !== undefined && this.#checked !== this.snapshot;
    if (isOutdated && (this.snapshot.info.ended || performance.now() > this.#nextCheckAt)) this.check();
    return !this.trouble;
  }

  async #refresh(earlier: Snapshot | undefined): Promise<void> {
    const { trial, work } = this.snapshot;
    const before = [this.snapshot, this.trouble];
    try {
      const current = await trial.refresh().then(
        () => trial,
        (error: unknown) => this.#successor(error),
      );
      this.#show(await Snapshot.take(current, work, current === trial ? earlier : undefined));
      this.trouble = undefined;
    } catch (error) {
      this.trouble = error;
    }
    if (before[0] !== this.snapshot) this.#quietRounds = 0;
    if (before[0] !== this.snapshot || before[1] !== this.trouble) this.notify();
    await this.#noteProblems();
  }

  /** A trial cannot be refreshed into a log, nor a log into a trial. */
  async #successor(error: unknown): Promise<Trial> {
    if ((error as Partial<TrialError>).code !== "not_a_trial") throw error;
    return this.openAgain().catch(() => Promise.reject(error as Error));
  }

  #show(snapshot: Snapshot): void {
    const earlier = this.snapshot;
    const isAnother =
      snapshot.trial !== earlier.trial || snapshot.revision.replacements !== earlier.revision.replacements;
    const isResumed =
      snapshot.info.attempts !== earlier.info.attempts || (earlier.info.ended && !snapshot.info.ended);
    this.snapshot = snapshot;
    if (snapshot.trial !== earlier.trial) void earlier.trial.close();
    if (this.#isClosed) void snapshot.trial.close();
    if (isAnother) this.replacedAt = new Date();
    if (!isAnother && !isResumed) return;
    this.diagnosis = {};
    this.#nextCheckAt = 0;
  }

  async #check(): Promise<void> {
    const snapshot = (this.#checked = this.snapshot);
    if (this.diagnosis.error) this.#conclude({});
    // The reads that this task begins go first. The check then runs while they are drawn.
    await pause(0);
    await snapshot.work.idle(MOST_WAIT_FOR_CHARTS_MS);
    const start = performance.now();
    const diagnosis = await snapshot
      .read("Checking the run", (trial, options) => trial.check(options))
      .then(
        (report) => ({ report }),
        (error: unknown) => ({ error }),
      );
    // A verdict on another run than the one on screen waits for the next round.
    const { replacements } = await snapshot.trial.revision().catch(() => this.snapshot.revision);
    if (snapshot.trial !== this.snapshot.trial || replacements !== this.snapshot.revision.replacements)
      return;
    this.#conclude(diagnosis);
    this.#nextCheckAt = performance.now() + restAfter(start);
  }

  #conclude(diagnosis: Diagnosis): void {
    this.diagnosis = diagnosis;
    this.notify();
  }
}
