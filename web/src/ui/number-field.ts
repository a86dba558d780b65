// A box for a whole number. It shows the number in force, except while another is being typed.
import { html, type TemplateResult } from "lit";
import { ref } from "lit/directives/ref.js";

/** Of the boxes that are being typed in. */
const drafts = new WeakSet<HTMLInputElement>();

function show(box: HTMLInputElement, value: number): void {
  if (box.value === String(value)) return;
  box.value = String(value);
  // Or else the next key would add a digit to a number that has just come.
  if (box.matches(":focus")) box.select();
}

/** `set` must cause a render. `isNudge` is true for the box's own arrows, which count by ones. */
export function wholeNumberField(
  label: string,
  value: number,
  set: (value: number, isNudge: boolean) => void,
  least = 0,
): TemplateResult {
  const boxOf = ({ target }: Event): HTMLInputElement => target as HTMLInputElement;
  const commit = (box: HTMLInputElement, isNudge: boolean): void => {
    const typed = box.valueAsNumber;
    if (Number.isFinite(typed)) set(Math.max(least, Math.round(typed)), isNudge);
    else show(box, value);
  };
  const onRender = (box: Element | undefined): void => {
    if (box instanceof HTMLInputElement && !drafts.has(box)) show(box, value);
  };
  const finish = (event: Event): void => {
    if (drafts.delete(boxOf(event))) commit(boxOf(event), false);
  };
  const onInput = (event: Event): void => {
    const box = boxOf(event);
    const isNudge = !drafts.has(box) && Math.abs(box.valueAsNumber - value) === 1 && !isTyped(event);
    if (isNudge) commit(box, true);
    else drafts.add(box);
  };
  const onKey = (event: KeyboardEvent): void => {
    if (event.key === "Enter") finish(event);
    if (event.key === "Escape" && drafts.delete(boxOf(event))) show(boxOf(event), value);
  };
  return html`<input
    type="number"
    min=${least}
    aria-label=${label}
    ${ref(onRender)}
    @input=${onInput}
    @keydown=${onKey}
    @change=${finish}
    @blur=${finish}
  />`;
}

/** Firefox calls a press of the arrows a replacement, and other browsers do not name it. */
function isTyped(event: Event): boolean {
  return event instanceof InputEvent && !["", "insertReplacementText"].includes(event.inputType);
}
