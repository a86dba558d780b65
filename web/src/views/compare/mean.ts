// A group of lines as their mean and a band.
import type { Line } from "../../charts/lines.js";

/** For each line, its rows at the steps that all have. Steps are matched by their mode's count. */
function sharedRows(lines: readonly Line[]): number[][] {
  const numbers = lines.map(({ steps, step }) => steps?.modeStepsOf(step) ?? step);
  const next = lines.map(() => 0);
  const rows = lines.map((): number[] => []);
  for (const wanted of numbers[0] ?? []) {
    const isInAll = numbers.every((own, line) => {
      let row = next[line] ?? 0;
      while ((own[row] ?? Infinity) < wanted) row++;
      return own[(next[line] = row)] === wanted;
    });
    if (!isInAll) continue;
    for (const [line, row] of next.entries()) {
      rows[line]?.push(row);
      next[line] = row + 1;
    }
  }
  return rows;
}

/** Over the steps that all have, so that the mean does not jump where one ends. A fault in any is the group's. */
export function meanOf(lines: readonly Line[], label: string): Line[] {
  const [first] = lines;
  if (!first || lines.length === 1) return [...lines];
  const rows = sharedRows(lines);
  const column = (
    name: "x" | "y" | "step" | "flags",
    fold: (sofar: number, value: number, count: number) => number,
  ): Float64Array =>
    lines.reduce(
      (folded, line, at) => {
        const [values, own = []] = [line[name], rows[at]];
        return folded.map((sofar, row) =>
          at === 0 ? (values[own[row] ?? 0] ?? NaN) : fold(sofar, values[own[row] ?? 0] ?? NaN, at + 1),
        );
      },
      new Float64Array(rows[0]?.length ?? 0),
    );
  const mean = (sofar: number, value: number, count: number): number => sofar + (value - sofar) / count;
  return [
    {
      ...first,
      label: `${label} (mean of ${lines.length})`,
      wallTime: undefined,
      step: column("step", (step) => step),
      x: column("x", mean),
      y: column("y", mean),
      flags: column("flags", (all, each) => all | each),
      bands: [
        {
          labels: ["least", "greatest"],
          low: column("y", (a, b) => Math.min(a, b)),
          high: column("y", (a, b) => Math.max(a, b)),
        },
      ],
    },
  ];
}
