// What a download is called, so that files from different runs, steps and workers can be told apart.
import type { Scope } from "../state/scope.js";

/** `step` is global. Without one the file spans the steps, of the chosen mode if there is one. */
export function fileStem(
  { snapshot, library, runName, view, mode }: Scope,
  subject: string,
  { step, worker }: { step?: number; worker?: string } = {},
): string {
  return [
    library.names.length > 1 && runName,
    view.attempt !== undefined && `attempt ${view.attempt}`,
    subject,
    step === undefined ? mode : snapshot.steps.label(step),
    snapshot.info.workers.length > 1 && worker,
  ]
    .filter(Boolean)
    .join(" ");
}
