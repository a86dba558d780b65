// A sample's statistics, alone or beside another's.
import { html, nothing, type TemplateResult } from "lit";
import { MEASURES, type Measure, type MeasureName } from "../../data/measures.js";
import { faultsIn, figure } from "../../ui/format.js";
import type { Sample } from "./sample.js";

const SHOWN: MeasureName[] = ["min", "max", "mean", "std", "rms", "l2", "count", "zeros", "nan", "inf"];
const DIGITS = 7;

function figureOf({ series, row }: Sample, name: MeasureName): number {
  const measure: Measure = MEASURES[name];
  return measure.of((statistic) => series[statistic][row] ?? NaN);
}

export function renderFigures(sample: Sample, other: Sample | undefined): TemplateResult {
  const faults = faultsIn(sample.series.flags[sample.row] ?? 0);
  const renderRow = (name: MeasureName): TemplateResult => {
    const [ours, theirs] = [figureOf(sample, name), other && figureOf(other, name)];
    const isFault = (name === "nan" || name === "inf") && ours > 0;
    return html`<tr>
      <th scope="row" class="muted">${MEASURES[name].label}</th>
      <td class=${isFault ? "fault" : ""}>${figure(ours, DIGITS)}</td>
      ${
        theirs === undefined
          ? nothing
          : html`<td>${figure(theirs, DIGITS)}</td>
              <td>${figure(ours - theirs, 3)}</td>`
      }
    </tr>`;
  };
  return html`<section class="card scrolls" role="group" aria-label="Statistics" tabindex="0">
    <div class="row">
      <h3 class="grow">Statistics</h3>
      ${faults ? html`<span class="badge error">holds ${faults}</span>` : nothing}
    </div>
    <table class="figures">
      ${
        other
          ? html`<thead>
              <tr>
                <td></td>
                <th scope="col">here</th>
                <th scope="col">${other.label}</th>
                <th scope="col">difference</th>
              </tr>
            </thead>`
          : nothing
      }
      <tbody>
        ${SHOWN.map(renderRow)}
      </tbody>
    </table>
  </section>`;
}
