// A window's elements, or their difference from another sample's.
import { shown } from "../../ui/format.js";
import type { Question } from "../../ui/reading.js";
import type { Elements } from "./elements.js";
import { readElements, type Sample } from "./sample.js";
import type { Window } from "./window.js";

export interface Matrix {
  window: Window;
  sample: Sample;
  otherSample?: Sample;
  own: Elements;
  other?: Elements;
  /** What the colours show, in the slice's order. */
  numbers: Float64Array;
}

export function matrixOf(sample: Sample, other: Sample | undefined, window: Window): Question<Matrix> {
  return {
    key: [sample, other, window.rowTitle, window.columnTitle, JSON.stringify(window.slice)],
    async ask(signal) {
      const [own, theirs] = await Promise.all([
        readElements(sample, window.slice, signal),
        other && readElements(other, window.slice, signal),
      ]);
      const numbers = new Float64Array(own.length).map((_, at) =>
        theirs ? own.minus(theirs, at) : own.number(at),
      );
      return { window, sample, otherSample: other, own, other: theirs, numbers };
    },
  };
}

export function describeElement({ own, other, otherSample, numbers }: Matrix, offset: number): string {
  return other
    ? `${own.text(offset)} here, ${other.text(offset)} in ${otherSample?.label}: a difference of ${shown(numbers[offset] ?? NaN, 7)}`
    : own.text(offset);
}
