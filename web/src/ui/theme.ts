// The two palettes. The series colours are Okabe and Ito's, which stay apart for colour-blind readers.
import { css, unsafeCSS, type CSSResult, type ReactiveController, type ReactiveControllerHost } from "lit";
import type { Mode } from "../../../wasm/src/types.js";
import type { ThemeName } from "../state/scope.js";

/** For cells of a heat map, in both themes. */
export const FAULT_COLOURS = { nan: "#e6197f", inf: "#ff7a00" };

/** Light, then dark. A host page overrides one with --trialscope-NAME. */
const COLOURS = {
  page: ["#f3f5f8", "#0e1319"],
  surface: ["#ffffff", "#171e26"],
  hover: ["#edf1f5", "#212a35"],
  line: ["#dbe1e8", "#2c3744"],
  grid: ["#edf0f4", "#212a35"],
  text: ["#17212b", "#e4eaf0"],
  muted: ["#566371", "#9aa8b7"],
  accent: ["#0a62ad", "#72baf7"],
  "accent-wash": ["#e4effa", "#18314a"],
  "on-accent": ["#ffffff", "#0b1620"],
  alarm: ["#bb1f33", "#ff8a97"],
  "alarm-wash": ["#fdeef0", "#381c23"],
  caution: ["#8a5a00", "#f0bd55"],
  "caution-wash": ["#fdf5e1", "#312915"],
  good: ["#0a7350", "#55d3a5"],
  nan: [FAULT_COLOURS.nan, FAULT_COLOURS.nan],
  inf: [FAULT_COLOURS.inf, FAULT_COLOURS.inf],
  "series-1": ["#0072b2", "#56b4e9"],
  "series-2": ["#d98500", "#f0a92b"],
  "series-3": ["#009e73", "#35c79b"],
  "series-4": ["#b9599a", "#e08fc0"],
  "series-5": ["#d55e00", "#ff7d45"],
  "series-6": ["#46a6dc", "#7b8cff"],
  "series-7": ["#3d4650", "#d5dce4"],
  "series-8": ["#8f8400", "#e8dd4a"],
} as const;

export type Colour = keyof typeof COLOURS;

const SERIES = (Object.keys(COLOURS) as Colour[]).filter((name) => name.startsWith("series-"));

/** A colour of the theme, or one from a ramp. */
export type Ink = Colour | `#${string}`;

const isThemed = (ink: Ink): ink is Colour => !ink.startsWith("#");

export const cssOf = (ink: Ink): string => (isThemed(ink) ? `var(--${ink})` : ink);

export const paintOf = (ink: Ink, palette: Palette): string => (isThemed(ink) ? palette[ink] : ink);

export const SERIES_COLOURS = SERIES.length;

export function seriesColour(index: number): Colour {
  return SERIES[index % SERIES.length] ?? "accent";
}

export function modeColour(mode: Mode): Colour {
  return seriesColour({ TRAIN: 0, EVAL: 1, PREDICT: 2, GLOBAL: 5 }[mode]);
}

function variables(side: 0 | 1): CSSResult {
  const declared = Object.entries(COLOURS).map(
    ([name, pair]) => `--${name}: var(--trialscope-${name}, ${pair[side]});`,
  );
  return unsafeCSS(declared.join(""));
}

/** For the one element, of class "themed", that holds all else. Nothing of the host page's style gets past it. */
export const themed = css`
  .themed {
    all: initial;
    ${variables(0)}
    --mono: var(--trialscope-mono, ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace);
    display: grid;
    grid-template: minmax(0, 1fr) / minmax(0, 1fr);
    container-type: inline-size;
    visibility: inherit;
    color: var(--text);
    color-scheme: light;
    font: 13px/1.45 var(--trialscope-font, system-ui, "Segoe UI", sans-serif);
  }
  .themed.dark {
    ${variables(1)}
    color-scheme: dark;
  }
`;

/** For canvases, which cannot use variables. */
export type Palette = Record<Colour, string> & { font: string };

export function paletteOf(element: Element): Palette {
  const style = getComputedStyle(element);
  const colours = Object.keys(COLOURS).map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
  return { ...(Object.fromEntries(colours) as Record<Colour, string>), font: style.fontFamily };
}

/** The theme that the system prefers. */
export class SystemTheme implements ReactiveController {
  readonly #dark = matchMedia("(prefers-color-scheme: dark)");
  readonly #update: () => void;

  constructor(host: ReactiveControllerHost) {
    this.#update = () => host.requestUpdate();
    host.addController(this);
  }

  get name(): ThemeName {
    return this.#dark.matches ? "dark" : "light";
  }

  hostConnected(): void {
    this.#dark.addEventListener("change", this.#update);
  }

  hostDisconnected(): void {
    this.#dark.removeEventListener("change", this.#update);
  }
}
