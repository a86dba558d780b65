// Whether the page keeps up with the run's job.
import { html, nothing } from "lit";
import type { Scope } from "../state/scope.js";

export function renderFollowing({ run, snapshot, view }: Scope): unknown {
  if (!snapshot.isLive || view.attempt !== undefined || run.trouble) return nothing;
  if (run.isFollowed)
    return html`<span class="badge live" title="Its job seems to be running, so the page looks for new steps"
      >following</span
    >`;
  // A log never says that it has ended.
  if (!snapshot.traits.hasEndMarker) return nothing;
  return html`<span
    class="badge"
    title="Its job had not ended, and this copy cannot change. To follow a job, drop its folder on the page."
    >unfinished</span
  >`;
}
