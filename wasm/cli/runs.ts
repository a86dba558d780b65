// The runs that a command is about: one trial, or some of those under a folder.
import { ARCHIVE_SUFFIX } from "../src/archives/names.js";
import { nameMatcher } from "../src/collections.js";
import { TrialError } from "../src/errors.js";
import { byteSourceOf } from "../src/open/node-sources.js";
import { findRuns } from "../src/entries/node.js";
import { subfolderSource } from "../src/sources/subfolder.js";
import type { ByteSource, Run, Trial } from "../src/types.js";
import { tell, warn } from "./output.js";
import { withTrial, type TrialOptions } from "./with-trial.js";

export const EXIT_BAD_INPUT = 2;
const MOST_NAMED = 5;

export interface RunOptions extends TrialOptions {
  run?: string[];
}

export interface PickedRun {
  name: string;
  format: string;
  source: ByteSource;
  /** The paths, from its folder, of other runs inside that. */
  innerRuns: string[];
}

export interface Picked {
  runs: [PickedRun, ...PickedRun[]];
  /** The run to answer for as for any trial. JSON has none for a folder, whose shape must not change as that fills. */
  single?: PickedRun;
}

/** What a command made of one run of a folder. */
export type Outcome<T> = { run: string } & (T | { error: string });

function namesOf(runs: { name: string }[]): string {
  const names = runs.slice(0, MOST_NAMED).map(({ name }) => name);
  return names.join(", ") + (runs.length > MOST_NAMED ? ` and ${runs.length - MOST_NAMED} more` : "");
}

function matching(location: string, runs: Run[], wish: string): Run[] {
  // So that "lr-1" can be had without "lr-10".
  const named = runs.filter(({ name }) => name === wish);
  const isFound = named.length > 0 ? undefined : nameMatcher(wish);
  const found = isFound ? runs.filter(({ name }) => isFound(name)) : named;
  if (found.length > 0) return found;
  throw new TrialError("not_found", `${location}: no run matches "${wish}". Its runs: ${namesOf(runs)}.`);
}

function pathsUnder(folder: string, runs: Run[]): string[] {
  const start = folder && `${folder}/`;
  return runs.flatMap(({ path }) =>
    path !== folder && path.startsWith(start) ? path.slice(start.length) : [],
  );
}

export async function pickRuns(location: string, { run: wishes = [], json }: RunOptions): Promise<Picked> {
  const top = await byteSourceOf(location, {});
  const found = await findRuns(location);
  const wanted = new Set(wishes.flatMap((wish) => (found.length > 0 ? matching(location, found, wish) : [])));
  // Where nothing is found, opening the location says what it is.
  const [first = { name: "trial", format: "smdebug", source: top, innerRuns: [] }, ...others] = found
    .filter((run) => wishes.length === 0 || wanted.has(run))
    .map(({ name, path, format }) => ({
      name: path === "" ? name.replace(ARCHIVE_SUFFIX, "") : name,
      format,
      source: subfolderSource(top, path),
      innerRuns: pathsUnder(path, found),
    }));
  const isNamed = found.every(({ path }) => path === "") || wishes.includes(first.name);
  return { runs: [first, ...others], single: others.length === 0 && (isNamed || !json) ? first : undefined };
}

/** `who` is the command or option that cannot do with several. */
export async function pickOneRun(location: string, { run }: RunOptions, who: string): Promise<PickedRun> {
  const { runs, single } = await pickRuns(location, { run });
  if (single) return single;
  const remedy = run ? "Narrow --run down to one" : "Give the folder of one";
  throw new TrialError(
    "bad_argument",
    `${location}: ${who} takes one run, and there are ${runs.length} here. ${remedy}: ${namesOf(runs)}.`,
  );
}

/**
 * Opens each in turn. One that cannot be read does not stop the rest: it is told of, and the exit status is 2.
 * One that lacks what is asked for is left out, unless all do or it `needsAll`.
 */
export async function* eachRun<T extends object>(
  runs: PickedRun[],
  options: TrialOptions & { needsAll?: boolean },
  use: (trial: Trial, run: PickedRun) => Promise<T>,
): AsyncGenerator<Outcome<T>> {
  const lacking: { name: string; error: TrialError }[] = [];
  for (const run of runs) {
    try {
      yield { run: run.name, ...(await withTrial(run.source, options, (trial) => use(trial, run))) };
    } catch (error) {
      if (!(error instanceof TrialError) || error.code === "bad_argument") throw error;
      if (error.code === "not_found" && !options.needsAll) lacking.push({ name: run.name, error });
      else yield unreadable(run, error);
    }
  }
  const [first] = lacking;
  if (first && lacking.length === runs.length) throw first.error;
  if (first) warn([`Left out: ${namesOf(lacking)}. ${first.error.message}`]);
}

function unreadable({ name }: PickedRun, { message }: TrialError): Outcome<never> {
  tell(`trialscope: ${message}`);
  process.exitCode ??= EXIT_BAD_INPUT;
  return { run: name, error: message };
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
