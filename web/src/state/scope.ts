// All that a part of the viewer needs to draw itself. A new scope is made at each change.
import type { Finding, Report, RuleResult } from "../../../wasm/src/check-types.js";
import type { ListedTensor, Mode } from "../../../wasm/src/types.js";
import { hasTrait } from "../data/curves.js";
import { Observable } from "../data/observable.js";
import type { Diagnosis, Run } from "../data/run.js";
import type { Snapshot } from "../data/snapshot.js";
import { overlap, passes, type Axis, type Range } from "../data/steps.js";
import type { Library } from "./library.js";
import { Memo } from "./memo.js";
import { tickedAmong } from "./ticks.js";
import { VIEWS, type ViewName, type ViewState } from "./view-state.js";

export type ThemeName = "light" | "dark";

/** Where the pointer is along x. It is apart from the scope, since it moves too often to redraw for. */
export class Cursor extends Observable {
  place?: number;

  move(place: number | undefined): void {
    this.place = place;
    this.notify();
  }
}

export type FiredFinding = Finding & { result: RuleResult };

export interface SweepSetting {
  library: Library;
  /** It may not be open, or even there. */
  runName: string;
  view: ViewState;
  theme: ThemeName;
  /** The table of runs is the default view. */
  opensOnTable?: boolean;
}

export interface Setting extends SweepSetting {
  run: Run;
  cursor: Cursor;
  /** In place of the run's own. */
  report?: Report;
}

const tickedIn = new WeakMap<Library, Memo<readonly string[]>>();

/** The part of a scope that needs no run to be open. */
export class SweepScope {
  readonly library: Library;
  readonly runName: string;
  readonly view: ViewState;
  readonly theme: ThemeName;
  readonly #opensOnTable: boolean;

  constructor({ library, runName, view, theme, opensOnTable = false }: SweepSetting) {
    this.library = library;
    this.runName = runName;
    this.view = view;
    this.theme = theme;
    this.#opensOnTable = opensOnTable;
  }

  get views(): ViewName[] {
    return ["overview", "tensors", "compare", "runs"];
  }

  get viewName(): ViewName {
    const { view = this.#opensOnTable ? "runs" : undefined, tensor } = this.view;
    return this.views.find((each) => each === view) ?? (tensor === undefined ? "overview" : "tensors");
  }

  /** The runs, in the library's order. */
  get ticked(): readonly string[] {
    const { library } = this;
    const { overlay = "runs", show, hide, among } = this.view;
    const memo = tickedIn.get(library) ?? new Memo();
    tickedIn.set(library, memo);
    const holders = (names?: readonly string[]): string[] | undefined =>
      names?.map((name) => library.holderOf(name) ?? name);
    return memo.get([library.names, overlay, show, hide, among, among && library.sweep], () =>
      overlay === "runs"
        ? tickedAmong(library.names, { show: holders(show), hide, among }, library.sweep)
        : library.names,
    );
  }

  goingTo(view: ViewState["view"]): ViewState {
    return { view };
  }
}

export class Scope extends SweepScope {
  override readonly view: ViewState;
  readonly run: Run;
  readonly cursor: Cursor;
  readonly snapshot: Snapshot;
  readonly diagnosis: Diagnosis;
  /** The view's, unless the run lacks them. */
  readonly mode?: Mode;
  readonly worker?: string;
  readonly axis: Axis;

  constructor(setting: Setting) {
    super(setting);
    const { library, run, runName, view, cursor, report = library.preparedOf(runName).report } = setting;
    this.run = run;
    this.cursor = cursor;
    this.snapshot = run.snapshot;
    this.diagnosis = report ? { report } : run.diagnosis;
    this.mode = this.snapshot.info.modes.find((mode) => mode === view.mode);
    this.worker = this.snapshot.info.workers.find((worker) => worker === view.worker);
    this.axis = this.#axisFor(view);
    // It may be from a longer run.
    this.view = view.zoom && !overlap(view.zoom, this.axis.whole) ? { ...view, zoom: undefined } : view;
  }

  /** The one whose count the x axis has, and the health map shows. */
  get mainMode(): Mode | undefined {
    return this.mode ?? this.snapshot.info.modes[0];
  }

  #axisFor({ view, x = "mode" }: ViewState): Axis {
    const own = this.snapshot.steps.nearestAxis(x, this.mainMode);
    return view === "compare" ? own.widenedFor(this.library.reach.along(own.label)) : own;
  }

  /** Those that have something to show. A log has no elements to inspect, and no order within a step. */
  override get views(): ViewName[] {
    const { snapshot, library } = this;
    const { attempts, workers } = snapshot.info;
    const hasOthers = library.names.length > 1;
    const isOffered: Partial<Record<ViewName, boolean>> = {
      inspector: !snapshot.isLog,
      trace: !snapshot.isLog,
      compare: snapshot.traits.observesPasses || hasOthers || attempts > 1 || workers.length > 1,
      runs: hasOthers,
    };
    return VIEWS.filter((view) => isOffered[view] ?? true);
  }

  /** False for a log's tag that the chosen mode lacks. */
  shows(name: string): boolean {
    return this.snapshot.modesOf(name).some((mode) => passes(mode, this.mode));
  }

  /** What was asked for that the run lacks. */
  get misfit(): string | undefined {
    const { view, snapshot } = this;
    if (snapshot.tensors.length === 0) return undefined;
    if (view.worker !== this.worker) return `This run has no worker named "${view.worker}".`;
    return view.mode === this.mode || view.mode === "GLOBAL"
      ? undefined
      : `This run has no ${view.mode} steps.`;
  }

  get range(): Range {
    return this.view.zoom ?? this.axis.whole;
  }

  /** The view's, or else the loss. It may be a name that the run lacks. */
  get tensor(): string | undefined {
    const { tensors } = this.snapshot;
    const isLoss = (each: ListedTensor): boolean => each.kind === "loss" && !hasTrait(each, "bookkeeping");
    return (
      this.view.tensor ??
      (tensors.find((each) => hasTrait(each, "headline")) ?? tensors.find(isLoss) ?? tensors[0])?.name
    );
  }

  get isChecking(): boolean {
    return !this.diagnosis.report && !this.diagnosis.error;
  }

  /** Has the run checked, unless a report was given. */
  diagnose(): void {
    if (!this.diagnosis.report) this.run.diagnose();
  }

  /** In the report's order, which has causes before symptoms. */
  get findings(): FiredFinding[] {
    const results = this.diagnosis.report?.results ?? [];
    return results.flatMap((result) => result.findings.map((finding) => ({ ...finding, result })));
  }

  /** The findings of NaN and infinity, with the gravest event first. */
  get faults(): Finding[] {
    return this.diagnosis.report?.results.find(({ rule }) => rule === "FirstNonFinite")?.findings ?? [];
  }

  /** With no step chosen yet, the one worth tracing is the first finding's. */
  override goingTo(view: ViewState["view"]): ViewState {
    const [finding] = this.findings;
    return view === "trace" && finding && this.view.step === undefined
      ? { ...this.placeOf(finding), view }
      : { view };
  }

  /** What shows a finding's tensor at its step. */
  placeOf({ tensor, step, worker, mode }: Pick<Finding, "tensor" | "step" | "worker" | "mode">): ViewState {
    const place = step === null ? this.range[0] : this.axis.place(step);
    const keepsMode = this.mode === undefined || mode === this.mode;
    return {
      zoom: keepsMode && place >= this.range[0] && place <= this.range[1] ? this.view.zoom : undefined,
      tensor: tensor ?? this.view.tensor,
      step: step ?? this.view.step,
      worker: this.snapshot.info.workers.length > 1 ? (worker ?? this.worker) : undefined,
      mode: keepsMode ? this.mode : undefined,
      at: undefined,
      axes: undefined,
      as: undefined,
      list: undefined,
      op: undefined,
      filter: undefined,
    };
  }
}
