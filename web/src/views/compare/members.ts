// What is overlaid: runs, the workers of one run, or its attempts.
import type { Snapshot } from "../../data/snapshot.js";
import type { Scope } from "../../state/scope.js";
import { OVERLAYS, type ViewState } from "../../state/view-state.js";

export type Overlay = (typeof OVERLAYS)[number];

/** Each open run takes memory, and more lines than this cannot be told apart. */
const MOST_SHOWN_AT_FIRST = 24;
const MOST_ATTEMPTS_OFFERED = 24;
const SEED = /[-_ ,./]*(?<![a-z])(seed|rep|run|trial)[-_= ]?\d+|\/\d+$/i;

export interface Member {
  name: string;
  /** The same for runs that differ only in their seed. */
  group: string;
  /** What shows it alone. */
  view: ViewState;
  open(): Promise<{ snapshot: Snapshot; worker?: string }>;
}

export function membersOf({ library, snapshot, runName, worker, run }: Scope, overlay: Overlay): Member[] {
  const opener = (name: string, attempt?: number) => async () => {
    const opened = (await library.open(name, attempt)).snapshot;
    return { snapshot: opened, worker: opened.info.workers.find((each) => each === worker) };
  };
  if (overlay === "runs")
    return library.names.map((name) => ({
      name,
      group: name.replace(SEED, "").replace(/^[-_ ,./]+/, "") || "all seeds",
      view: { run: name },
      open: opener(name),
    }));
  if (overlay === "workers")
    return snapshot.info.workers.map((name) => ({
      name,
      group: "all workers",
      view: { worker: name },
      open: () => Promise.resolve({ snapshot: run.snapshot, worker: name }),
    }));
  return attemptsOf(snapshot).map((attempt) => {
    const name = attemptName(attempt);
    return { name, group: name, view: { attempt }, open: opener(runName, attempt) };
  });
}

/** The latest is undefined, and comes first. A log that repeats its steps may have thousands. */
export function attemptsOf({ info }: Snapshot): (number | undefined)[] {
  return [
    undefined,
    ...Array.from(
      { length: Math.min(info.attempts, MOST_ATTEMPTS_OFFERED) - 1 },
      (_, at) => info.attempts - 2 - at,
    ),
  ];
}

export function attemptName(attempt: number | undefined): string {
  return attempt === undefined ? "latest attempt" : `attempt ${attempt}`;
}

export function overlaysIn(scope: Scope): Overlay[] {
  return OVERLAYS.filter((overlay) => membersOf(scope, overlay).length > 1);
}

/** An empty name stands for none, since an empty list would be the default. */
export function shownAmong(members: readonly Member[], { show }: ViewState): Member[] {
  return show ? members.filter(({ name }) => show.includes(name)) : members.slice(0, MOST_SHOWN_AT_FIRST);
}
