// Moving among the steps that a view can show.
import { html, type TemplateResult } from "lit";
import { clamp, countBelow, countUpTo, indexOf, nearest } from "../data/sorted.js";
import type { Scope } from "../state/scope.js";
import { iconButton, slider, wholeNumberField } from "../ui/widgets.js";

/** The chosen step if it is among them, or else the nearest. With none chosen, the last. */
export function stepAmong({ view }: Scope, steps: Float64Array): number | undefined {
  return view.step === undefined ? steps.at(-1) : nearest(steps, view.step);
}

/** `count` places on, or back, as far as there are any. */
export function stepAfter(steps: Float64Array, step: number, count: number): number | undefined {
  const row = count > 0 ? countUpTo(steps, step) + count - 1 : countBelow(steps, step) + count;
  return steps[clamp(row, 0, steps.length - 1)];
}

/** A view that has steps of its own for the arrow keys to move among. */
export interface Stepping {
  readonly steps: Float64Array | undefined;
}

export function renderStepSlider(
  { snapshot }: Scope,
  steps: Float64Array,
  step: number,
  go: (step: number | undefined) => void,
): TemplateResult {
  const row = indexOf(steps, step);
  const { mode = "GLOBAL", modeStep = step } = snapshot.steps.inMode(step) ?? {};
  const goToNumber = (wanted: number): void => {
    const distance = (each: number): number => {
      const place = snapshot.steps.inMode(each);
      return place?.mode === mode ? Math.abs(place.modeStep - wanted) : Infinity;
    };
    go(steps.reduce((best, each) => (distance(each) <= distance(best) ? each : best), step));
  };
  return html`
    <label
      >${mode === "GLOBAL" ? "Step" : `${mode} step`}
      ${wholeNumberField("Step number", modeStep, goToNumber, Math.min(0, steps[0] ?? 0))}</label
    >
    <label class="grow slider">
      ${slider("Step", steps.length - 1, row, (at) => go(steps[at]), snapshot.steps.label(step))}
    </label>
    <span class="row pair">
      ${iconButton("left", "Previous step", () => go(steps[row - 1]), row <= 0)}${iconButton("right", "Next step", () => go(steps[row + 1]), row >= steps.length - 1)}
    </span>
  `;
}
