// What the viewer's inner elements have in common.
import { LitElement, type CSSResultGroup } from "lit";
import { property } from "lit/decorators.js";
import type { Scope } from "../state/scope.js";
import type { ViewState } from "../state/view-state.js";
import { controls } from "./controls.js";

export interface Change {
  patch: ViewState;
  /** One of a stream, as from a slider or typing, of which Back undoes the whole. */
  isFleeting: boolean;
}

export function announce(from: Element, patch: ViewState, isFleeting = false): void {
  from.dispatchEvent(
    new CustomEvent<Change>("trs-change", { detail: { patch, isFleeting }, bubbles: true, composed: true }),
  );
}

/** As Lit's customElement, but a page may load the bundle twice, as a notebook does. */
export function element(tag: string): (type: CustomElementConstructor) => void {
  return (type) => {
    if (!customElements.get(tag)) customElements.define(tag, type);
  };
}

export class Part<Given = Scope> extends LitElement {
  static override styles: CSSResultGroup = controls;

  @property({ attribute: false }) scope!: Given;

  protected change(patch: ViewState): void {
    announce(this, patch);
  }

  protected adjust(patch: ViewState): void {
    announce(this, patch, true);
  }

  /** The place within one tensor means nothing in another. */
  protected choose(tensor: string, rest: ViewState = {}): void {
    this.change({ tensor, at: undefined, axes: undefined, as: undefined, ...rest });
  }
}
