// The members of a zip file, read in place: a stored one by ranges, and a compressed one when it is first needed.
import { Inflate } from "fflate/browser";
import { TrialError } from "../errors.js";
import { hugeArchive, MOST_UNPACKED_BYTES } from "../limits.js";
import type { ByteRange } from "../types.js";
import {
  INFLATE_STEP,
  memberPath,
  partOf,
  streamOf,
  type Contents,
  type Members,
  type ScratchCopier,
} from "../sources/contents.js";
import { readDirectory, viewOf, type ZipEntry } from "./zip-directory.js";

const STORED = 0;
const DEFLATED = 8;
const LOCAL_HEADER = { signature: 0x04034b50, size: 30 };
/** Up to this, a stored member is fetched with its header, which saves a round trip. */
const SMALL_MEMBER = 32 << 10;
/** A member that unpacks to more goes to a scratch file. */
const LARGEST_IN_MEMORY = 16 << 20;
const CACHE_SIZE = 128 << 20;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function crc32(bytes: Uint8Array, before: number): number {
  let crc = ~before;
  // eslint-disable-next-line @typescript-eslint/prefer-for-of -- several times slower
  for (let at = 0; at < bytes.length; at++)
    crc = (crc >>> 8) ^ (CRC_TABLE[(crc ^ (bytes[at] ?? 0)) & 255] ?? 0);
  return ~crc >>> 0;
}

const damagedMember = (): Error => new Error("its copy in the zip file is damaged");

function headerSize(start: Uint8Array): number {
  const view = viewOf(start);
  if (start.length < LOCAL_HEADER.size || view.getUint32(0, true) !== LOCAL_HEADER.signature)
    throw damagedMember();
  return LOCAL_HEADER.size + view.getUint16(26, true) + view.getUint16(28, true);
}

/** Gives a function to call with each piece of the member. It throws unless the whole is as the directory says. */
function unpacker(
  entry: ZipEntry,
  take: (bytes: Uint8Array, at: number) => void,
): (piece: Uint8Array) => void {
  let fed = 0;
  let size = 0;
  let crc = 0;
  const receive = (bytes: Uint8Array): void => {
    if (size + bytes.length > entry.size) throw damagedMember();
    crc = crc32(bytes, crc);
    take(bytes, size);
    size += bytes.length;
  };
  const inflater = entry.method === DEFLATED ? new Inflate(receive) : undefined;
  return (piece) => {
    for (let at = 0; at < piece.length; at += INFLATE_STEP) {
      const step = piece.subarray(at, at + INFLATE_STEP);
      fed += step.length;
      try {
        if (inflater) inflater.push(step, fed === entry.packedSize);
        else receive(step);
      } catch {
        throw damagedMember();
      }
    }
    if (fed === entry.packedSize && (size !== entry.size || crc !== entry.crc)) throw damagedMember();
  };
}

class Zip {
  readonly #file: Contents;
  readonly #copyToScratch: ScratchCopier;
  readonly #toCheck: Set<ZipEntry>;
  /** The most recently used comes last. A failed opening belongs to the call that began it. */
  readonly #opened = new Map<ZipEntry, { contents: Promise<Contents>; signal?: AbortSignal }>();
  #cost = 0;

  constructor(file: Contents, copyToScratch: ScratchCopier, toCheck: Set<ZipEntry>) {
    this.#toCheck = toCheck;
    this.#file = file;
    this.#copyToScratch = copyToScratch;
  }

  async read(entry: ZipEntry, range: ByteRange, signal?: AbortSignal): Promise<Uint8Array> {
    const opening = this.#opened.get(entry) ?? { contents: this.#open(entry, signal), signal };
    this.#forget(entry);
    this.#opened.set(entry, opening);
    this.#cost += costOf(entry);
    for (const oldest of this.#opened.keys()) {
      if (this.#cost <= CACHE_SIZE) break;
      this.#forget(oldest);
    }
    let contents: Contents;
    try {
      contents = await opening.contents;
    } catch (error) {
      if (this.#opened.get(entry) === opening) this.#forget(entry);
      if (opening.signal?.aborted && !signal?.aborted) return this.read(entry, range, signal);
      throw error;
    }
    return contents.read(range, signal);
  }

  #forget(entry: ZipEntry): void {
    if (this.#opened.delete(entry)) this.#cost -= costOf(entry);
  }

  async #open(entry: ZipEntry, signal?: AbortSignal): Promise<Contents> {
    const place = partOf(this.#file, entry.offset, Math.min(entry.end, this.#file.size) - entry.offset);
    const isWhole = isReadWhole(entry);
    const start = await place.read({ offset: 0, size: isWhole ? place.size : LOCAL_HEADER.size }, signal);
    const dataOffset = headerSize(start);
    if (dataOffset + entry.packedSize > place.size) throw damagedMember();
    if (isWhole) {
      const bytes = new Uint8Array(entry.size);
      unpacker(entry, (piece, at) => bytes.set(piece, at))(
        start.subarray(dataOffset, dataOffset + entry.packedSize),
      );
      return {
        size: entry.size,
        read: ({ offset, size }) => Promise.resolve(bytes.subarray(offset, offset + size)),
      };
    }
    const packed = partOf(place, dataOffset, entry.packedSize);
    if (entry.method === STORED && this.#toCheck.has(entry)) {
      const feed = unpacker(entry, () => undefined);
      await streamOf(packed, signal).pipeTo(new WritableStream({ write: feed }));
    }
    if (entry.method === STORED) return packed;
    let feed: (piece: Uint8Array) => void;
    const unpacking = new TransformStream<Uint8Array, Uint8Array>({
      start: (controller) => void (feed = unpacker(entry, (piece) => controller.enqueue(piece))),
      transform: (piece) => feed(piece),
    });
    return this.#copyToScratch(streamOf(packed, signal, INFLATE_STEP).pipeThrough(unpacking));
  }
}

function isReadWhole({ method, size, offset, end }: ZipEntry): boolean {
  return Math.max(size, end - offset) <= (method === STORED ? SMALL_MEMBER : LARGEST_IN_MEMORY);
}

/** A scratch file takes no memory, but only so many should be held. */
function costOf(entry: ZipEntry): number {
  return entry.method === STORED && !isReadWhole(entry) ? 0 : Math.min(entry.size, LARGEST_IN_MEMORY);
}

function requireReadable(name: string, { isEncrypted, method, size }: ZipEntry): void {
  if (method === DEFLATED && size > MOST_UNPACKED_BYTES) throw hugeArchive(name, "unpacked");
  if (!isEncrypted && (method === STORED || method === DEFLATED)) return;
  const obstacle = isEncrypted ? "has a password" : `is compressed by method ${method}, not deflate`;
  throw new TrialError("not_a_trial", `${name} ${obstacle}. Unpack the archive, and open its folder.`);
}

/** The files of a trial with no digest, for which the zip's own CRC may be the only checksum. */
function lackingChecksums(entries: ZipEntry[]): Set<ZipEntry> {
  const digested = new Set(entries.map(({ name }) => /^(.*\/|)digest\/roster$/.exec(name)?.[1]));
  return new Set(
    entries.filter(({ name }) => {
      const trial = /^(.*\/|)(?:events|index|collections)\/\d+\/[^/]+$/.exec(name)?.[1];
      return trial !== undefined && !digested.has(trial);
    }),
  );
}

export async function readZip(
  name: string,
  file: Contents,
  copyToScratch: ScratchCopier,
  signal?: AbortSignal,
): Promise<Members> {
  const entries = await readDirectory(name, file, signal);
  const zip = new Zip(file, copyToScratch, lackingChecksums(entries));
  const members: Members = new Map();
  for (const entry of entries) {
    const path = memberPath(entry.name);
    if (path === undefined) continue;
    const read: Contents["read"] = async (range, readSignal) => {
      requireReadable(`${name}: ${path}`, entry);
      return await zip.read(entry, range, readSignal);
    };
    members.set(path, { size: entry.size, read });
  }
  return members;
}
