// An engine that also checks runs, where the core is, since a check takes several calls for each.
import { runCheck } from "./check.js";
import type { DirectSource } from "./direct-source.js";
import type { Engine } from "./engine.js";
import { messageOf, TrialError } from "./errors.js";
import { HugeFile } from "./limits.js";
import { createLocalEngine } from "./local-engine.js";
import { Session } from "./session.js";
import { subfolderSource } from "./sources/subfolder.js";
import type { RunVerdict } from "./sweep-types.js";
import type { ByteSource, Run } from "./types.js";

/** A call takes on no more runs after this long, so that other calls get their turn. */
const SLICE_MS = 25;

async function judge(engine: Engine, isLog: boolean, signal: AbortSignal): Promise<RunVerdict> {
  const session = new Session(engine);
  try {
    await session.load({ method: "refresh", isLog }, { signal });
    const report = await runCheck(session, { signal });
    return (await session.ask({ method: "verdict", report }, { signal })).json as RunVerdict;
  } catch (error) {
    signal.throwIfAborted();
    return { standing: "no_verdict", message: messageOf(error) };
  } finally {
    session.close();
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
    fillerOf: source.fillerOf?.bind(source),
  };
}

/** It adds the method `judgeRuns {runs}`, which gives the verdicts of the first of them, one at least. */
export function createSweepEngine(module: WebAssembly.Module, source: ByteSource): Engine {
  const engine = createLocalEngine(module, lenient(source));
  return {
    async call(request, signal, onProgress) {
      if (request.method !== "judgeRuns") return engine.call(request, signal, onProgress);
      const verdicts: RunVerdict[] = [];
      const end = performance.now() + SLICE_MS;
      for (const { path, format } of request.runs as Pick<Run, "path" | "format">[]) {
        const own = createLocalEngine(module, subfolderSource(source, path));
        verdicts.push(await judge(own, format === "tensorboard", signal));
        if (performance.now() > end) break;
      }
      return { json: verdicts, bytes: new ArrayBuffer(0) };
    },
    close: () => engine.close(),
  };
}
