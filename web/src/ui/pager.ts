// Which part of a long row of things is on screen, and the way to the rest.
import { html, nothing } from "lit";
import { grouped } from "../../../wasm/src/text.js";
import { clamp } from "../data/sorted.js";
import { iconButton } from "./widgets.js";

export interface Page {
  start: number;
  stop: number;
  size: number;
  total: number;
}

/** The page that holds `place`, or else the nearest. */
export function pageOf(place: number, size: number, total: number): Page {
  const start = size * Math.floor(clamp(place, 0, total - 1) / size);
  return { start, stop: Math.min(total, start + size), size, total };
}

/** `go` takes the first place of another page. Things count from `base`, as indices do from 0. */
export function renderPager(
  things: string,
  { start, stop, size, total }: Page,
  go: (place: number) => void,
  base = 1,
): unknown {
  if (stop - start >= total) return nothing;
  const noun = things.toLowerCase();
  const [first, last, all] = [start + base, stop - 1 + base, total].map(grouped);
  return html`<span class="row pair small muted">
    <span>${things} ${first === last ? first : `${first} to ${last}`} of ${all}</span>
    ${iconButton("left", `Earlier ${noun}`, () => go(Math.max(0, start - size)), start === 0)}
    ${iconButton("right", `Later ${noun}`, () => go(stop), stop === total)}
  </span>`;
}
