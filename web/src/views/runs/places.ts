// Where a click in the table of runs leads.
import type { ViewState } from "../../state/view-state.js";

/** Its findings come first there. A place in another run means nothing in this one. */
export function overviewOf(run: string): ViewState {
  return {
    view: "overview",
    run,
    attempt: undefined,
    step: undefined,
    zoom: undefined,
    worker: undefined,
    mode: undefined,
  };
}
