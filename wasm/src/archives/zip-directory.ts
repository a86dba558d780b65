// The directory at the end of a zip file, as PKWARE's APPNOTE lays it out. Libraries unpack whole members, and
// reading a range of one in place needs to know where it lies.
import { failIfOutOfMemory } from "../errors.js";
import { hugeArchive, MOST_ARCHIVE_ENTRIES, MOST_DIRECTORY_BYTES, MOST_PATH_LENGTH } from "../limits.js";
import type { ByteRange } from "../types.js";
import { damagedArchive, type Contents } from "../sources/contents.js";

export interface ZipEntry {
  name: string;
  isEncrypted: boolean;
  method: number;
  crc: number;
  size: number;
  packedSize: number;
  /** Of its local header. */
  offset: number;
  /** Where whatever follows it starts. */
  end: number;
}

const END = { signature: 0x06054b50, size: 22 };
const LOCATOR = { signature: 0x07064b50, size: 20 };
const END_64 = { signature: 0x06064b50, size: 56 };
const ENTRY = { signature: 0x02014b50, size: 46 };
const LONGEST_COMMENT = 0xffff;
const SEE_ZIP64 = 0xffffffff;
const ZIP64_FIELD = 1;

export const viewOf = (bytes: Uint8Array): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

const u64 = (view: DataView, at: number): number => Number(view.getBigUint64(at, true));

async function locate(zip: Contents, signal?: AbortSignal): Promise<ByteRange & { count: number }> {
  const size = Math.min(zip.size, LOCATOR.size + END.size + LONGEST_COMMENT);
  const tail = viewOf(await zip.read({ offset: zip.size - size, size }, signal));
  let at = tail.byteLength - END.size;
  while (tail.getUint32(at, true) !== END.signature) at--;
  if (at < LOCATOR.size || tail.getUint32(at - LOCATOR.size, true) !== LOCATOR.signature)
    return {
      count: tail.getUint16(at + 10, true),
      size: tail.getUint32(at + 12, true),
      offset: tail.getUint32(at + 16, true),
    };

  const offset = u64(tail, at - LOCATOR.size + 8);
  if (offset >= zip.size) throw new RangeError();
  const end = viewOf(await zip.read({ offset, size: END_64.size }, signal));
  if (end.getUint32(0, true) !== END_64.signature) throw new RangeError();
  return { count: u64(end, 32), size: u64(end, 40), offset: u64(end, 48) };
}

function widen(entry: ZipEntry, extra: DataView): void {
  for (let at = 0; at + 4 <= extra.byteLength; at += 4 + extra.getUint16(at + 2, true)) {
    if (extra.getUint16(at, true) !== ZIP64_FIELD) continue;
    const wide = (["size", "packedSize", "offset"] as const).filter((field) => entry[field] === SEE_ZIP64);
    for (const [index, field] of wide.entries()) entry[field] = u64(extra, at + 4 + 8 * index);
  }
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Finder writes UTF-8 without saying so. Explorer writes the PC's code page, which cannot be known. */
function decodeName(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    return String.fromCharCode(...bytes);
  }
}

/** Where each entry starts. */
function startsIn(name: string, directory: DataView): number[] {
  const starts: number[] = [];
  for (let at = 0; at < directory.byteLength;) {
    if (directory.getUint32(at, true) !== ENTRY.signature) throw new RangeError();
    if (starts.push(at) > MOST_ARCHIVE_ENTRIES) throw hugeArchive(name, "entries");
    at +=
      ENTRY.size +
      directory.getUint16(at + 28, true) +
      directory.getUint16(at + 30, true) +
      directory.getUint16(at + 32, true);
  }
  return starts;
}

function parse(name: string, directory: Uint8Array): ZipEntry[] {
  const view = viewOf(directory);
  return startsIn(name, view).map((at) => {
    const nameEnd = at + ENTRY.size + view.getUint16(at + 28, true);
    const entry = {
      // PowerShell writes backslashes.
      name: decodeName(directory.subarray(at + ENTRY.size, nameEnd)).replaceAll("\\", "/"),
      isEncrypted: (view.getUint16(at + 8, true) & 1) !== 0,
      method: view.getUint16(at + 10, true),
      crc: view.getUint32(at + 16, true),
      packedSize: view.getUint32(at + 20, true),
      size: view.getUint32(at + 24, true),
      offset: view.getUint32(at + 42, true),
      end: 0,
    };
    if (entry.name.length > MOST_PATH_LENGTH) throw hugeArchive(name, "path");
    widen(entry, viewOf(directory.subarray(nameEnd, nameEnd + view.getUint16(at + 30, true))));
    return entry;
  });
}

export async function readDirectory(name: string, zip: Contents, signal?: AbortSignal): Promise<ZipEntry[]> {
  try {
    const { count, ...place } = await locate(zip, signal);
    if (place.offset + place.size > zip.size) throw new RangeError();
    if (count > MOST_ARCHIVE_ENTRIES) throw hugeArchive(name, "entries");
    if (place.size > MOST_DIRECTORY_BYTES) throw hugeArchive(name, "directory");
    const entries = place.size > 0 ? parse(name, await zip.read(place, signal)) : [];
    // A damaged length swallows the entries after it. Some writers let the count stick or wrap at 16 bits.
    if (count !== 0xffff && (entries.length - count) % 0x10000 !== 0) throw new RangeError();
    entries.sort((left, right) => left.offset - right.offset);
    for (const [index, entry] of entries.entries()) entry.end = entries[index + 1]?.offset ?? place.offset;
    return entries;
  } catch (error) {
    failIfOutOfMemory(error);
    // A DataView throws it too, for any place outside what was read.
    if (error instanceof RangeError) throw damagedArchive(name, "this zip file is cut short or damaged");
    throw error;
  }
}
