import { columnsOf } from "./answers.js";
import { sessionOf } from "./trial.js";
import type { Selection, Trial } from "./types.js";

/** When each row of a series was recorded. A log's points have their own times, which the timeline lacks. */
export async function wallTimesOf(
  trial: Trial,
  name: string,
  selection: Selection & { worker: string },
): Promise<Float64Array> {
  return columnsOf<"wallTime">(await sessionOf(trial).ask({ method: "samples", name, ...selection }))
    .wallTime;
}
