import { openTrial } from "../src/node.js";
import type { Trial, TrialSource } from "../src/types.js";
import { warn } from "./output.js";

export interface TrialOptions {
  json?: boolean;
  attempt?: number;
}

export async function withTrial<T>(
  location: TrialSource,
  { attempt }: TrialOptions,
  use: (trial: Trial) => Promise<T>,
): Promise<T> {
  const trial = await openTrial(location, { attempt });
  try {
    return await use(trial);
  } finally {
    await trial.close();
  }
}

/** Tells, on stderr, of the problems that the command has met. */
export async function warnOfProblems(trial: Trial): Promise<void> {
  warn((await trial.info({ checkFiles: false })).problems.map(({ message }) => message));
}
