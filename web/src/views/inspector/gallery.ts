// Images, feature maps and convolution filters, a page of them at a time.
import { property } from "lit/decorators.js";
import { CanvasChart } from "../../charts/canvas-chart.js";
import { bitmapOf, faultLegend, GREYS, paintBitmap, pixelOf } from "../../charts/heat.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "../../charts/spec.js";
import { clamp } from "../../data/sorted.js";
import type { Table } from "../../ui/download.js";
import { capitalised } from "../../ui/format.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { colouringOf, type Colouring } from "./colouring.js";
import { readElements, sampleStem, type Sample } from "./sample.js";
import type { Tiling } from "./tiling.js";
import { pageAround } from "./window.js";

const MOST_TILES = 64;
const MOST_ELEMENTS = 1 << 19;
const GAP = 6;
const MOST_HEIGHT = 420;
const CARD_PADDING = 26;

interface Page {
  tiling: Tiling;
  /** Along the tiles' axis. */
  first: number;
  count: number;
  total: number;
  height: number;
  width: number;
  numbers: Float64Array;
  /** Between neighbours along the tiles, y, x and the colours. */
  strides: readonly number[];
}

interface Grid {
  columns: number;
  width: number;
  height: number;
}

function gridFor({ count, width, height }: Page, sheet: Pick<Sheet, "width" | "height">): Grid {
  const zoomFor = (columns: number): number =>
    Math.min(
      ((sheet.width - 12) / columns - GAP) / width,
      (sheet.height / Math.ceil(count / columns) - GAP) / height,
    );
  const columns = Array.from({ length: count }, (_, at) => at + 1).reduce((best, each) =>
    zoomFor(each) >= zoomFor(best) ? each : best,
  );
  return {
    columns,
    width: Math.floor(width * zoomFor(columns)),
    height: Math.floor(height * zoomFor(columns)),
  };
}

function tileBitmap(
  { tiling, numbers, strides, width, height }: Page,
  tile: number,
  colouring: Colouring,
): HTMLCanvasElement {
  const [ofTile = 0, ofY = 0, ofX = 0, ofColour = 0] = strides;
  const channel = (at: number): number => Math.round(255 * colouring.share(numbers[at] ?? NaN));
  return bitmapOf(width, height, (pixels) => {
    for (let pixel = 0; pixel < pixels.length; pixel++) {
      const at = tile * ofTile + Math.floor(pixel / width) * ofY + (pixel % width) * ofX;
      const sum =
        (numbers[at] ?? NaN) +
        (tiling.colour === undefined
          ? 0
          : (numbers[at + ofColour] ?? NaN) + (numbers[at + 2 * ofColour] ?? NaN));
      pixels[pixel] =
        tiling.colour === undefined || !Number.isFinite(sum)
          ? colouring.pixel(sum)
          : pixelOf(channel(at), channel(at + ofColour), channel(at + 2 * ofColour));
    }
  });
}

@element("trs-gallery")
export class Gallery extends CanvasChart<Page> {
  @property({ attribute: false }) sample!: Sample;
  @property({ attribute: false }) tiling!: Tiling;
  @property({ attribute: false }) index: readonly number[] = [];

  #grid?: Grid;
  #faults = 0;

  protected override question(): Question<Page> {
    const { sample, tiling, index } = this;
    const shape = sample.info.shape ?? [];
    const axes = [tiling.tile, tiling.y, tiling.x, tiling.colour];
    const [total = 1, height = 1, width = 1, colours = 1] = axes.map((axis) => shape[axis ?? -1]);
    const pageSize = clamp(Math.floor(MOST_ELEMENTS / (height * width * colours)), 1, MOST_TILES);
    const slice = shape.map((size, axis) =>
      pageAround(index[axis] ?? 0, axis === tiling.tile ? pageSize : axes.includes(axis) ? size : 1, size),
    );
    const [first = 0, stop = 1] = slice[tiling.tile ?? -1] ?? [];
    const strideOf = (axis = Infinity): number =>
      slice.slice(axis + 1).reduce((product, [start, end]) => product * (end - start), 1);
    const ask = async (signal: AbortSignal): Promise<Page> => {
      const elements = await readElements(sample, slice, signal);
      const numbers = new Float64Array(elements.length).map((_, at) => elements.number(at));
      return {
        tiling,
        first,
        count: stop - first,
        total,
        height,
        width,
        numbers,
        strides: axes.map(strideOf),
      };
    };
    return { key: [sample, JSON.stringify(slice)], ask };
  }

  protected override headingOf(page: Page | undefined): string {
    const which =
      page && page.count < page.total
        ? ` ${page.first} to ${page.first + page.count - 1} of ${page.total}`
        : "";
    return capitalised((page?.tiling ?? this.tiling).noun) + which;
  }

  protected override heightOf(page: Page): number {
    const { columns, height } = gridFor(page, {
      width: this.clientWidth - CARD_PADDING,
      height: MOST_HEIGHT,
    });
    return Math.ceil(page.count / columns) * (height + GAP);
  }

  protected override specOf(page: Page, sheet: Sheet): ChartSpec {
    const colouring = colouringOf(page.numbers, GREYS, "linear");
    const bitmaps = Array.from({ length: page.count }, (_, tile) => tileBitmap(page, tile, colouring));
    const { columns, width, height } = (this.#grid = gridFor(page, sheet));
    this.#faults = colouring.faults;
    const isColour = page.tiling.colour !== undefined;
    return {
      x: { range: [0, sheet.width - 12], ticks: [], size: 0 },
      y: { range: [0, sheet.height], ticks: [], size: 0, isReversed: true },
      headroom: 0,
      colourBar: isColour ? undefined : colouring.bar,
      notes: [
        `${isColour ? "Red, green and blue, from the least value shown to the greatest. " : ""}Choose one for its values.`,
      ],
      paint(frame) {
        for (const [tile, bitmap] of bitmaps.entries()) {
          const [left, top] = [(tile % columns) * (width + GAP), Math.floor(tile / columns) * (height + GAP)];
          paintBitmap(frame, bitmap, [left, left + width], [top, top + height]);
        }
      },
    };
  }

  protected override legendOf(): LegendItem[] {
    return faultLegend(this.#faults).map((item) => ({ ...item, sign: undefined }));
  }

  #tileAt({ first, count }: Page, { x, y }: Point): number | undefined {
    const { columns = 0, width = 0, height = 0 } = this.#grid ?? {};
    const column = Math.floor(x / (width + GAP));
    const tile = Math.floor(y / (height + GAP)) * columns + column;
    return column >= 0 && column < columns && tile < count ? first + tile : undefined;
  }

  protected override tipOf(page: Page, place: Point): unknown {
    const tile = this.#tileAt(page, place);
    return tile === undefined || page.tiling.tile === undefined
      ? undefined
      : `${tile} along axis ${page.tiling.tile}`;
  }

  protected override onPick(page: Page, place: Point): void {
    const { tile: tileAxis, y, x } = page.tiling;
    const tile = this.#tileAt(page, place);
    if (tile !== undefined)
      this.change({
        as: "values",
        axes: [y, x],
        at: this.index.map((at, axis) => (axis === tileAxis ? tile : at)),
      });
  }

  protected override stemOf(_page: Page, title: string): string {
    return sampleStem(this.scope, this.sample, title.toLowerCase());
  }

  protected override tableOf({ tiling, first, count, height, width, numbers, strides }: Page): Table {
    const sizes = [count, height, width, tiling.colour === undefined ? 1 : 3];
    const placeOf = (at: number): number[] =>
      sizes.map((size, axis) => (Math.floor(at / (strides[axis] ?? 1)) % size) + (axis === 0 ? first : 0));
    return {
      columns: ["picture", "y", "x", "channel", "value"],
      rows: Array.from(numbers, (number, at) => [...placeOf(at), number]),
    };
  }
}
