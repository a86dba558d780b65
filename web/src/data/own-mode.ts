import type { Mode } from "../../../wasm/src/types.js";
import type { Steps } from "./steps.js";

/** A global step by its mode's count, where that is unambiguous. Asked so, the core words its errors as the page would. */
export function inOwnMode(steps: Steps, step: number): { mode?: Mode; step: number } {
  const { mode = "GLOBAL", modeStep = step } = steps.inMode(step) ?? {};
  return mode !== "GLOBAL" && steps.find(mode, modeStep) === step ? { mode, step: modeStep } : { step };
}
