// What each kind of source is in Node.
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { archiveSource, type Platform } from "../archives/archive.js";
import { hasArchiveName } from "../archives/names.js";
import { archiveOnDisk, copyToDisk } from "../archives/disk.js";
import { isEventFile } from "../log-files.js";
import { loadModule } from "../node-module.js";
import { isFile, loneFileSource, pathSource } from "../sources/path.js";
import { archiveInBucket, s3Source } from "../sources/s3.js";
import { sourceFromSpec } from "./from-spec.js";
import { specOf } from "../sources/spec.js";
import { subfolderSource } from "../subfolder.js";
import type { ByteSource, FindOptions, TrialSource } from "../types.js";

/** Branded, since a string that is no path is still a string. */
type Path = string & { isPath: true };

export const isPath = (source: TrialSource): source is Path =>
  typeof source === "string" && !/^[a-z][a-z0-9+.-]+:\/\//i.test(source);

/** The address as it was written, if it is one in S3. */
export function s3AddressOf(source: TrialSource): string | undefined {
  if (source instanceof URL && source.protocol === "s3:") return decodeURIComponent(source.href);
  return typeof source === "string" && /^s3:\/\//i.test(source) ? source : undefined;
}

/** For a path that leads into an archive, as "runs.zip/a" does. */
export function archiveAround(path: string): { file: string; folder: string } | undefined {
  for (const { index } of path.matchAll(/\//g)) {
    const file = path.slice(0, index);
    if (hasArchiveName(file) && isFile(file))
      return { file, folder: path.slice(index).split("/").filter(Boolean).join("/") };
  }
  return undefined;
}

function sourceOnDisk(path: string, platform: Platform): ByteSource {
  const around = archiveAround(path);
  if (around) return archiveSource(archiveOnDisk(around.file), platform, around.folder);
  if (!isFile(path)) return pathSource(path);
  return isEventFile(basename(path)) ? loneFileSource(path) : archiveSource(archiveOnDisk(path), platform);
}

export async function byteSourceOf(
  source: TrialSource,
  options: FindOptions,
  folder = "",
): Promise<ByteSource> {
  const platform = { module: await loadModule(), copyToScratch: copyToDisk };
  const s3 = s3AddressOf(source);
  if (s3 !== undefined)
    return subfolderSource(
      hasArchiveName(s3) ? archiveSource(archiveInBucket(s3), platform) : s3Source(s3),
      folder,
    );
  if (isPath(source)) return subfolderSource(sourceOnDisk(source, platform), folder);
  const spec = specOf(source, options);
  return spec.kind === "url" && spec.url.startsWith("file:")
    ? byteSourceOf(fileURLToPath(spec.url), options, folder)
    : sourceFromSpec(spec, folder, platform);
}
