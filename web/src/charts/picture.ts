// A chart as a PNG that stands by itself, with its heading, legend and notes.
import { paintOf, type Palette } from "../ui/theme.js";
import type { LegendItem, ChartSpec } from "./spec.js";

const MARGIN = 14;
const LINE = 19;
const KEY_RISE = 4;

interface Word {
  text: string;
  colour: string;
  /** A stretch of line, in the room of the text. */
  dash?: readonly number[];
}

function captionOf(
  { notes = [], colourBar }: ChartSpec,
  legend: readonly LegendItem[],
  palette: Palette,
): Word[][] {
  const muted = (text: string): Word => ({ text, colour: palette.muted });
  const keys = legend.map(({ label, colour = "muted", sign = "■", dash }) => [
    { text: dash ? "——— " : `${sign} `, colour: paintOf(colour, palette), dash },
    muted(`${label}   `),
  ]);
  const bar = colourBar && [
    muted(`${colourBar.low} `),
    ...colourBar.colours.map((colour) => ({ text: "█", colour })),
    muted(` ${colourBar.high}   `),
  ];
  return [
    ...(bar ? [bar] : []),
    ...keys,
    ...notes.flatMap((note) => note.split(" ")).map((word) => [muted(`${word} `)]),
  ];
}

export function pictureOf(
  chart: HTMLCanvasElement,
  heading: string,
  spec: ChartSpec,
  legend: readonly LegendItem[],
  palette: Palette,
): Promise<Blob | null> {
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d");
  if (!context) return Promise.resolve(null);
  const { clientWidth: width, clientHeight: height } = chart;
  const font = `12px ${palette.font}`;

  context.font = font;
  const widthOf = ({ text }: Word): number => context.measureText(text).width;
  let [x, y] = [0, LINE + height + LINE];
  const placed = captionOf(spec, legend, palette).flatMap((group) => {
    if (x > 0 && group.reduce((end, word) => end + widthOf(word), x) > width) [x, y] = [0, y + LINE];
    return group.map((word) => ({ ...word, y, x: (x += widthOf(word)) - widthOf(word) }));
  });

  const ratio = chart.width / width;
  canvas.width = (width + 2 * MARGIN) * ratio;
  canvas.height = (y + 2 * MARGIN) * ratio;
  context.fillStyle = palette.surface;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(ratio, ratio);
  context.translate(MARGIN, MARGIN);
  context.drawImage(chart, 0, LINE, width, height);
  context.font = `600 13px ${palette.font}`;
  context.fillStyle = palette.text;
  context.fillText(heading, 0, LINE / 2, width);
  context.font = font;
  for (const word of placed) {
    context.fillStyle = word.colour;
    if (!word.dash) context.fillText(word.text, word.x, word.y);
    else {
      context.strokeStyle = word.colour;
      context.lineWidth = 2;
      context.setLineDash(word.dash);
      context.beginPath();
      context.moveTo(word.x, word.y - KEY_RISE);
      context.lineTo(word.x + widthOf(word) - KEY_RISE, word.y - KEY_RISE);
      context.stroke();
    }
  }
  return new Promise((resolve) => canvas.toBlob(resolve));
}
