import { openTrial } from "../src/node.js";
import { counted } from "../src/text.js";
import type { Trial } from "../src/types.js";
import { printable } from "./output.js";

const MOST_WARNINGS = 5;

export async function withTrial<T>(location: string, use: (trial: Trial) => Promise<T>): Promise<T> {
  const trial = await openTrial(location);
  try {
    return await use(trial);
  } finally {
    await trial.close();
  }
}

/** Tells, on stderr, of the problems that the command has met. */
export async function warnOfProblems(trial: Trial): Promise<void> {
  const { problems } = await trial.info({ checkFiles: false });
  for (const { message } of problems.slice(0, MOST_WARNINGS)) console.error(`warning: ${printable(message)}`);
  if (problems.length > MOST_WARNINGS)
    console.error(`warning: and ${counted(problems.length - MOST_WARNINGS, "more problem")}.`);
}
