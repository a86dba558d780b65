// `trialscope index`. The core plans the work and writes the files; threads measure the steps.
import { availableParallelism, constants } from "node:os";
import { fileURLToPath } from "node:url";
import { withMessage, type BareProblem } from "../../src/problems.js";
import { TrialError } from "../../src/errors.js";
import { createLocalEngine } from "../../src/local-engine.js";
import { loadModule } from "../../src/node-module.js";
import { Session } from "../../src/session.js";
import { pathSource } from "../../src/sources/path.js";
import { counted } from "../../src/text.js";
import { printable, warn, writeJson, writeLines } from "../output.js";
import { ProgressBar, withProgress } from "../progress.js";

import { folderStore } from "./folder-store.js";
import { lockFolder } from "./lock.js";
import { carryOut, openAndCheck, planAll, type Plan, type Report } from "./plans.js";
import { Pool } from "./pool.js";

interface Options {
  json?: boolean;
  jobs?: number;
  stopped?: boolean;
}

/** Gives the plans that are to be carried out. */
function choose(location: string, plans: Plan[], { stopped }: Options, warnings: string[]): Plan[] {
  const blocked = plans.find(({ kind }) => kind === "blocked");
  if (blocked) {
    throw new TrialError(
      "unreadable",
      `${location}: the digest of ${blocked.worker} cannot be read, and so is not replaced. "trialscope info" says why.`,
    );
  }
  for (const { worker } of plans.filter(({ kind }) => kind === "workIfStopped" && !stopped)) {
    warnings.push(
      `The job keeps the digest of ${worker} itself, and has not closed it. If the job is dead, add --stopped.`,
    );
  }
  return plans.filter(({ kind }) => kind === "work" || (kind === "workIfStopped" && stopped));
}

/** What the event files could not make up for. */
async function remainingProblems(location: string): Promise<string[]> {
  const session = new Session(createLocalEngine(await loadModule(), pathSource(location)));
  try {
    await openAndCheck(session);
    const { problems } = (await session.ask({ method: "info" })).json as { problems: BareProblem[] };
    return problems.map((problem) => withMessage(problem).message);
  } finally {
    session.close();
  }
}

async function build(
  location: string,
  session: Session,
  options: Options,
  interruption: AbortSignal,
): Promise<Report> {
  const warnings: string[] = [];
  const plans = choose(location, await planAll(session), options, warnings);
  const total = plans.reduce((sum, { jobs }) => sum + jobs.length, 0);
  const report = { workers: 0, indexed: 0, skipped: 0, left: total, warnings };
  const pool = new Pool(Math.min(total, options.jobs ?? availableParallelism()), {
    module: await loadModule(),
    location,
  });
  try {
    await withProgress(new ProgressBar("Indexing", "steps"), async (onProgress) => {
      const goesOn = (): boolean => {
        onProgress({ done: total - report.left, total });
        return !interruption.aborted;
      };
      for (const plan of plans) if (goesOn()) await carryOut(session, plan, pool, report, goesOn);
    });
  } finally {
    await pool.close();
  }
  if (report.left + report.skipped === 0) warnings.push(...(await remainingProblems(location)));
  return report;
}

function describe(location: string, { workers, indexed, skipped, left, warnings }: Report): string {
  if (indexed + skipped + left === 0 && workers > 0)
    return `Mended and sealed the digest of ${location}. It lacked no stored step.`;
  if (indexed + skipped + left === 0)
    return warnings.length > 0 ? "Nothing was changed." : `The digest of ${location} is up to date.`;
  return [
    `Indexed ${counted(indexed, "step")} of ${location}.`,
    ...(skipped > 0 ? [`Left out ${counted(skipped, "step")} that cannot be read.`] : []),
    ...(left > 0 ? [`Interrupted with ${left} to go: run the command again to carry on.`] : []),
  ].join(" ");
}

export async function index(given: string, options: Options): Promise<void> {
  const location = given.startsWith("file://") ? fileURLToPath(given) : given;
  if (location.includes("://")) {
    throw new TrialError(
      "bad_argument",
      `${location}: index writes into the trial, so it needs a local folder. Run it where the files are.`,
    );
  }
  const session = new Session(
    createLocalEngine(await loadModule(), pathSource(location), folderStore(location)),
  );
  const unlock = lockFolder(location);
  const interruption = new AbortController();
  // A second signal ends the process at once, which the files survive too.
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    process.once(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      interruption.abort();
    });
  }
  try {
    const report = await build(location, session, options, interruption.signal);
    await (options.json ? writeJson(report) : writeLines([printable(describe(location, report))]));
    warn(report.warnings);
  } finally {
    session.close();
    unlock();
  }
}
