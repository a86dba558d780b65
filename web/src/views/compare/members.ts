// What is overlaid: runs, the workers of one run, or its attempts.
import type { Hyperparameters } from "../../../../wasm/src/sweep-types.js";
import { Snapshot } from "../../data/snapshot.js";
import type { RunRow } from "../../data/sweep/state.js";
import type { Scope } from "../../state/scope.js";
import { OVERLAYS, type ViewState } from "../../state/view-state.js";

export type Overlay = (typeof OVERLAYS)[number];

const MOST_ATTEMPTS_OFFERED = 24;

export const NOUNS: Record<Overlay, string> = { runs: "run", workers: "worker", attempts: "attempt" };

export interface Member {
  name: string;
  /** It changes whenever its points may have, and no other member has it. */
  stamp: string;
  /** What shows it alone. */
  view: ViewState;
  /** Only a run has one. */
  row?: RunRow;
  /** The snapshot may be open only meanwhile. */
  visit<T>(use: (snapshot: Snapshot, worker?: string) => Promise<T>, signal?: AbortSignal): Promise<T>;
}

const workerIn = ({ info }: Snapshot, worker: string | undefined): string | undefined =>
  info.workers.find((each) => each === worker);

/** For a few at a time. It stays open and is followed, until others take its place. */
export async function held(
  { library, runName, view, worker }: Scope,
  member: Member,
): Promise<{ snapshot: Snapshot; worker?: string }> {
  const wanted = {
    run: runName,
    attempt: member.view.run === undefined ? view.attempt : undefined,
    worker,
    ...member.view,
  };
  // The run on screen is asked for too, so that it is not the one to be closed.
  const opening = Promise.all([
    library.open(wanted.run, wanted.attempt),
    library.open(runName, view.attempt),
  ]);
  library.trim();
  const [{ snapshot }] = await opening;
  return { snapshot, worker: workerIn(snapshot, wanted.worker) };
}

export function membersOf({ library, snapshot, runName, worker, view }: Scope, overlay: Overlay): Member[] {
  const stampOf = (...facts: unknown[]): string => JSON.stringify([overlay, ...facts]);
  if (overlay === "runs")
    return library.names.map((name) => {
      const row = library.sweep.row(name);
      return {
        name,
        stamp: stampOf(name, worker, row?.summary?.fingerprint),
        view: { run: name },
        row,
        visit: (use, signal) =>
          library.visit(
            name,
            (trial, work) =>
              Snapshot.take(trial, work).then((opened) => use(opened, workerIn(opened, worker))),
            signal,
          ),
      };
    });
  if (overlay === "workers")
    return snapshot.info.workers.map((name) => ({
      name,
      stamp: stampOf(runName, view.attempt, name, snapshot.revision),
      view: { worker: name },
      visit: (use) => use(snapshot, name),
    }));
  return attemptsOf(snapshot).map((attempt) => ({
    name: attemptName(attempt),
    stamp: stampOf(runName, attempt, worker, library.revision),
    view: { attempt },
    visit: (use) =>
      library.open(runName, attempt).then(({ snapshot }) => use(snapshot, workerIn(snapshot, worker))),
  }));
}

/** The one that the rest of the page shows. */
export function nameOnScreen(
  { runName, worker, snapshot, view }: Scope,
  overlay: Overlay,
): string | undefined {
  if (overlay === "workers") return worker ?? snapshot.info.workers[0];
  return overlay === "runs" ? runName : attemptName(view.attempt);
}

export function settingOf({ row }: Member, name: string): Hyperparameters[string] | undefined {
  return [row?.summary?.hyperparameters, row?.named].find((each) => each && Object.hasOwn(each, name))?.[
    name
  ];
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

export function overlaysIn({ library, snapshot: { info } }: Scope): Overlay[] {
  const counts = { runs: library.names.length, workers: info.workers.length, attempts: info.attempts };
  return OVERLAYS.filter((overlay) => counts[overlay] > 1);
}
