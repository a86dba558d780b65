// A zip, tar or tar.gz file as a source.
import { gunzip } from "../bytes.js";
import { failIfOutOfMemory, messageOf, notAFolder, TrialError } from "../errors.js";
import { wholeSize } from "../limits.js";
import { createLocalEngine } from "../local-engine.js";
import { runsIn } from "../runs.js";
import { WHOLE_BATCH } from "../sources/merging.js";
import { subfolderSource } from "../subfolder.js";
import { foldersOf } from "../sources/tree.js";
import type { ByteSource } from "../types.js";
import {
  INFLATE_STEP,
  streamOf,
  type ArchiveFile,
  type Contents,
  type Members,
  type ScratchCopier,
} from "../sources/contents.js";
import { hasArchiveName } from "./names.js";
import { readTar } from "./tar.js";
import { readZip } from "./zip.js";

/** What differs between Node and a browser. */
export interface Platform {
  module: WebAssembly.Module;
  copyToScratch: ScratchCopier;
}

/** Long enough to get from finding the runs in an archive to opening them. */
const KEPT_MS = 5000;

/** The trials in one archive share it. */
const loaded = new Map<string, WeakRef<ByteSource>>();

async function readMembers(
  name: string,
  file: Contents,
  copyToScratch: ScratchCopier,
  signal?: AbortSignal,
): Promise<Members> {
  const start = String.fromCharCode(...(await file.read({ offset: 0, size: 512 }, signal)));
  if (start.startsWith("PK")) return readZip(name, file, copyToScratch, signal);
  if (start.startsWith("\x1f\x8b"))
    return readTar(name, () => gunzip(streamOf(file, signal, INFLATE_STEP)), copyToScratch);
  if (start.startsWith("ustar", 257)) return readTar(name, () => streamOf(file, signal), copyToScratch);
  if (!hasArchiveName(name)) throw notAFolder(name);
  const what = /^\s*</.test(start) ? "a web page, not an archive" : "no zip, tar or tar.gz archive";
  throw new TrialError(
    "not_a_trial",
    `${name}: this is ${what}. Check where it came from, and fetch it again.`,
  );
}

function membersSource(name: string, members: Members): ByteSource {
  const list = foldersOf(members.keys());
  return {
    name,
    list: (folder) => Promise.resolve(list(folder)),
    async read(path, range, signal) {
      const member = members.get(path);
      return member ? await member.read(range ?? { offset: 0, size: wholeSize(member.size) }, signal) : null;
    },
    size: (path) => Promise.resolve(members.get(path)?.size ?? null),
  };
}

/** An archive of one run is that run, whatever folders wrap it. */
async function unwrapped(source: ByteSource, module: WebAssembly.Module): Promise<ByteSource> {
  const [only, other] = (await runsIn(createLocalEngine(module, source), {})).runs;
  return only && !other ? subfolderSource(source, only.path) : source;
}

async function load(
  file: ArchiveFile,
  folder: string,
  { module, copyToScratch }: Platform,
  signal?: AbortSignal,
): Promise<ByteSource> {
  const found = await file.find(signal);
  const key = `${file.address ?? file.name}\0${found.version}\0${folder}`;
  const source =
    loaded.get(key)?.deref() ??
    (await unwrapped(
      subfolderSource(
        membersSource(file.name, await readMembers(file.name, await found.contents(), copyToScratch, signal)),
        folder,
      ),
      module,
    ));
  for (const [other, held] of loaded) if (!held.deref()) loaded.delete(other);
  loaded.set(key, new WeakRef(source));
  const timer = setTimeout(() => source, KEPT_MS) as { unref?(): void };
  timer.unref?.();
  return source;
}

/** The archive is read at the first request, so that aborting the opening of a trial aborts that too. */
export function archiveSource(file: ArchiveFile, platform: Platform, folder = ""): ByteSource {
  let loading: Promise<ByteSource> | undefined;
  const inside = (signal?: AbortSignal): Promise<ByteSource> =>
    (loading ??= load(file, folder, platform, signal).catch((error: unknown) => {
      loading = undefined;
      if (error instanceof TrialError) throw error;
      failIfOutOfMemory(error);
      throw new TrialError(
        "unreadable",
        `${file.name}: it cannot be read (${messageOf(error)}). Check the file, and that there is disk space to unpack it.`,
        { cause: error },
      );
    }));
  return {
    name: folder ? `${file.name}/${folder}` : file.name,
    address: file.address && (folder ? `${file.address}/${folder}` : file.address),
    concurrency: WHOLE_BATCH,
    list: async (folder, signal) => (await inside(signal)).list(folder, signal),
    read: async (path, range, signal) => (await inside(signal)).read(path, range, signal),
    size: async (path, signal) => (await inside(signal)).size(path, signal),
  };
}
