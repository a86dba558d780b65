// Gets from the core the plan for each worker's digest, and carries one out.
import { columnsOf } from "../../src/answers.js";
import type { Session } from "../../src/session.js";
import { ProgressBar, withProgress } from "../progress.js";
import type { Job, Outcome } from "./job.js";

export interface Plan {
  worker: string;
  kind: "nothing" | "work" | "workIfStopped" | "blocked";
  setAside: string[];
  jobs: Job[];
}

/** Steps are counted once for each worker. */
export interface Report {
  /** Those whose digest was written to. */
  workers: number;
  indexed: number;
  /** Because they cannot be read. */
  skipped: number;
  /** After an interruption. */
  left: number;
  warnings: string[];
}

export function openAndCheck(session: Session): Promise<void> {
  return withProgress(new ProgressBar("Checking"), async (onProgress) => {
    await session.load({ method: "refresh" }, { onProgress });
    await session.ask({ method: "verify", digestOnly: true }, { onProgress });
  });
}

export async function planFor(session: Session, worker: string): Promise<Plan> {
  const answer = await session.ask({ method: "indexPlan", worker });
  const { step, attempt, attemptStart } = columnsOf<keyof Job>(answer);
  const jobs = Array.from(step, (each, row) => ({
    workerName: worker,
    step: each,
    attempt: attempt[row] ?? 0,
    attemptStart: attemptStart[row] ?? 0,
  }));
  return { ...(answer.json as Pick<Plan, "kind" | "setAside">), worker, jobs };
}

export async function planAll(session: Session): Promise<Plan[]> {
  await openAndCheck(session);
  const { workers } = (await session.ask({ method: "info" })).json as { workers: string[] };
  return Promise.all(workers.map((worker) => planFor(session, worker)));
}

export async function carryOut(
  session: Session,
  plan: Plan,
  pool: { perform(jobs: Job[]): AsyncGenerator<Outcome> },
  report: Report,
  goesOn: () => boolean,
): Promise<void> {
  const skippedBefore = report.skipped;
  await session.ask({ method: "indexBegin", worker: plan.worker, now: Date.now() / 1000 });
  for (const path of plan.setAside)
    report.warnings.push(`${path} is damaged or missing, and is rebuilt from the event files.`);
  for await (const outcome of pool.perform(plan.jobs)) {
    if ("record" in outcome)
      await session.ask({ method: "indexAdd", payload: new Uint8Array(outcome.record) });
    else report.warnings.push(outcome.failure);
    report["record" in outcome ? "indexed" : "skipped"]++;
    report.left--;
    if (!goesOn()) break;
  }
  const complete = goesOn();
  await session.ask({ method: "indexEnd", complete, whole: complete && report.skipped === skippedBefore });
  report.workers++;
}
