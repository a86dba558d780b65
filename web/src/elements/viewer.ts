// <trialscope-viewer>: the whole viewer.
import { css, html, type TemplateResult } from "lit";
import { property } from "lit/decorators.js";
import type { Report } from "../../../wasm/src/check-types.js";
import type { ViewerElement } from "./types.js";
import { Host } from "../shell/host.js";
import "../shell/workspace.js";
import type { Scope, SweepScope } from "../state/scope.js";
import { element } from "../ui/part.js";
import { PublicElement } from "./public-element.js";

@element("trialscope-viewer")
export class Viewer extends PublicElement implements ViewerElement {
  static override styles = [
    Host.styles,
    css`
      :host {
        height: 720px;
      }
      .themed {
        background: var(--page);
      }
    `,
  ];

  @property({ attribute: false }) report?: Report;

  protected override givenReport(): Report | undefined {
    return this.report;
  }

  protected override renderRun(scope: Scope): TemplateResult {
    return this.renderSweep(scope);
  }

  protected override renderSweep(scope: SweepScope, absence?: unknown): TemplateResult {
    return html`<trs-workspace .scope=${scope}
      ><slot name="notice" slot="notice"></slot>${absence}</trs-workspace
    >`;
  }
}
