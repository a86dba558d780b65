// The choices that hold in every view.
import { html, nothing, type TemplateResult } from "lit";
import { counted } from "../../../wasm/src/text.js";
import { carriedOver } from "../charts/zoom.js";
import { AXIS_KINDS, type AxisKind } from "../data/steps.js";
import { namesNear } from "../state/nearby.js";
import type { Scope, SweepScope } from "../state/scope.js";
import type { ViewState } from "../state/view-state.js";
import { choices, menu, slider } from "../ui/widgets.js";
import { attemptName, attemptsOf } from "../views/compare/members.js";

export type Changer = (patch: ViewState, isFleeting?: boolean) => void;

const SMOOTHINGS = [undefined, 0.3, 0.6, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999];

/** A change of axis keeps the same steps in sight. */
function keepingZoom({ view, axis, snapshot }: Scope, patch: ViewState): ViewState {
  const { x = "mode", mode = snapshot.info.modes[0] } = { ...view, ...patch };
  return { ...patch, zoom: carriedOver(view.zoom, axis, snapshot.steps.nearestAxis(x, mode)) };
}

/** Undefined stands for the table of runs, where any can be found. */
export function renderRunChoice(
  { library, runName, view, viewName }: SweepScope,
  change: Changer,
): TemplateResult {
  const { names } = library;
  if (names.length < 2) return html`<h1 class="cut" title=${runName}>${runName}</h1>`;
  const [isTable, near] = [viewName === "runs", namesNear(names, runName)];
  const all = `All ${counted(names.length, "run")}`;
  const offered = [
    ...(isTable || near !== names ? [undefined] : []),
    ...(library.has(runName) ? [] : [runName]),
    ...near,
  ];
  const choose = (run: string | undefined): void =>
    change(
      run === undefined
        ? { view: "runs" }
        : { run, attempt: undefined, view: isTable ? undefined : view.view },
    );
  return html`<h1 class="spoken">${isTable ? all : runName}</h1>
    ${menu("Run", offered, isTable ? undefined : runName, choose, (name) => name ?? all)}`;
}

export function renderFilters(scope: Scope, change: Changer): TemplateResult {
  const { snapshot, view } = scope;
  const { modes, workers, attempts } = snapshot.info;
  return html`
    ${
      modes.length > 1
        ? choices(
            "Mode",
            [undefined, ...modes],
            scope.mode,
            (mode) => change(keepingZoom(scope, { mode })),
            (mode) => mode ?? "All",
          )
        : nothing
    }
    ${
      workers.length > 1
        ? menu(
            "Worker",
            [undefined, ...workers],
            scope.worker,
            (worker) => change({ worker }),
            (worker) => worker ?? "First worker",
          )
        : nothing
    }
    ${attempts > 1 ? menu("Attempt", [...new Set([...attemptsOf(snapshot), view.attempt])], view.attempt, (attempt) => change({ attempt }), attemptName) : nothing}
  `;
}

export function renderChartOptions(scope: Scope, change: Changer): TemplateResult {
  const { snapshot, view, axis, mainMode } = scope;
  const labelOf = (kind: AxisKind): string | undefined => snapshot.steps.axis(kind, mainMode)?.label;
  const kinds = AXIS_KINDS.filter(labelOf);
  const smoothing = Math.max(
    0,
    SMOOTHINGS.findLastIndex((weight = 0) => weight <= (view.smooth ?? 0)),
  );
  return html`
    <label
      >x
      ${menu(
        "x axis",
        kinds,
        axis.kind,
        (x) => change(keepingZoom(scope, { x })),
        (kind) => labelOf(kind) ?? "",
      )}</label
    >
    <label
      >y
      ${menu(
        "Scale",
        [undefined, "linear", "log"] as const,
        view.scale,
        (scale) => change({ scale }),
        (scale) => scale ?? "auto",
      )}</label
    >
    <label class="smoothing">
      Smooth
      ${slider("Smoothing", SMOOTHINGS.length - 1, smoothing, (at) => change({ smooth: SMOOTHINGS[at] }, true), String(view.smooth ?? 0))}
      <span>${view.smooth ?? "off"}</span>
    </label>
    ${view.zoom ? html`<button @click=${() => change({ zoom: undefined })}>Reset zoom</button>` : nothing}
  `;
}
