import type { Problem } from "./types.js";

/** As the core gives it. */
export type BareProblem = Omit<Problem, "message">;

export function withMessage(bare: BareProblem): Problem {
  return { ...bare, message: `${bare.file}: ${bare.cause}. ${bare.remedy}` };
}
