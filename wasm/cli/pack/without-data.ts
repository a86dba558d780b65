// A copy of a run with none of its training data, in a folder apart. The core decides what may go into it.
import { createLocalEngine } from "../../src/local-engine.js";
import { loadModule } from "../../src/node-module.js";
import { Session } from "../../src/session.js";
import { pathSource } from "../../src/sources/path.js";
import { foldersOf } from "../../src/sources/tree.js";
import { counted } from "../../src/text.js";
import type { Engine } from "../../src/engine.js";
import type { ByteSource, TrialInfo } from "../../src/types.js";
import { failureAt } from "../files.js";
import { folderStore } from "../indexing/folder-store.js";
import { measureAll } from "../indexing/job.js";
import { planFor } from "../indexing/plans.js";
import { printable } from "../output.js";
import { ProgressBar, withProgress } from "../progress.js";

const HOLDS: Record<TrialInfo["format"], string> = {
  smdebug:
    "This file holds names, statistics, histograms and curves, and no stored values: no inputs, labels, activations or weights.",
  tensorboard:
    "This file holds scalars, histograms and hyperparameters, and no images, text, audio, tensors or graphs.",
  tfdbg:
    "This file holds ops, their places in the code and counts of NaN and infinities, and no values or source files.",
};
const HOW_TO_ADD = "To add those, pack the run with --with-data.";
const END_MARKER = "training_job_end.ts";

/** The scratch folder's files, and some of the run's own. */
function joined(scratch: ByteSource, run: ByteSource, borrowed: Set<string>): ByteSource {
  const listBorrowed = foldersOf(borrowed);
  const holderOf = (path: string): ByteSource => (borrowed.has(path) ? run : scratch);
  return {
    name: run.name,
    concurrency: run.concurrency,
    async list(folder, signal) {
      const names = await scratch.list(folder, signal);
      return names && [...new Set([...names, ...(listBorrowed(folder) ?? [])])];
    },
    read: (path, range, signal) => holderOf(path).read(path, range, signal),
    size: (path, signal) => holderOf(path).size(path, signal),
  };
}

interface Copied {
  /** The paths of the segments that need no change. */
  unchanged: string[];
  /** The path of the worker's collections file. */
  collections: string;
  /** How many steps could not be read. */
  lost: number;
}

function copyDigest(session: Session, engine: Engine, worker: string): Promise<Copied> {
  return withProgress(new ProgressBar("Packing"), async (onProgress) => {
    const { json } = await session.ask(
      { method: "packDigest", worker, now: Date.now() / 1000 },
      { onProgress },
    );
    const { jobs } = await planFor(session, worker);
    let [done, lost] = [0, 0];
    for await (const outcome of measureAll(engine, jobs)) {
      if ("record" in outcome)
        await session.ask({ method: "packStep", payload: new Uint8Array(outcome.record) });
      else {
        console.error(`warning: ${printable(outcome.failure)}`);
        lost++;
      }
      onProgress({ done: ++done, total: jobs.length });
    }
    await session.ask({ method: "indexEnd", complete: true, whole: true });
    return { ...(json as Omit<Copied, "lost">), lost };
  });
}

/** `scratch` is an empty folder, which must outlast the result. */
export async function copyWithoutData(
  run: ByteSource,
  scratch: string,
): Promise<{ shared: ByteSource; description: string }> {
  const module = await loadModule();
  const store = folderStore(scratch);
  const session = new Session(createLocalEngine(module, run, store));
  const info = async (): Promise<TrialInfo> => (await session.ask({ method: "info" })).json as TrialInfo;
  try {
    await session.load({ method: "refresh" });
    const { format, workers, ended } = await info();
    const borrowed: string[] = [];
    let lost = 0;
    if (format === "smdebug") {
      const engine = createLocalEngine(module, run);
      for (const worker of workers) {
        const copied = await copyDigest(session, engine, worker);
        borrowed.push(...copied.unchanged);
        lost += copied.lost;
        const collections = await run
          .read(copied.collections, null)
          .catch(failureAt(run, copied.collections));
        if (collections) store.append(copied.collections, collections);
      }
      if (ended) store.append(END_MARKER, new Uint8Array());
    } else {
      await withProgress(new ProgressBar("Packing"), (onProgress) =>
        session.ask({ method: "packLog" }, { onProgress }),
      );
    }
    const problems = lost + (await info()).problems.length;
    const damage =
      problems > 0
        ? ` The run's files had ${counted(problems, "problem")}, so some of it may be missing.`
        : "";
    return {
      shared: joined(pathSource(scratch), run, new Set(borrowed)),
      description: `${HOLDS[format]} ${HOW_TO_ADD}${damage}`,
    };
  } finally {
    session.close();
  }
}
