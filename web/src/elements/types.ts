// The public types of the elements, which `trialscope/elements` ships. They name nothing of Lit's.
import type { Report } from "../../../wasm/src/check-types.js";
import type { Mode, Statistic, TrialSource } from "../../../wasm/src/types.js";

/** What an element shows, and the `detail` of a `trialscope-select` event. */
export interface SelectDetail {
  /** Its name, where the source is a folder of runs. */
  run?: string;
  tensor?: string;
  /** By the count of `mode`, or global if there is none. */
  step?: number;
  mode?: Mode;
  worker?: string;
}

export interface TrialElement extends HTMLElement, SelectDetail {
  /** The URL of a trial, or of a folder of runs. */
  src?: string;
  /** In place of `src`: anything that `findRuns` takes. */
  source?: TrialSource;
  headers?: Record<string, string>;
  /** The system's by default. */
  theme?: "light" | "dark";
}

export interface ViewerElement extends TrialElement {
  /** Shown in place of running the checks. */
  report?: Report;
}

export interface ChartElement extends TrialElement {
  stat?: Statistic | "rms" | "peak" | "sparsity";
}

declare global {
  interface HTMLElementTagNameMap {
    "trialscope-viewer": ViewerElement;
    "trialscope-chart": ChartElement;
    "trialscope-findings": TrialElement;
  }
  interface GlobalEventHandlersEventMap {
    "trialscope-select": CustomEvent<SelectDetail>;
  }
}
