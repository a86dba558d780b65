// A log's text, as it was written. Markdown and HTML in it stay text.
import { html, nothing, type TemplateResult } from "lit";
import type { TensorValue } from "../../../../wasm/src/types.js";

const MOST_CELLS = 1000;
const MOST_CHARACTERS = 100_000;

export type Text = TensorValue;

export function renderText({ shape, data }: Text): TemplateResult {
  const all = Array.isArray(data) ? data : [];
  const kept = all.slice(0, MOST_CELLS);
  const room = Math.ceil(MOST_CHARACTERS / kept.length);
  const cells = kept.map((text) => (text.length > room ? `${text.slice(0, room)}…` : text));
  const width = shape.length > 1 ? (shape.at(-1) ?? 1) : 1;
  const rows = Array.from({ length: Math.ceil(cells.length / width) || 0 }, (_, row) =>
    cells.slice(row * width, (row + 1) * width),
  );
  const isCut = kept.length < all.length || kept.some(({ length }) => length > room);
  return html`<div class="text scrolls" tabindex="0">
    ${
      cells.length === 1
        ? html`<pre>${cells[0]}</pre>`
        : html`<table>
            ${rows.map(
              (row) =>
                html`<tr>
                  ${row.map((cell) => html`<td>${cell}</td>`)}
                </tr>`,
            )}
          </table>`
    }
    ${isCut ? html`<p class="muted small">This is abridged. <code>trialscope value --json</code> has all of it.</p>` : nothing}
  </div>`;
}
