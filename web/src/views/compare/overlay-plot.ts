// One tensor's statistic in several runs, workers or attempts.
import { linesOf, type Line, type Plot } from "../../charts/lines.js";
import { measureFor, quantityOf } from "../../charts/tensor-plot.js";
import { MEASURES, type MeasureName } from "../../data/measures.js";
import type { ModalSeries } from "../../data/snapshot.js";
import type { Steps } from "../../data/steps.js";
import type { Scope } from "../../state/scope.js";
import type { Question } from "../../ui/reading.js";
import { SERIES_COLOURS, seriesColour } from "../../ui/theme.js";
import { meanOf } from "./mean.js";
import type { Member } from "./members.js";

export interface Overlaid {
  members: readonly Member[];
  /** By member or group, so that hiding one does not recolour the rest. */
  colourIndexOf: (member: Member) => number;
  isGrouped: boolean;
}

export function overlayPlot(
  scope: Scope,
  { members, colourIndexOf, isGrouped }: Overlaid,
  name: string,
  wanted: MeasureName | undefined,
): Question<Plot> {
  const { library, axis, mode, mainMode, worker, snapshot } = scope;
  const read = async (
    member: Member,
    signal: AbortSignal,
  ): Promise<{ member: Member; steps: Steps; all?: [ModalSeries, ...ModalSeries[]] }> => {
    const opened = await member.open();
    return {
      member,
      steps: opened.snapshot.steps,
      all: opened.snapshot.tensor(name) && (await opened.snapshot.seriesByMode(name, opened.worker, signal)),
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
        each.status === "fulfilled" && each.value.all
          ? { ...each.value, all: each.value.all, series: each.value.all[0] }
          : [],
      );
      const failure = settled.find((each) => each.status === "rejected");
      if (failure && found.length === 0) throw failure.reason;
      const [first] = found;
      const measure = first ? measureFor(first.series, wanted, "l2") : "mean";
      // One mode at a time, or the lines could not be told apart.
      let shownMode = mode;
      const groups = new Map<string, Line[]>();
      const missing = new Set(members.map((member) => member.name));
      for (const { member, steps, all } of found) {
        const wish = { steps, axis: steps.nearestAxis(axis.kind, mainMode), measure, mode: shownMode };
        const [line] = all.flatMap((series) => linesOf(series, wish));
        if (!line) continue;
        shownMode ??= line.mode;
        missing.delete(member.name);
        const [key, index] = [isGrouped ? member.group : member.name, colourIndexOf(member)];
        groups.set(key, [
          ...(groups.get(key) ?? []),
          {
            ...line,
            label: member.name,
            colour: seriesColour(index),
            dash: index >= SERIES_COLOURS ? [6, 4] : [],
          },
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
