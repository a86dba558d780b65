import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

export function filesUnder(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const paths = files.map((entry) => join(entry.parentPath ?? entry.path, entry.name));
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]));
}

/** A byte source such as a user would write, over a snapshot of a folder. It logs the paths that are read. */
export function memorySource(folder) {
  return {
    name: "memory",
    files: filesUnder(folder),
    reads: [],
    load(other) {
      this.files = filesUnder(other);
    },
    async list(parent) {
      const inside = [...this.files.keys()].filter((path) => path.startsWith(parent));
      return [...new Set(inside.map((path) => /^[^/]+\/?/.exec(path.slice(parent.length))[0]))];
    },
    async read(path, range) {
      this.reads.push(path);
      return (
        this.files.get(path)?.subarray(range?.offset, range ? range.offset + range.size : undefined) ?? null
      );
    },
    async size(path) {
      return this.files.get(path)?.length ?? null;
    },
  };
}
