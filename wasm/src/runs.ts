// The runs under a folder, over any engine.
import type { Engine } from "./engine.js";
import { Session } from "./session.js";
import type { FindOptions, OpenOptions, ReadOptions, Run, Trial } from "./types.js";

interface Found {
  location: string;
  warning?: string;
  runs: Pick<Run, "path" | "format">[];
}

export function lastName(location: string): string {
  const name = location.slice(location.lastIndexOf("/") + 1);
  try {
    return /^https?:/.test(location) ? decodeURIComponent(name) : name;
  } catch {
    return name;
  }
}

/** Takes ownership of `engine`. */
export async function runsIn(engine: Engine, options: ReadOptions): Promise<Found> {
  const session = new Session(engine);
  try {
    return (await session.ask({ method: "findRuns" }, options)).json as Found;
  } finally {
    session.close();
  }
}

/** Takes ownership of `engine`. `topName` is for a source whose own name may say nothing, such as ".". */
export async function findWith(
  engine: Engine,
  { headers, onWarning, ...options }: FindOptions,
  open: (path: string, options: OpenOptions & { isLog: boolean }) => Promise<Trial>,
  topName?: string,
): Promise<Run[]> {
  const { location, runs, warning } = await runsIn(engine, options);
  if (warning) onWarning?.(warning);
  return runs.map(({ path, format }) => ({
    name: path || (topName ?? lastName(location)),
    path,
    format,
    open: (given) => open(path, { headers, ...given, isLog: format === "tensorboard" }),
  }));
}
