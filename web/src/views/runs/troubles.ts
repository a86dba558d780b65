// The runs, grouped by what went wrong with them.
import { css, html, nothing, type TemplateResult } from "lit";
import type { Trouble } from "../../../../wasm/src/sweep-types.js";
import { counted, grouped } from "../../../../wasm/src/text.js";
import { TROUBLE, VERDICT, type Column } from "../../data/sweep/columns.js";
import { filterText } from "../../data/sweep/filter-text.js";
import type { RunRow } from "../../data/sweep/state.js";
import type { SweepScope } from "../../state/scope.js";
import { controls } from "../../ui/controls.js";
import { element, Part } from "../../ui/part.js";
import { failure } from "../../ui/reading.js";
import { icon } from "../../ui/widgets.js";

interface Line {
  level: Trouble["level"] | "good";
  message: string;
  /** The filter that shows its runs. */
  where?: string;
}

const having = (column: Column, value: string): string | undefined =>
  filterText([{ column, relation: "=", values: [value] }]);

/** The runs that are in no group, since no rule fired on them. */
function otherLines(rows: readonly RunRow[], troubles: readonly Trouble[]): Line[] {
  const others = rows.filter(({ trouble }) => trouble === undefined).map(VERDICT.of);
  const countOf = (verdict: string): number => others.filter((each) => each === verdict).length;
  const all = counted(rows.length, "run");
  if (countOf("passed") === rows.length)
    return [{ level: "good", message: `No problems found in any of ${all}.` }];
  const lines = Object.entries({
    unreadable: "could not be read",
    "no verdict": "could not be judged",
    incomplete: "could be checked only in part",
  })
    .filter(([verdict]) => countOf(verdict) > 0)
    .map(([verdict, words]): Line => ({
      level: "warning",
      where: having(VERDICT, verdict),
      message: `${countOf(verdict)} of ${all} ${words}.`,
    }));
  if (troubles.length > 0 || countOf("passed") === 0) return lines;
  return [
    {
      level: "good",
      where: having(VERDICT, "passed"),
      message: `No problems found in ${countOf("passed")} of ${all}.`,
    },
    ...lines,
  ];
}

@element("trs-troubles")
export class Troubles extends Part<SweepScope> {
  static override styles = [
    controls,
    css`
      section.card {
        display: flex;
        flex-wrap: wrap;
        gap: 2px 12px;
        max-height: 170px;
        padding: 5px;
        overflow: auto;
      }
      .notice,
      .line.error {
        flex-basis: 100%;
      }
      .line {
        display: flex;
        flex: 0 1 auto;
        align-items: start;
        justify-content: start;
        gap: 8px;
        height: auto;
        padding: 4px 8px;
        border: 0;
        text-align: left;
        white-space: normal;
        overflow-wrap: anywhere;
      }
      .line svg.icon {
        margin-top: 2px;
      }
      button.line > span::after {
        display: inline-block;
        color: var(--accent);
        font-size: 12px;
        font-weight: 400;
        content: "List these runs";
      }
      button.line[aria-pressed="true"] {
        color: inherit;
      }
      button.line[aria-pressed="true"] > span::after {
        content: "List all runs";
      }
      .words {
        margin-right: 10px;
      }
      .whole > .line.error:first-child {
        font-size: 15px;
        font-weight: 600;
      }
      .whole > .line.error:first-child svg.icon {
        margin-top: 4px;
      }
      .error svg.icon {
        color: var(--alarm);
      }
      .warning svg.icon {
        color: var(--caution);
      }
      .good svg.icon {
        color: var(--good);
      }
    `,
  ];

  #renderLine({ level, message, where }: Line, more = 0): TemplateResult {
    const { view, viewName } = this.scope;
    const isOn = viewName === "runs" && where !== undefined && view.where === where;
    return html`<button
      class="line ${level}"
      aria-pressed=${viewName === "runs" && where !== undefined ? isOn : nothing}
      @click=${() => this.change({ view: "runs", where: isOn ? undefined : where })}
    >
      ${icon(level)}<span
        ><span class="words"
          >${message}${more > 0 ? html` <span class="muted">(${counted(more, "more group")})</span>` : nothing}</span
        ></span
      >
    </button>`;
  }

  #renderLines(): unknown {
    const { rows, groups, isRead, isChecked } = this.scope.library.sweep;
    if (!groups || !isChecked) {
      const done = rows.filter(({ summary, verdict }) => (isRead ? verdict : summary)).length;
      const all = counted(this.scope.library.names.length, "run");
      return html`<p class="line muted">${isRead ? "Checked" : "Read"} ${grouped(done)} of ${all}…</p>`;
    }
    const lines = [
      ...groups.troubles.map(({ level, message, trouble }): Line => ({
        level,
        message,
        where: having(TROUBLE, trouble),
      })),
      ...otherLines(rows, groups.troubles),
    ];
    // Above one run's view there is room only for the gravest.
    return this.scope.viewName === "runs"
      ? lines.map((line) => this.#renderLine(line))
      : lines.slice(0, 1).map((line) => this.#renderLine(line, lines.length - 1));
  }

  override render(): TemplateResult {
    const { library, viewName } = this.scope;
    const { isChecked, errors } = library.sweep;
    return html`<section
      class="card ${viewName === "runs" ? "whole" : ""}"
      aria-label="What went wrong"
      aria-busy=${!isChecked && errors.length === 0}
    >
      ${this.#renderLines()}${library.warnings.map((warning) => html`<p class="notice">${warning}</p>`)}${errors.map((error) => failure(error, () => library.searchAgain()))}
    </section>`;
  }
}
