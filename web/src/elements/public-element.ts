// The attributes, properties and event that all the public elements have.
import type { PropertyValues } from "lit";
import { property } from "lit/decorators.js";
import type { Mode, TrialSource } from "../../../wasm/src/types.js";
import type { Sources } from "../state/library.js";
import { nearest } from "../data/sorted.js";
import type { SelectDetail } from "./types.js";
import { Host } from "../shell/host.js";
import type { Scope, ThemeName } from "../state/scope.js";
import type { ViewState } from "../state/view-state.js";
import { Memo } from "../state/memo.js";
import type { Change } from "../ui/part.js";

const SELECTION = ["run", "tensor", "step", "mode", "worker"] as const;
type Selected = (typeof SELECTION)[number];

/** The parts of a view that mean the same in any source. */
const LOOKS = ["view", "x", "scale", "smooth", "colour", "relative", "tree", "stat"] as const;

export abstract class PublicElement extends Host {
  @property() src?: string;
  @property({ attribute: false }) source?: TrialSource;
  @property({ attribute: false }) headers?: Record<string, string>;
  @property() theme?: ThemeName;
  @property() run?: string;
  @property() tensor?: string;
  /** By the count of `mode`, if there is one. The view has it as a global step. */
  @property({ type: Number }) step?: number;
  @property() mode?: Mode;
  @property() worker?: string;

  protected override get sources(): Sources {
    const source = this.source ?? this.src;
    return { sources: source ? [source] : [], headers: this.headers };
  }

  protected override get chosenTheme(): ThemeName | undefined {
    return (["light", "dark"] as const).find((name) => name === this.theme);
  }

  /** Whether `step` was set from outside, and has yet to be turned into a global step. */
  #isStepGiven = false;
  /** What the last event reported, and so the properties already agree with. */
  #reported: SelectDetail = {};
  readonly #settled = new Memo<ViewState>();
  /** What the user chose, and not the page around this element. */
  readonly #chosen = new Set<Selected>();
  /** What was chosen in an earlier source, and holds only if the present one has it too. */
  #carried = new Set<Selected>();
  #source?: TrialSource;

  override willUpdate(changed: PropertyValues): void {
    const isGiven = (name: Selected): boolean => changed.has(name) && this[name] !== this.#reported[name];
    const [source] = this.sources.sources;
    if (source !== this.#source && this.#source !== undefined) this.#leaveSource();
    this.#source = source;
    for (const name of SELECTION.filter(isGiven)) {
      this.#chosen.delete(name);
      this.#carried.delete(name);
    }
    if (isGiven("run")) this.view = { ...this.view, attempt: undefined };
    if (isGiven("tensor")) this.view = { ...this.view, at: undefined, axes: undefined, as: undefined };
    // A removed attribute gives null.
    for (const name of ["run", "tensor", "mode", "worker"] as const)
      if (isGiven(name)) this.view = { ...this.view, [name]: this[name] ?? undefined };
    if (!SELECTION.some(isGiven)) return;
    this.#isStepGiven ||= isGiven("step") || isGiven("mode");
    this.#reported = this.#selection;
  }

  #leaveSource(): void {
    const { view } = this;
    this.view = Object.fromEntries([...LOOKS, ...SELECTION].map((name) => [name, view[name]]));
    this.#carried = new Set(["run", ...this.#chosen]);
    // Its mode's count may stand for another global step here.
    this.#isStepGiven = true;
  }

  /** Before anything is painted, so that no error shows for them. */
  #dropWhatIsLacking(): void {
    const { library, scope, run, tensor, mode, worker } = this;
    const drop = (name: Selected, isLacking: boolean): void => {
      if (this.#carried.delete(name) && isLacking) this[name] = undefined;
    };
    // A subfolder that is part of a run stands for that run.
    const holder = library.holderOf(run ?? "");
    if (!library.isSearching && library.names.length > 0)
      drop("run", holder === undefined || !`${run}/`.startsWith(`${holder}/`));
    if (!scope) return;
    drop("tensor", !scope.snapshot.tensor(tensor));
    drop("mode", scope.mode !== mode);
    drop("worker", scope.worker !== worker);
  }

  protected override updated(): void {
    super.updated();
    if (this.#carried.size > 0) this.#dropWhatIsLacking();
  }

  get #selection(): SelectDetail {
    return Object.fromEntries(SELECTION.map((name) => [name, this[name] ?? undefined]));
  }

  protected override settle({ snapshot: { steps }, mode }: Scope): ViewState | undefined {
    if (!this.#isStepGiven) return undefined;
    const wanted = Number(this.step ?? NaN);
    if (Number.isNaN(wanted)) return { step: undefined };
    return this.#settled.get([steps, mode, wanted], () => {
      const numbers = mode ? steps.modeStepsOf(steps.of(mode)).sort() : steps.all;
      return { step: steps.find(mode, nearest(numbers, wanted) ?? wanted) };
    });
  }

  protected override apply(change: Change): void {
    if (this.#isStepGiven) this.view = { ...this.view, step: this.scope?.view.step };
    this.#isStepGiven = false;
    super.apply(change);
  }

  protected override onChange({ patch, isFleeting }: Change): void {
    const { run, tensor, step, mode, worker } = this.view;
    const place = step === undefined ? undefined : this.scope?.snapshot.steps.inMode(step);
    const detail: SelectDetail = {
      run,
      tensor,
      step: mode && !this.scope?.snapshot.isLog ? (place?.mode === mode ? place.modeStep : undefined) : step,
      mode,
      worker,
    };
    const moved = SELECTION.filter((name) => detail[name] !== this.#reported[name]);
    // The same finding may be clicked again, to bring back a viewer that has moved on since.
    const isChoice = !isFleeting && SELECTION.some((name) => patch[name] !== undefined);
    if (moved.length === 0 && !isChoice) return;
    for (const name of moved) this.#chosen.add(name);
    Object.assign(this, (this.#reported = detail));
    this.dispatchEvent(
      new CustomEvent("trialscope-select", { detail: { ...detail }, bubbles: true, composed: true }),
    );
  }
}
