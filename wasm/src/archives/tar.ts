// A tar has no directory, and gzip no way in but the start, so the files are first copied into one scratch file.
import { createTarDecoder } from "modern-tar";
import { TrialError } from "../errors.js";
import { hugeArchive, MOST_ARCHIVE_ENTRIES, MOST_PATH_LENGTH, MOST_UNPACKED_BYTES } from "../limits.js";
import { damagedArchive, memberPath, partOf, type Members, type ScratchCopier } from "../sources/contents.js";
import { hasTooManyEntries } from "./tar-count.js";

/** Entries so many and so small cost more to decode than the whole tar does to count. */
const CROWD = { entries: 5000, mostMeanSize: 16 << 10 };

/** `open` gives the tar from its start. */
export async function readTar(
  name: string,
  open: () => ReadableStream<Uint8Array>,
  copyToScratch: ScratchCopier,
): Promise<Members> {
  const places = new Map<string, { start: number; size: number }>();
  const entries = open()
    .pipeThrough(createTarDecoder({ strict: true }))
    .getReader();
  let body: ReadableStreamDefaultReader<Uint8Array> | undefined;
  let end = 0;
  const met = { entries: 0, bytes: 0 };
  // A browser's scratch file hides the reason why its stream failed.
  let failure: unknown;

  async function nextChunk(): Promise<Uint8Array | undefined> {
    for (;;) {
      const chunk = (await body?.read())?.value;
      if (chunk) return chunk;
      const entry = (await entries.read()).value;
      if (!entry) return undefined;
      const { type, name: stored, size, linkname = "" } = entry.header;
      const isCrowded = ++met.entries === CROWD.entries && met.bytes < CROWD.entries * CROWD.mostMeanSize;
      if (met.entries > MOST_ARCHIVE_ENTRIES || (isCrowded && (await hasTooManyEntries(open()))))
        throw hugeArchive(name, "entries");
      if ((met.bytes += size) > MOST_UNPACKED_BYTES) throw hugeArchive(name, "unpacked");
      if (stored.length > MOST_PATH_LENGTH) throw hugeArchive(name, "path");
      const path = memberPath(stored);
      const linked = type === "link" ? places.get(memberPath(linkname) ?? "") : undefined;
      body = path && type === "file" ? entry.body.getReader() : undefined;
      if (path && (body ?? linked)) places.set(path, linked ?? { start: end, size });
      if (body) end += size;
      // Not cancelled: the decoder reads ahead, and would drop a later entry's body, which then never ends.
      else if (size > 0) await entry.body.pipeTo(new WritableStream());
    }
  }

  const bodies = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const chunk = await nextChunk().catch((error: unknown) => {
        throw (failure = error);
      });
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel: (reason) => entries.cancel(reason),
  });
  const copied = await copyToScratch(bodies).catch((error: unknown) => {
    if (failure === undefined || failure instanceof TrialError) throw failure ?? error;
    throw damagedArchive(name, "it is cut short or damaged, or is no tar archive");
  });
  return new Map(Array.from(places, ([path, { start, size }]) => [path, partOf(copied, start, size)]));
}
