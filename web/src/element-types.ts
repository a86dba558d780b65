// The public types of the elements, which `trialscope/elements` ships. They name nothing of Lit's.
import type { Report } from "../../wasm/src/check-types.js";
import type { Mode, Statistic, TrialSource } from "../../wasm/src/types.js";

/** The `detail` of a `trialscope-select` event. */
export interface SelectDetail {
  tensor?: string;
  step?: number;
  mode?: Mode;
  worker?: string;
}

export interface TrialElement extends HTMLElement {
  /** The trial's URL. */
  src?: string;
  /** In place of `src`: anything that `openTrial` takes. */
  source?: TrialSource;
  headers?: Record<string, string>;
  /** The system's by default. */
  theme?: "light" | "dark";
}

interface SelectingElement extends TrialElement {
  tensor?: string;
  step?: number;
  mode?: Mode;
}

export interface ViewerElement extends SelectingElement {
  /** Shown in place of running the checks. */
  report?: Report;
}

export interface ChartElement extends SelectingElement {
  stat?: Statistic;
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
