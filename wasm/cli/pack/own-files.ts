import type { ByteSource } from "../../src/types.js";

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

/** Hides what lies beside the trial, such as checkpoints and settings, which its sender may not mean to hand on. */
export function ownFilesOf(source: ByteSource): ByteSource {
  return {
    name: source.name,
    concurrency: source.concurrency,
    async list(folder, signal) {
      const names = await source.list(folder, signal);
      return folder === "" && names ? names.filter((name) => OWN_NAMES.includes(name)) : names;
    },
    read: (path, range, signal) => source.read(path, range, signal),
    size: (path, signal) => source.size(path, signal),
  };
}
