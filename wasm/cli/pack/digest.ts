// A digest for a trial that has none, kept in a folder apart, since reading never writes into a trial.
import { createLocalEngine } from "../../src/local-engine.js";
import { loadModule } from "../../src/node-module.js";
import { Session } from "../../src/session.js";
import { pathSource } from "../../src/sources/path.js";
import type { ByteSource } from "../../src/types.js";
import { folderStore } from "../indexing/folder-store.js";
import { measureAll, type Job, type Outcome } from "../indexing/job.js";
import { carryOut, planAll } from "../indexing/plans.js";
import { ProgressBar, withProgress } from "../progress.js";

const DIGEST = "digest/";

function overlay(source: ByteSource, digest: ByteSource): ByteSource {
  const holderOf = (path: string): ByteSource => (path.startsWith(DIGEST) ? digest : source);
  return {
    name: source.name,
    concurrency: source.concurrency,
    async list(folder, signal) {
      const names = await holderOf(folder).list(folder, signal);
      return folder === "" && names ? [...names, ...((await digest.list("")) ?? [])] : names;
    },
    read: (path, range, signal) => holderOf(path).read(path, range, signal),
    size: (path, signal) => holderOf(path).size(path, signal),
  };
}

/** `scratch` is an empty folder, which must outlast the result. */
export async function withDigest(source: ByteSource, scratch: string): Promise<ByteSource> {
  // A trial that opens with no listing has one.
  if ((await source.list("").catch(() => null))?.includes(DIGEST) !== false) return source;
  const module = await loadModule();
  const whole = overlay(source, pathSource(scratch));
  const session = new Session(createLocalEngine(module, whole, folderStore(scratch)));
  const engine = createLocalEngine(module, source);
  const perform = (jobs: Job[]): AsyncGenerator<Outcome> => measureAll(engine, jobs);
  try {
    const plans = (await planAll(session)).filter(({ kind }) => kind === "work");
    const total = plans.reduce((sum, { jobs }) => sum + jobs.length, 0);
    const tally = { workers: 0, indexed: 0, skipped: 0, left: total, warnings: [] };
    await withProgress(new ProgressBar("Indexing", "steps"), async (onProgress) => {
      const goesOn = (): boolean => {
        onProgress({ done: total - tally.left, total });
        return true;
      };
      for (const plan of plans) await carryOut(session, plan, { perform }, tally, goesOn);
    });
  } finally {
    session.close();
  }
  return whole;
}
