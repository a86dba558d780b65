// A curve's tensors on one chart.
import type { Plot } from "../../charts/lines.js";
import { tensorPlot } from "../../charts/tensor-plot.js";
import type { Curve } from "../../data/curves.js";
import type { Scope } from "../../state/scope.js";
import type { Question } from "../../ui/reading.js";
import { seriesColour } from "../../ui/theme.js";

export function curvePlot(scope: Scope, { heading, names }: Curve): Question<Plot> {
  const questions = names.map((name) => tensorPlot(scope, name));
  return {
    key: questions.flatMap(({ key }) => key),
    async ask(signal) {
      const plots = (await Promise.all(questions.map((question) => question.ask(signal)))) as [
        Plot,
        ...Plot[],
      ];
      if (plots.length === 1) return plots[0];
      const lines = plots.flatMap((plot, at) =>
        plot.lines.map((line) => ({
          ...line,
          label: `${names[at]}${plot.lines.length > 1 ? ` in ${line.label}` : ""}`,
        })),
      );
      // Their modes' colours will do, unless two share a mode.
      const areApart = new Set(lines.map(({ colour }) => colour)).size === lines.length;
      return {
        ...plots[0],
        heading,
        lines: areApart ? lines : lines.map((line, at) => ({ ...line, colour: seriesColour(at) })),
      };
    },
  };
}
