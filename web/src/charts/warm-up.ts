// The first chart of a page costs several times what the next does: code is compiled, and fonts
// are loaded. That is done here in small tasks, while the worker opens the run.
import { paletteOf } from "../ui/theme.js";
import { draw } from "./chartjs.js";
import type { ChartSpec } from "./spec.js";

let isWarm = false;

/** `themed` has the palette. */
export function warmUp(themed: Element): void {
  if (isWarm) return;
  isWarm = true;
  const palette = paletteOf(themed);
  const canvas = document.createElement("canvas");
  const points = [0, 1].map((x) => ({ x, y: x }));
  const spec: ChartSpec = {
    x: { range: [0, 1] },
    y: { range: [0, 1] },
    strokes: [{ label: "", points, colour: palette.text, width: 1 }],
  };
  const steps = [
    () => Object.assign(canvas.getContext("2d") ?? {}, { font: `11px ${palette.font}` }),
    () => canvas.getContext("2d")?.fillText("0 ✕▲◆↻", 0, 0),
    () => draw(canvas, undefined, spec, { width: 100, height: 60, palette }).destroy(),
  ];
  for (const step of steps) setTimeout(step);
}
