// Why a source cannot be opened, and what may be done about it.
import { html, nothing, type TemplateResult } from "lit";
import { messageOf } from "../../../wasm/src/errors.js";
import type { TrialSource } from "../../../wasm/src/types.js";
import { isFixed } from "../data/fixed.js";
import { Cancelled } from "../data/work.js";
import { mayPass } from "../ui/reading.js";

const isAddress = (source: TrialSource): source is string | URL =>
  typeof source === "string" || source instanceof URL;

/** Without its query or password, which may be secrets. */
function addressOf(source: string | URL): string[] {
  if (!URL.canParse(source, document.baseURI)) return [];
  const { protocol, host, pathname } = new URL(source, document.baseURI);
  return [`${protocol}//${host}${pathname}`];
}

/** `choices` are the ways to something else. */
export function renderFailure(
  errors: readonly unknown[],
  sources: readonly TrialSource[],
  retry: () => void,
  choices: unknown,
): TemplateResult {
  // A picked file will read the same way again.
  const mayDiffer = sources.some((source) => isAddress(source) || !isFixed(source));
  const mayHelp = errors.some((error) => error instanceof Cancelled || (mayDiffer && mayPass(error)));
  const addresses = sources.filter(isAddress).flatMap(addressOf);
  return html`<div class="card stack message" role="alert">
    <h2 class="title">This cannot be opened</h2>
    ${errors.map((error) => html`<p>${messageOf(error)}</p>`)}
    ${
      addresses.length > 0
        ? html`<details class="muted small">
            <summary>Where the page looked</summary>
            ${addresses.map((address) => html`<p><code>${address}</code></p>`)}
          </details>`
        : nothing
    }
    <div class="row">${mayHelp ? html`<button @click=${retry}>Try again</button>` : nothing}${choices}</div>
  </div>`;
}
