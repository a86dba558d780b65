// The colours of a tensor's elements.
import { RowFlag } from "../../../../wasm/src/types.js";
import { DIVERGING, faultPixel, shareOf, type Pixel, type Ramp } from "../../charts/heat.js";
import type { ColourBar } from "../../charts/spec.js";
import { scaleFor } from "../../charts/value-scale.js";
import { shown } from "../../ui/format.js";

export interface Colouring {
  pixel(value: number): Pixel;
  /** From 0 to 1, for one channel of a picture. */
  share(value: number): number;
  bar: ColourBar;
  /** The kinds of non-finite value among them. */
  faults: number;
  note?: string;
}

/** Both infinities are coloured alike. */
export function flagOf(value: number): number {
  return Number.isFinite(value) ? 0 : Number.isNaN(value) ? RowFlag.nan : RowFlag.positiveInf;
}

/** Values of both signs get a ramp with zero in its middle, and others `ramp`. */
export function colouringOf(values: Float64Array, ramp: Ramp, wish: "linear" | "log" | undefined): Colouring {
  const scale = scaleFor([values], wish, true);
  const [least, most] = scale.range;
  const isSigned = scale.kind !== "log" && least < 0 && most > 0;
  const reach = Math.max(-least, most);
  const range = isSigned ? ([-reach, reach] as const) : scale.range;
  const chosen = isSigned ? DIVERGING : ramp;
  return {
    pixel: (value) =>
      Number.isFinite(value)
        ? chosen.at(shareOf(scale.place(value), range))
        : faultPixel(Number.isNaN(value)),
    share: (value) => shareOf(scale.place(value), scale.range),
    bar: chosen.bar(shown(scale.value(range[0]), 3), shown(scale.value(range[1]), 3)),
    faults: values.reduce((flags, value) => flags | flagOf(value), 0),
    note: scale.kind === "linear" ? undefined : (scale.note ?? "Log scale."),
  };
}
