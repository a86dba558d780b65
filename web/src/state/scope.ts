// All that a part of the viewer needs to draw itself. A new scope is made at each change.
import type { Finding, Report, RuleResult } from "../../../wasm/src/check-types.js";
import type { ListedTensor, Mode } from "../../../wasm/src/types.js";
import type { Library } from "../data/library.js";
import { Observable } from "../data/observable.js";
import type { Diagnosis, Run } from "../data/run.js";
import type { Snapshot } from "../data/snapshot.js";
import type { Axis, Range } from "../data/steps.js";
import type { ThemeName } from "../ui/theme.js";
import type { ViewState } from "./view-state.js";

/** Where the pointer is along x. It is apart from the scope, since it moves too often to redraw for. */
export class Cursor extends Observable {
  place?: number;

  move(place: number | undefined): void {
    this.place = place;
    this.notify();
  }
}

export type FiredFinding = Finding & { result: RuleResult };

export interface Setting {
  library: Library;
  run: Run;
  runName: string;
  view: ViewState;
  cursor: Cursor;
  theme: ThemeName;
  /** In place of the run's own. */
  report?: Report;
}

export class Scope {
  readonly library: Library;
  readonly run: Run;
  readonly runName: string;
  readonly view: ViewState;
  readonly cursor: Cursor;
  readonly theme: ThemeName;
  readonly snapshot: Snapshot;
  readonly diagnosis: Diagnosis;
  /** The view's, unless the run lacks them. */
  readonly mode?: Mode;
  readonly worker?: string;

  constructor({ library, run, runName, view, cursor, theme, report }: Setting) {
    [this.library, this.run, this.runName, this.view, this.cursor, this.theme] = [
      library,
      run,
      runName,
      view,
      cursor,
      theme,
    ];
    this.snapshot = run.snapshot;
    this.diagnosis = report ? { report } : run.diagnosis;
    this.mode = this.snapshot.info.modes.find((mode) => mode === view.mode);
    this.worker = this.snapshot.info.workers.find((worker) => worker === view.worker);
  }

  /** The one whose count the x axis has, and the health map shows. */
  get mainMode(): Mode | undefined {
    return this.mode ?? this.snapshot.info.modes[0];
  }

  get axis(): Axis {
    return this.snapshot.steps.nearestAxis(this.view.x ?? "mode", this.mainMode);
  }

  get range(): Range {
    return this.view.zoom ?? this.axis.whole;
  }

  /** The view's, or else the loss. It may be a name that the run lacks. */
  get tensor(): string | undefined {
    const { snapshot } = this;
    const isLoss = ({ kind }: ListedTensor): boolean => kind === "loss";
    return (
      this.view.tensor ??
      (snapshot.tensor("loss") ?? snapshot.tensors.find(isLoss) ?? snapshot.tensors[0])?.name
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

  /** With no step chosen yet, the one worth tracing is the first finding's. */
  goingTo(view: ViewState["view"]): ViewState {
    const [finding] = this.findings;
    return view === "trace" && finding && this.view.step === undefined
      ? { ...this.placeOf(finding), view }
      : { view };
  }

  /** What shows a finding's tensor at its step. */
  placeOf({ tensor, step, worker, mode }: Finding): ViewState {
    return {
      tensor: tensor ?? this.view.tensor,
      step: step ?? this.view.step,
      worker: this.snapshot.info.workers.length > 1 ? (worker ?? this.worker) : undefined,
      mode: mode === this.mode ? this.mode : undefined,
      at: undefined,
      axes: undefined,
      as: undefined,
    };
  }
}
