// The surveys of all of an element's sources, joined into one state.
import type { RunGroups } from "../../../wasm/src/sweep-types.js";
import type { Run as FoundRun } from "../../../wasm/src/types.js";
import type { Folder } from "../data/folder.js";
import { SweepState, type RunRow } from "../data/sweep/state.js";
import type { Survey } from "../data/survey.js";
import { areSame } from "./memo.js";

export interface Entry {
  folder: Folder;
  found: FoundRun;
}

export class Census {
  state = new SweepState([]);

  /** What the groups were last asked for, and the answer once it has come. */
  #grouping?: { inputs: readonly unknown[]; groups?: RunGroups; error?: unknown };

  constructor(private readonly onChange: () => void) {}

  /** `isWhole` is false while a source may yet give its first runs. */
  take(entries: ReadonlyMap<string, Entry>, isWhole: boolean): void {
    const surveys = [...new Set(Array.from(entries.values(), ({ folder }) => folder.survey))];
    const rows = Array.from(entries, ([name, { folder, found }]): RunRow => {
      const summary = folder.survey?.summaries.get(found.path);
      return { name, summary, verdict: summary && folder.survey?.verdicts.get(summary.name) };
    });
    const [first] = surveys;
    const errors = surveys.map((survey) => survey?.error).filter(Boolean);
    if (!first || !isWhole || !surveys.every((survey) => survey?.isRead)) {
      this.#grouping = undefined;
      return this.#show(new SweepState(rows, undefined, false, errors));
    }

    const isChecked = surveys.every((survey) => survey?.isChecked) && rows.every(({ verdict }) => verdict);
    const inputs = [entries, isChecked, ...surveys.map((survey) => survey?.summaries)];
    const earlier = this.#grouping;
    if (!earlier || earlier.error || !areSame(earlier.inputs, inputs)) {
      const grouping = (this.#grouping = { inputs });
      // Meanwhile the last state stays, whose groups are true of its own rows.
      if (!this.state.isRead) this.#show(new SweepState(rows, undefined, false, errors));
      void groupsOf(first, rows, isChecked).then((outcome) => {
        if (this.#grouping !== Object.assign(grouping, outcome)) return;
        if (outcome.groups) this.take(entries, isWhole);
        else this.#show(new SweepState(rows, undefined, false, [...errors, outcome.error]));
      });
    } else if (earlier.groups) {
      const { groups } = earlier;
      const troubles = new Map(
        groups.troubles.flatMap(({ trouble, runs }) => runs.map((run) => [run, trouble])),
      );
      rows.forEach((row, at) =>
        Object.assign(row, { named: groups.named[at], trouble: troubles.get(row.name) }),
      );
      this.#show(new SweepState(rows, groups, isChecked, errors));
    }
  }

  #show(state: SweepState): void {
    this.state = state;
    this.onChange();
  }
}

function groupsOf(
  survey: Survey,
  rows: readonly RunRow[],
  isChecked: boolean,
): Promise<{ groups?: RunGroups; error?: unknown }> {
  const runs = rows.map(({ name, summary, verdict }) => ({
    name,
    hyperparameters: summary?.hyperparameters ?? {},
    environment: summary?.environment ?? {},
    verdict: isChecked ? verdict : undefined,
  }));
  return survey.group(runs).then(
    (groups) => ({ groups }),
    (error: unknown) => ({ error }),
  );
}
