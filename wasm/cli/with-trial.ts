import { openTrial } from "../src/entries/node.js";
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

/** Tells, on stderr, of the problems that the command has met. Give `run` where there are several. */
export async function warnOfProblems(trial: Trial, run?: string): Promise<void> {
  const { problems } = await trial.info({ checkFiles: false });
  warn(problems.map(({ message }) => (run === undefined ? message : `${run}: ${message}`)));
}
