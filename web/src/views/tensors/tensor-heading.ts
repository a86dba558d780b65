// A tensor's name and type, above the views that are about it.
import { html, nothing } from "lit";
import { formatShape } from "../../../../wasm/src/text.js";
import type { TensorInfo } from "../../../../wasm/src/types.js";
import type { Scope } from "../../state/scope.js";

/** The line of a program that made a dump's op. */
export function renderSource(source: string | null | undefined): unknown {
  return source ? html`<p class="source muted small"><code>${source}</code></p>` : nothing;
}

export function renderTensorHeading(
  { snapshot }: Scope,
  name: string,
  info: TensorInfo | undefined,
  actions: unknown,
): unknown {
  const kind = snapshot.tensor(name)?.kind;
  const facts = [
    !snapshot.traits.tracesOps && kind !== "other" && kind?.replace("_", " "),
    info?.op,
    info?.dtype,
    info?.shape && formatShape(info.shape),
    snapshot.info.workers.length > 1 && info?.worker,
  ];
  return html`<header class="row">
      <h2 class="title">${name}</h2>
      ${facts.map((fact) => (fact ? html`<span class="badge">${fact}</span>` : nothing))}<span
        class="grow"
      ></span>
      ${actions}
    </header>
    ${renderSource(info?.source)}`;
}
