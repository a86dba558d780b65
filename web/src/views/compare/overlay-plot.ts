// One tensor's statistic in several runs, workers or attempts.
import { linesOf, type Line, type Plot } from "../../charts/lines.js";
import { measureFor, quantityOf } from "../../charts/tensor-plot.js";
import { MEASURES, type MeasureName } from "../../data/measures.js";
import { indexOf } from "../../data/sorted.js";
import type { Scope } from "../../state/scope.js";
import type { Question } from "../../ui/reading.js";
import { SERIES_COLOURS, seriesColour } from "../../ui/theme.js";
import type { Member } from "./members.js";

export interface Overlaid {
  members: readonly Member[];
  /** By member or group, so that hiding one does not recolour the rest. */
  colourIndexOf(member: Member): number;
  isGrouped: boolean;
}

/** Over the steps that all have, so that the mean does not jump where one ends. A fault in any is the group's. */
function meanOf(lines: readonly Line[], label: string): Line[] {
  const [first] = lines;
  if (!first || lines.length === 1) return [...lines];
  const rowsOf = (row: number): number[] => lines.map(({ step }) => indexOf(step, first.step[row] ?? NaN));
  const shared = Array.from(first.step, (_, row) => rowsOf(row)).filter((rows) => !rows.includes(-1));
  const column = (name: "y" | "x" | "step" | "flags", combine: (values: number[]) => number): Float64Array =>
    Float64Array.from(shared, (rows) => combine(lines.map((line, at) => line[name][rows[at] ?? 0] ?? NaN)));
  const mean = ([base = NaN, ...rest]: number[]): number =>
    base + rest.reduce((sum, value) => sum + (value - base), 0) / (rest.length + 1);
  return [
    {
      ...first,
      label: `${label} (mean of ${lines.length})`,
      step: column("step", ([step = NaN]) => step),
      x: column("x", mean),
      y: column("y", mean),
      flags: column("flags", (flags) => flags.reduce((all, each) => all | each)),
      bands: [
        {
          labels: ["least", "greatest"],
          low: column("y", (values) => Math.min(...values)),
          high: column("y", (values) => Math.max(...values)),
        },
      ],
    },
  ];
}

export function overlayPlot(
  scope: Scope,
  { members, colourIndexOf, isGrouped }: Overlaid,
  name: string,
  wanted: MeasureName | undefined,
): Question<Plot> {
  const { library, axis, mode, mainMode, worker, snapshot } = scope;
  const read = async (member: Member, signal: AbortSignal) => {
    const opened = await member.open();
    return {
      member,
      steps: opened.snapshot.steps,
      series: opened.snapshot.tensor(name) && (await opened.snapshot.series(name, opened.worker, signal)),
    };
  };
  return {
    key: [
      snapshot,
      library.revision,
      axis,
      mode,
      worker,
      name,
      wanted,
      isGrouped,
      ...members.map((member) => member.name),
    ],
    async ask(signal) {
      const settled = await Promise.allSettled(members.map((member) => read(member, signal)));
      const found = settled.flatMap((each) =>
        each.status === "fulfilled" && each.value.series ? { ...each.value, series: each.value.series } : [],
      );
      const failure = settled.find((each) => each.status === "rejected");
      if (failure && found.length === 0) throw failure.reason;
      const [first] = found;
      const measure = first
        ? measureFor(
            first.series,
            wanted ?? (first.series.l2.some((norm) => !Number.isNaN(norm)) ? "l2" : undefined),
          )
        : "mean";
      // One mode at a time, or the lines could not be told apart.
      let shownMode = mode;
      const groups = new Map<string, Line[]>();
      const missing = new Set(members.map((member) => member.name));
      for (const { member, steps, series } of found) {
        const [line] = linesOf(series, {
          steps,
          axis: steps.nearestAxis(axis.kind, mainMode),
          measure,
          mode: shownMode,
        });
        if (!line) continue;
        shownMode ??= steps.inMode(line.step[0] ?? 0)?.mode;
        missing.delete(member.name);
        const [key, index] = [isGrouped ? member.group : member.name, colourIndexOf(member)];
        groups.set(key, [
          ...(groups.get(key) ?? []),
          { ...line, label: member.name, colour: seriesColour(index), isDashed: index >= SERIES_COLOURS },
        ]);
      }
      const quantity = first ? quantityOf(first.series, measure) : MEASURES[measure].label;
      const lines = [...groups].flatMap(([label, each]) => meanOf(each, label));
      return {
        heading: `${name}${first?.series.value ? "" : `: ${quantity}`}${shownMode && shownMode !== "GLOBAL" ? `, ${shownMode}` : ""}`,
        quantity,
        lines,
        emptiness: "None of these recorded it here. Choose another tensor or mode.",
        notes: [
          ...(lines.some(({ bands }) => bands.length > 0)
            ? ["A band runs from the least to the greatest, over the steps that all have."]
            : []),
          ...(missing.size > 0 ? [`Not recorded, or not readable, in ${[...missing].join(", ")}.`] : []),
        ],
      };
    },
  };
}
