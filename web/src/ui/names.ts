// Long names in little room. Their numbers tell one layer from another, so the words between them give way.
import { html, type TemplateResult } from "lit";

/** Cutting a shorter word would save nothing. */
const LEAST_CUT = 3;

/** Words at the even places, and numbers between them. An output's place belongs to the last word. */
const piecesOf = (name: string): string[] => name.split(/(?<!put_\d*)(\d+)/);

/** Without `count` characters: those of the first word go first. The last word keeps its end, and any other its start. */
function without(pieces: readonly string[], count: number): string {
  let left = count;
  const cut = pieces.map((piece, at) => {
    if (at % 2 === 1 || piece.length < LEAST_CUT || left <= 0) return piece;
    const kept = Math.max(1, piece.length - left - 1);
    left -= piece.length - kept - 1;
    if (at === pieces.length - 1) return `…${piece.slice(-kept)}`;
    return `${piece.slice(0, kept).replace(/^[._/]$/, "")}…`;
  });
  return left > 0 ? `…${cut.join("").slice(left + 1)}` : cut.join("");
}

/** As much of a name as fits, for a canvas. */
export function shortened(name: string, fits: (text: string) => boolean): string {
  if (fits(name)) return name;
  const pieces = piecesOf(name);
  let [tooFew, enough] = [0, name.length];
  while (enough - tooFew > 1) {
    const count = (tooFew + enough) >>> 1;
    if (fits(without(pieces, count))) enough = count;
    else tooFew = count;
  }
  return without(pieces, enough);
}

/** The same in a line of the page, where the layout does the cutting. */
export function cutName(name: string): TemplateResult {
  const pieces = piecesOf(name);
  const last = pieces.length - 1;
  if (last === 0) return html`<span class="cut start"><bdi>${name}</bdi></span>`;
  const kindOf = (piece: string, at: number): string =>
    at % 2 === 1 || piece.length < LEAST_CUT ? "" : `cut ${at === last ? "start" : at === 0 ? "first" : ""}`;
  const renderPiece = (piece: string, at: number): TemplateResult =>
    html`<span class=${kindOf(piece, at)} aria-hidden="true"><bdi data-text=${piece}></bdi></span>`;
  // The pieces are only drawn, so that the name stays one text to find, copy and hear.
  return html`<span class="pieces">${pieces.map(renderPiece)}<span class="whole">${name}</span></span>`;
}
