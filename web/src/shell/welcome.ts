// The empty page.
import { css, html, LitElement, type TemplateResult } from "lit";
import { controls } from "../ui/controls.js";
import { element } from "../ui/part.js";

@element("trs-welcome")
export class Welcome extends LitElement {
  static override styles = [
    controls,
    css`
      :host {
        display: grid;
        place-content: safe center;
        grid-template-columns: minmax(0, 620px);
        gap: 26px;
        padding: 24px 16px 10vh;
        font-size: 14px;
        text-align: center;
      }
      h1 {
        margin-bottom: 8px;
        font-size: 27px;
        letter-spacing: -0.02em;
        line-height: 1.2;
      }
      .target {
        display: grid;
        justify-items: center;
        gap: 12px;
        padding: 38px 20px;
        border: 2px dashed var(--line);
        border-radius: 12px;
        background: var(--surface);
      }
      .target .row {
        justify-content: center;
      }
      .target strong {
        font-size: 17px;
      }
      .samples {
        display: grid;
        grid-template-columns: repeat(auto-fit, minmax(240px, 1fr));
        gap: 12px;
      }
      .samples a {
        display: grid;
        align-content: start;
        gap: 2px;
        padding: 13px 16px;
        text-align: left;
        text-decoration: none;
      }
      .samples a:hover {
        border-color: var(--accent);
      }
    `,
  ];

  override render(): TemplateResult {
    return html`
      <div>
        <h1>See what the loss curve hides</h1>
        <p class="muted">Every weight, gradient and activation of a training run, step by step.</p>
      </div>
      <div class="target">
        <strong>Drop a run here, or a folder of runs</strong>
        <div class="row"><slot></slot></div>
        <p class="muted">
          A TensorBoard log directory, a tfdbg dump, or a trial from trialscope or SageMaker Debugger, as a
          folder, a zip or a .tar.gz.<br />
          It is read in this browser. Nothing is uploaded.
        </p>
      </div>
      <div class="samples">
        <a class="card" href="?trial=samples/blow-up/">
          <strong>Sample: a run that blows up</strong>
          <span class="muted">A naive softmax: −inf, then NaN.</span>
        </a>
        <a class="card" href="?trial=samples/healthy/">
          <strong>Sample: the same run, mended</strong>
          <span class="muted">A stable softmax trains to the end.</span>
        </a>
      </div>
      <p class="muted">For a trial on a web server, add <code>?trial=URL</code> to this page's address.</p>
    `;
  }
}
