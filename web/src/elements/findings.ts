// <trialscope-findings>: the verdict of the checks.
import { html, type TemplateResult } from "lit";
import type { TrialElement } from "./types.js";
import type { Scope } from "../state/scope.js";
import { element } from "../ui/part.js";
import "../views/overview/findings.js";
import { PublicElement } from "./public-element.js";

@element("trialscope-findings")
export class FindingsAlone extends PublicElement implements TrialElement {
  protected override renderRun(scope: Scope): TemplateResult {
    return html`<trs-findings .scope=${scope} isAlone></trs-findings>`;
  }
}
