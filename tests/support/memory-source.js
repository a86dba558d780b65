import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { setImmediate } from "node:timers/promises";

export function filesUnder(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const paths = files.map((entry) => join(entry.parentPath ?? entry.path, entry.name));
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]));
}

/** A byte source such as a user would write, over a map from paths to bytes. */
export const instantSource = (files) => ({
  name: "memory",
  async list(parent) {
    const inside = [...files.keys()].filter((path) => path.startsWith(parent));
    return [...new Set(inside.map((path) => /^[^/]+\/?/.exec(path.slice(parent.length))[0]))];
  },
  read: async (path, range) =>
    files.get(path)?.subarray(range?.offset, range ? range.offset + range.size : undefined) ?? null,
  size: async (path) => files.get(path)?.length ?? null,
});

/** One that answers later, and logs what is asked of it. */
function loggingSource(filesNow) {
  let deepestAnswered = 0;
  return {
    name: "memory",
    reads: [],
    listings: [],
    bytesRead: 0,
    /** The longest chain of requests, each made after the one before was answered. */
    rounds: 0,
    async answerLater() {
      const depth = deepestAnswered + 1;
      await setImmediate();
      this.rounds = deepestAnswered = Math.max(deepestAnswered, depth);
      return filesNow(this);
    },
    async list(parent) {
      this.listings.push(parent);
      return instantSource(await this.answerLater()).list(parent);
    },
    async read(path, range) {
      this.reads.push(path);
      const bytes = await instantSource(await this.answerLater()).read(path, range);
      this.bytesRead += bytes?.length ?? 0;
      return bytes;
    },
    async size(path) {
      return instantSource(await this.answerLater()).size(path);
    },
  };
}

/** Over a snapshot of a folder. */
export function memorySource(folder) {
  return {
    ...loggingSource(({ files }) => files),
    files: filesUnder(folder),
    load(other) {
      this.files = filesUnder(other);
    },
  };
}

/** Over a small folder, as it is at each request. */
export const liveSource = (folder) => loggingSource(() => filesUnder(folder));
