// An open trial, which follows its job and keeps the checks' verdict up to date.
import type { Report } from "../../../wasm/src/check-types.js";
import { pause } from "../../../wasm/src/pause.js";
import type { Problem, Trial } from "../../../wasm/src/types.js";
import { Observable } from "./observable.js";
import { repeat, restAfter } from "./repeat.js";
import { Snapshot } from "./snapshot.js";
import type { Work } from "./work.js";

const FOLLOW_MS = 1500;
/** A job that was killed never ends, so one that stays silent is asked only at every so many rounds. */
const [ROUNDS_UNTIL_DORMANT, DORMANT_ROUNDS] = [40, 8];
const QUIET_MS = 50;
const QUIET_WAITS = 3;
const MOST_WAITS_FOR_QUIET = 40;

/** Neither is there before the first check is over. */
export interface Diagnosis {
  report?: Report;
  error?: unknown;
}

export class Run extends Observable {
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
    follows: boolean,
  ) {
    super();
    this.#quietRounds = snapshot.isLive ? 0 : ROUNDS_UNTIL_DORMANT;
    this.problems = snapshot.info.problems;
    this.#unsubscribe = snapshot.work.quieted.subscribe(() => {
      if (this.snapshot.hasUnnotedReads) void this.#noteProblems();
    });
    const mayGrow = (): boolean => follows && !this.#isClosed && !this.snapshot.info.ended;
    void repeat(FOLLOW_MS, mayGrow, () => this.#follow());
  }

  /** Takes ownership of `trial`. */
  static async open(name: string, trial: Trial, work: Work, follows: boolean): Promise<Run> {
    try {
      return new Run(name, await Snapshot.take(trial, work), follows);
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

  close(): void {
    this.#isClosed = true;
    this.#unsubscribe();
    void this.snapshot.trial.close();
  }

  async #noteProblems(): Promise<void> {
    this.snapshot.hasUnnotedReads = false;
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
      await trial.refresh();
      this.snapshot = await Snapshot.take(trial, work, earlier);
      this.trouble = undefined;
    } catch (error) {
      this.trouble = error;
    }
    if (before[0] !== this.snapshot) this.#quietRounds = 0;
    if (before[0] !== this.snapshot || before[1] !== this.trouble) this.notify();
    await this.#noteProblems();
  }

  async #check(): Promise<void> {
    const snapshot = (this.#checked = this.snapshot);
    if (this.diagnosis.error) this.#conclude({});
    // The charts go first, and are drawn a little after they are read.
    for (let waits = 0, quiet = 0; quiet < QUIET_WAITS && waits < MOST_WAITS_FOR_QUIET; waits++) {
      await pause(QUIET_MS);
      quiet = snapshot.work.isIdle ? quiet + 1 : 0;
    }
    const start = performance.now();
    try {
      this.#conclude({
        report: await snapshot.read("Checking the run", (trial, options) => trial.check(options)),
      });
    } catch (error) {
      this.#conclude({ error });
    }
    this.#nextCheckAt = performance.now() + restAfter(start);
  }

  #conclude(diagnosis: Diagnosis): void {
    this.diagnosis = diagnosis;
    this.notify();
  }
}
