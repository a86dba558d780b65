// What a chart says of the line under the pointer.
import { html, nothing, type TemplateResult } from "lit";
import { renderDash } from "../../charts/legend.js";
import { readout } from "../../charts/line-chart.js";
import { stepLabelAt } from "../../charts/lines.js";
import type { Lineup } from "./lineup.js";
import type { OverlayLine } from "./overlay-plot.js";
import { sharedBy } from "./settings.js";

const MOST_SETTINGS = 8;

export function renderTip(line: OverlayLine, row: number, { entries, differing }: Lineup): TemplateResult {
  // Verdicts may have come since the line was drawn.
  const { members } = entries.find(({ id }) => id === line.entry.id) ?? line.entry;
  const settings = sharedBy(members, differing);
  const more = settings.length - MOST_SETTINGS;
  const troubles = members.flatMap(({ row }) => row?.verdict?.trouble ?? []);
  const told = [...new Set(troubles)].map((trouble) =>
    members.length > 1 ? `${troubles.filter((each) => each === trouble).length} ${trouble}` : trouble,
  );
  return html`<div>${renderDash(line.colour, line.dash ?? [])} <b>${line.label}</b></div>
    <div>${stepLabelAt(line, row)}: <b>${readout(line, row)}</b></div>
    ${told.length > 0 ? html`<div>Verdict: ${told.join(", ")}</div>` : nothing}
    ${settings.length > 0 ? html`<div class="muted">${settings.slice(0, MOST_SETTINGS).join(", ")}${more > 0 ? ` and ${more} more` : ""}</div>` : nothing}`;
}
