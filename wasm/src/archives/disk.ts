// Archives on disk, and scratch files, in Node.
import { randomUUID } from "node:crypto";
import { close, closeSync, openSync, statSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { ArchiveFile, Contents, ScratchCopier } from "../sources/contents.js";
import { fill } from "../sources/path.js";

const unreferenced = new FinalizationRegistry<number>((file) => close(file, () => undefined));

/** Takes ownership of `file`. */
function fileContents(file: number, size: number): Contents {
  const contents: Contents = {
    size,
    read: (range) => Promise.resolve(fill(file, range.offset, Buffer.allocUnsafe(range.size))),
  };
  unreferenced.register(contents, file);
  return contents;
}

export const copyToDisk: ScratchCopier = async (stream) => {
  const path = join(tmpdir(), `trialscope-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  let size = 0;
  try {
    // With no name, it is gone however the process ends.
    unlinkSync(path);
    for await (const chunk of stream) {
      writeFileSync(file, chunk);
      size += chunk.length;
    }
  } catch (error) {
    closeSync(file);
    throw error;
  }
  return fileContents(file, size);
};

export function archiveOnDisk(name: string): ArchiveFile {
  const path = resolve(name);
  return {
    name,
    find() {
      const { size, mtimeMs, ino } = statSync(path);
      return Promise.resolve({
        version: `${path} ${ino} ${size} ${mtimeMs}`,
        // Held open, so that a new file of its name is not read by the old one's directory.
        contents: () => Promise.resolve(fileContents(openSync(path, "r"), size)),
      });
    },
  };
}
