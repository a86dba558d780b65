// Moving among the steps that a view can show.
import { html, type TemplateResult } from "lit";
import type { Mode } from "../../../wasm/src/types.js";
import { clamp, countBelow, countUpTo, indexOf, nearest } from "../data/sorted.js";
import type { Steps } from "../data/steps.js";
import type { Scope } from "../state/scope.js";
import { wholeNumberField } from "../ui/number-field.js";
import { iconButton, menu, slider } from "../ui/widgets.js";

/** The chosen step if it is among them, or else the nearest. With none chosen, the last. */
export function stepAmong({ view }: Scope, steps: Float64Array): number | undefined {
  return view.step === undefined ? steps.at(-1) : nearest(steps, view.step);
}

/** `count` places on, or back, as far as there are any. */
export function stepAfter(steps: ArrayLike<number>, step: number, count: number): number | undefined {
  const row = count > 0 ? countUpTo(steps, step) + count - 1 : countBelow(steps, step) + count;
  return steps[clamp(row, 0, steps.length - 1)];
}

/** A view that has steps of its own for the arrow keys to move among. */
export interface Stepping {
  readonly steps: Float64Array | undefined;
}

const byMode = new WeakMap<Float64Array, Map<Mode, number[]>>();

function stepsByMode(all: Steps, steps: Float64Array): Map<Mode, number[]> {
  const known = byMode.get(steps);
  if (known) return known;
  const found = new Map<Mode, number[]>();
  for (const step of steps) {
    const mode = all.inMode(step)?.mode ?? "GLOBAL";
    if (!found.get(mode)?.push(step)) found.set(mode, [step]);
  }
  byMode.set(steps, found);
  return found;
}

/** The nearest in that mode's count. A number beyond its last is taken for that of a mode which gets so far. */
function stepNumbered(all: Steps, steps: Float64Array, mode: Mode, wanted: number): number | undefined {
  const numberOf = (step: number): number => all.inMode(step)?.modeStep ?? step;
  const distance = (step: number): number => Math.abs(numberOf(step) - wanted);
  const modes = stepsByMode(all, steps);
  const own = modes.get(mode) ?? [];
  const candidates =
    [own, ...modes.values()].find((each) => each.some((step) => numberOf(step) >= wanted)) ?? own;
  return candidates.length > 0
    ? candidates.reduce((best, step) => (distance(step) <= distance(best) ? step : best))
    : undefined;
}

export function renderStepSlider(
  { snapshot: { steps: all } }: Pick<Scope, "snapshot">,
  steps: Float64Array,
  step: number,
  go: (step: number | undefined) => void,
): TemplateResult {
  const row = indexOf(steps, step);
  const { mode = "GLOBAL", modeStep = step } = all.inMode(step) ?? {};
  const modes = stepsByMode(all, steps);
  const goToNumber = (wanted: number, isNudge: boolean): void =>
    go(
      isNudge
        ? stepAfter(modes.get(mode) ?? [], step, wanted - modeStep)
        : stepNumbered(all, steps, mode, wanted),
    );
  const goToMode = (wanted: Mode): void => go(nearest(modes.get(wanted) ?? [], step));
  const nameOf = (each: Mode): string => (each === "GLOBAL" ? "Step" : `${each} step`);
  const field = wholeNumberField("Step number", modeStep, goToNumber, Math.min(0, steps[0] ?? 0));
  return html`
    <span class="row step">
      ${modes.size > 1 ? menu("Counted in", [...modes.keys()], mode, goToMode, nameOf) : html`<span class="muted">${nameOf(mode)}</span>`}
      ${field}
    </span>
    <label class="grow slider">
      ${slider("Step", steps.length - 1, row, (at) => go(steps[at]), all.label(step))}
    </label>
    <span class="row pair">
      ${iconButton("left", "Previous step", () => go(steps[row - 1]), row <= 0)}${iconButton("right", "Next step", () => go(steps[row + 1]), row >= steps.length - 1)}
    </span>
  `;
}
