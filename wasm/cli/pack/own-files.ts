import { isLogFile } from "../../src/log-files.js";
import type { ByteSource } from "../../src/types.js";
import type { PickedRun } from "../runs.js";

/** The top of the layout in docs/format.md. */
const OWN_NAMES = [
  "attempts/",
  "closed/",
  "collections/",
  "digest/",
  "events/",
  "index/",
  "training_job_end.ts",
];

/** A folder with event files is a part of the log, as Keras's train/ is, unless it is a run itself. */
async function logNamesAmong({ source, innerRuns }: PickedRun, names: string[]): Promise<string[]> {
  const isOwn = async (name: string): Promise<boolean> =>
    name.endsWith("/")
      ? !innerRuns.includes(name.slice(0, -1)) &&
        ((await source.list(name).catch(() => null)) ?? []).some(isLogFile)
      : isLogFile(name);
  const verdicts = await Promise.all(names.map(isOwn));
  return names.filter((_, at) => verdicts[at]);
}

/** Hides what lies beside the trial, such as checkpoints and settings, which its sender may not mean to hand on. */
export function ownFilesOf(run: PickedRun): ByteSource {
  const { source, format } = run;
  return {
    name: source.name,
    concurrency: source.concurrency,
    async list(folder, signal) {
      const names = await source.list(folder, signal);
      if (!names) return null;
      if (format !== "smdebug") return folder === "" ? logNamesAmong(run, names) : names.filter(isLogFile);
      return folder === "" ? names.filter((name) => OWN_NAMES.includes(name)) : names;
    },
    read: (path, range, signal) => source.read(path, range, signal),
    size: (path, signal) => source.size(path, signal),
  };
}
