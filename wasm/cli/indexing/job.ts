// Turns one step into a journal record.
import type { Engine } from "../../src/engine.js";
import { TrialError } from "../../src/errors.js";

export interface Job {
  workerName: string;
  step: number;
  attempt: number;
  attemptStart: number;
}

/** A step that cannot be read has the reason in place of a record. */
export type Outcome = { record: ArrayBuffer } | { failure: string };

export async function measure(engine: Engine, job: Job): Promise<Outcome> {
  try {
    return {
      record: (await engine.call({ method: "indexStep", ...job }, new AbortController().signal)).bytes,
    };
  } catch (error) {
    if (!(error instanceof TrialError)) throw error;
    return { failure: error.message };
  }
}

const STEPS_AT_ONCE = 8;

/** On this thread, and in order. */
export async function* measureAll(engine: Engine, jobs: Job[]): AsyncGenerator<Outcome> {
  for (let at = 0; at < jobs.length; at += STEPS_AT_ONCE)
    yield* await Promise.all(jobs.slice(at, at + STEPS_AT_ONCE).map((job) => measure(engine, job)));
}
