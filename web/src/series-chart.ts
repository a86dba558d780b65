// A canvas that draws a plot, and owns the Chart.js chart on it.
import {
  CategoryScale,
  Chart,
  Filler,
  LinearScale,
  LineController,
  LineElement,
  LogarithmicScale,
  PointElement,
  Tooltip,
} from "chart.js";
import zoom from "chartjs-plugin-zoom";
import { css, html, LitElement, type PropertyValues, type TemplateResult } from "lit";
import { customElement, property, query, state } from "lit/decorators.js";
import { chartConfig } from "./chart-config.js";
import type { Plot, PlotPoint } from "./plot.js";
import { colourOf, controls, onThemeChange } from "./theme.js";

Chart.register(
  CategoryScale,
  Filler,
  LinearScale,
  LineController,
  LineElement,
  LogarithmicScale,
  PointElement,
  Tooltip,
  zoom,
);
Chart.defaults.font.family = 'system-ui, "Segoe UI", sans-serif';

@customElement("trs-series-chart")
export class SeriesChart extends LitElement {
  static override styles = [
    controls,
    css`
      :host {
        position: relative;
        display: block;
      }
      /* Chart.js sizes the canvas by its parent, which must not in turn be sized by the canvas. */
      div {
        position: absolute;
        inset: 0;
      }
      button {
        position: absolute;
        right: 10px;
        bottom: -6px;
      }
    `,
  ];

  @property({ attribute: false }) plot!: Plot;
  @state() private zoomed = false;
  @query("canvas") private canvas?: HTMLCanvasElement;

  chart?: Chart<"line", PlotPoint[]>;

  constructor() {
    super();
    onThemeChange(this, () => this.draw());
  }

  override connectedCallback(): void {
    super.connectedCallback();
    if (this.hasUpdated) this.draw();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.chart?.destroy();
    this.chart = undefined;
  }

  override updated(changed: PropertyValues): void {
    if (changed.has("plot")) this.draw();
  }

  private draw(): void {
    if (!this.canvas || !this.isConnected) return;
    this.chart?.destroy();
    this.zoomed = false;
    const onZoom = (): void => {
      this.zoomed = this.chart?.isZoomedOrPanned() ?? false;
    };
    this.chart = new Chart(
      this.canvas,
      chartConfig(this.plot, (variable) => colourOf(this, variable), onZoom),
    );
  }

  override render(): TemplateResult {
    return html`
      <div><canvas role="img" aria-label="Chart of ${this.plot.yLabel} by ${this.plot.xLabel}"></canvas></div>
      <button ?hidden=${!this.zoomed} @click=${() => this.draw()}>Reset zoom</button>
    `;
  }
}
