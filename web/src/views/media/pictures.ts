// A log's encoded images. They are only ever decoded onto a canvas, so one that is really a document cannot run.
import { html, nothing, type TemplateResult } from "lit";
import { guard } from "lit/directives/guard.js";
import { counted } from "../../../../wasm/src/text.js";
import type { ReadOptions, RepeatOptions, Selection, Trial } from "../../../../wasm/src/types.js";

const MOST_SHOWN = 64;
/** A smaller one is enlarged by a whole factor. */
const LEAST_SIDE = 128;

export interface Pictures {
  /** Undefined for one that the browser cannot decode. */
  bitmaps: (ImageBitmap | undefined)[];
  omitted: number;
}

export async function readPictures(
  trial: Trial,
  name: string,
  step: number,
  options: Selection & ReadOptions & RepeatOptions,
): Promise<Pictures> {
  const images = await trial.images(name, step, options);
  const decoded = images
    .slice(0, MOST_SHOWN)
    .map(({ data }) => createImageBitmap(new Blob([data as BlobPart])).catch(() => undefined));
  return { bitmaps: await Promise.all(decoded), omitted: images.length - decoded.length };
}

function canvasOf(bitmap: ImageBitmap, label: string): HTMLCanvasElement {
  const { width, height } = bitmap;
  const factor = Math.ceil(LEAST_SIDE / Math.max(width, height));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", label);
  canvas.title = `${width} × ${height}`;
  canvas.classList.toggle("enlarged", factor > 1);
  canvas.style.width = `${factor * width}px`;
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  return canvas;
}

export function renderPictures({ bitmaps, omitted }: Pictures, label: string): TemplateResult {
  const picture = (bitmap: ImageBitmap | undefined): unknown =>
    bitmap
      ? canvasOf(bitmap, label)
      : html`<p class="notice">This image is damaged, or in a format that this browser lacks.</p>`;
  return html`<div class="pictures row scrolls" tabindex="0">
    ${guard([bitmaps], () => bitmaps.map(picture))}
    ${omitted > 0 ? html`<p class="muted">And ${counted(omitted, "more image")}.</p>` : nothing}
  </div>`;
}
