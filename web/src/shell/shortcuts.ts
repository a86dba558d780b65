// The keys that work anywhere in the viewer, and their list.
import { html, type TemplateResult } from "lit";
import { zoomedBy, zoomedTo } from "../charts/zoom.js";
import { pinTurned } from "../state/pins.js";
import type { Scope } from "../state/scope.js";
import type { ViewState } from "../state/view-state.js";
import { stepAfter, stepAmong } from "../views/step-slider.js";

const ZOOM_FACTOR = 2;
const PAN_SHARE = 0.25;
const LONG_STRIDE = 10;

export interface KeyContext {
  scope: Scope;
  event: KeyboardEvent;
  /** That the view on screen can show. */
  steps: Float64Array;
  pinId?: string;
}

interface Shortcut {
  keys: readonly string[];
  /** In place of the keys themselves. */
  label?: string;
  does: string;
  /** Without it the key is another element's, and is only listed here. */
  patch?: (context: KeyContext) => ViewState | undefined;
  isFleeting?: boolean;
}

function nextStep({ scope, event, steps }: KeyContext): ViewState {
  const count = (event.key === "ArrowLeft" ? -1 : 1) * (event.shiftKey ? LONG_STRIDE : 1);
  return { step: stepAfter(steps, stepAmong(scope, steps) ?? 0, count) };
}

function nextFinding({ scope, event }: KeyContext): ViewState | undefined {
  const findings = scope.findings.filter(({ tensor }) => tensor !== null);
  const at = findings.findIndex(
    ({ tensor, step }) => tensor === scope.view.tensor && (step === null || step === scope.view.step),
  );
  const finding = findings.at((event.key === "n" ? at + 1 : Math.max(at, 0) - 1) % findings.length);
  return finding && { ...scope.placeOf(finding), view: scope.view.view === "trace" ? "trace" : "inspector" };
}

function zoom({ scope: { axis, range, view }, event }: KeyContext): ViewState {
  const centre = view.step === undefined ? undefined : axis.place(view.step);
  return { zoom: zoomedBy(axis, range, event.key === "-" ? 1 / ZOOM_FACTOR : ZOOM_FACTOR, centre) };
}

function pan({
  scope: {
    axis,
    range: [from, to],
  },
  event,
}: KeyContext): ViewState {
  const shift =
    (event.key === "a" ? -1 : 1) * Math.max((to - from) * PAN_SHARE, axis.kind === "time" ? 0 : 1);
  return { zoom: zoomedTo(axis, [from + shift, to + shift]) };
}

export const SHORTCUTS: readonly Shortcut[] = [
  {
    keys: ["1", "2", "3", "4", "5", "6"],
    label: "1 to 6",
    does: "Go to a view",
    patch: ({ scope, event }) => scope.goingTo(scope.views[Number(event.key) - 1] ?? scope.viewName),
  },
  {
    keys: ["ArrowLeft", "ArrowRight"],
    label: "← →",
    does: "Previous or next step; ten with Shift",
    patch: nextStep,
    isFleeting: true,
  },
  { keys: ["n", "N"], does: "Next or previous finding", patch: nextFinding },
  { keys: ["/"], does: "Search the tensors" },
  {
    keys: ["p"],
    does: "Pin the tensor's chart, or unpin it",
    patch: ({ scope, pinId }) => (pinId === undefined ? undefined : pinTurned(scope.view, pinId)),
  },
  {
    keys: ["+", "=", "-"],
    label: "+ −",
    does: "Zoom in or out, around the chosen step",
    patch: zoom,
    isFleeting: true,
  },
  { keys: ["a", "d"], does: "Pan left or right", patch: pan, isFleeting: true },
  { keys: ["0"], does: "Show the whole run", patch: () => ({ zoom: undefined }) },
  {
    keys: ["l"],
    does: "Log or linear scale",
    patch: ({ scope }) => ({ scale: scope.view.scale === "log" ? "linear" : "log" }),
  },
  { keys: [], label: "Arrows, Enter", does: "Move within a list, a table or the health map, and open" },
  { keys: [], label: "Drag", does: "Zoom a chart; with Shift, pan it" },
  { keys: [], label: "Ctrl + wheel", does: "Zoom at the pointer" },
  { keys: ["?"], does: "Show this list" },
];

export function renderShortcuts(): TemplateResult {
  return html`<table>
    ${SHORTCUTS.map(
      ({ keys, label, does }) =>
        html`<tr>
          <th scope="row"><kbd>${label ?? keys.join(" ")}</kbd></th>
          <td>${does}</td>
        </tr>`,
    )}
  </table>`;
}
