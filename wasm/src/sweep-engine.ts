// An engine that also checks runs, where the core is, since a check takes several calls for each.
import { runCheck } from "./check.js";
import type { DirectSource } from "./direct-source.js";
import type { Engine } from "./engine.js";
import { messageOf, NoListing, TrialError } from "./errors.js";
import { HugeFile } from "./limits.js";
import { createLocalEngine } from "./local-engine.js";
import { Session } from "./session.js";
import { subfolderSource } from "./subfolder.js";
import type { RunVerdict } from "./sweep-types.js";
import type { ByteSource } from "./types.js";

/** A call takes on no more runs after this long, so that other calls get their turn. */
const SLICE_MS = 25;

/** Small runs are checked side by side, since their time goes in waiting for a server. */
const MOST_TOGETHER = 32;
const MOST_POINTS_TOGETHER = 100_000;

export interface RunToJudge {
  path: string;
  isLog: boolean;
  /** Of its scalars. */
  points: number;
}

function nextTogether(runs: RunToJudge[], first: number): RunToJudge[] {
  let points = 0;
  // A trial has many layers' figures beside its scalars.
  const fits = (run: RunToJudge): boolean =>
    (points += run.isLog ? run.points : Math.max(run.points, MOST_POINTS_TOGETHER / 4)) <=
    MOST_POINTS_TOGETHER;
  return runs.slice(first, first + MOST_TOGETHER).filter((run, at) => fits(run) || at === 0);
}

export interface Judgement {
  verdict: RunVerdict;
  /** A read failed, so the same files may yet get another verdict. */
  isProvisional: boolean;
}

async function judge(session: Session, isLog: boolean): Promise<RunVerdict> {
  try {
    await session.load({ method: "refresh", isLog });
    const report = await runCheck(session, {});
    return (await session.ask({ method: "verdict", report })).json as RunVerdict;
  } catch (error) {
    return { standing: "no_verdict", message: messageOf(error) };
  } finally {
    session.close();
  }
}

async function judgeTogether(
  module: WebAssembly.Module,
  source: DirectSource,
  runs: RunToJudge[],
  signal: AbortSignal,
): Promise<Judgement[]> {
  const sessions: Session[] = [];
  const stop = (): void => sessions.forEach((session) => session.close());
  signal.addEventListener("abort", stop);
  try {
    const judging = runs.map(async ({ path, isLog }) => {
      let isProvisional = false;
      const watched = asOneCall(source, signal, () => (isProvisional = true));
      const session = new Session(createLocalEngine(module, subfolderSource(watched, path)));
      sessions.push(session);
      const verdict = await judge(session, isLog);
      return { verdict, isProvisional };
    });
    const verdicts = await Promise.all(judging);
    signal.throwIfAborted();
    return verdicts;
  } finally {
    signal.removeEventListener("abort", stop);
  }
}

/** Once the top folder has been listed, a failure that would end a call is one file's, and so costs one run. */
function lenient(source: DirectSource): DirectSource {
  let isListed = false;
  const soften = (error: unknown): never => {
    const isOfOneFile = isListed && error instanceof TrialError && !(error instanceof HugeFile);
    throw isOfOneFile ? new Error(error.message, { cause: error }) : error;
  };
  return {
    name: source.name,
    address: source.address,
    get concurrency() {
      return source.concurrency;
    },
    async list(folder, signal) {
      if (folder === "") isListed = false;
      try {
        const names = await source.list(folder, signal);
        isListed ||= folder === "";
        return names;
      } catch (error) {
        return soften(error);
      }
    },
    read: (path, range, signal) => Promise.resolve(source.read(path, range, signal)).catch(soften),
    size: (path, signal) => Promise.resolve(source.size(path, signal)).catch(soften),
    direct: source.direct,
  };
}

/** A source tells calls apart by their signals, and joins only the requests of one. */
function asOneCall(source: DirectSource, signal: AbortSignal, onFailure: () => void): DirectSource {
  async function watch<T>(ask: () => Promise<T> | T): Promise<T> {
    try {
      return await ask();
    } catch (error) {
      if (!(error instanceof HugeFile || error instanceof NoListing)) onFailure();
      throw error;
    }
  }
  return {
    name: source.name,
    address: source.address,
    concurrency: source.concurrency,
    list: (folder) => watch(() => source.list(folder, signal)),
    read: (path, range) => watch(() => source.read(path, range, signal)),
    size: (path) => watch(() => source.size(path, signal)),
    direct: source.direct,
  };
}

/** It adds the method `judgeRuns {runs}`, which gives the verdicts of the first of them, one at least. */
export function createSweepEngine(module: WebAssembly.Module, source: ByteSource): Engine {
  const engine = createLocalEngine(module, lenient(source));
  return {
    async call(request, signal, onProgress) {
      if (request.method !== "judgeRuns") return engine.call(request, signal, onProgress);
      const verdicts: Judgement[] = [];
      const end = performance.now() + SLICE_MS;
      const runs = request.runs as RunToJudge[];
      while (verdicts.length < runs.length && (verdicts.length === 0 || performance.now() < end))
        verdicts.push(...(await judgeTogether(module, source, nextTogether(runs, verdicts.length), signal)));
      return { json: verdicts, bytes: new ArrayBuffer(0) };
    },
    close: () => engine.close(),
  };
}
