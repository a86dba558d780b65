// Some of a trial's bytes, as a one-file report holds them. To ask for the rest fails the call, and is no damage.
import { TrialError } from "../errors.js";
import type { ByteRange, ByteSource } from "../types.js";

export const LEFT_OUT_OF_REPORT =
  "This was left out of the report, to keep it small. Open the trial itself to see it.";

/** What the trial answered `pack`. A folder's path ends with "/" or is "", and null means that there is no such thing. */
export type RecordedReply = { path: string } & (
  { names: string[] | null } | { size: number | null } | { refusal: string } | Piece
);

interface Piece {
  offset: number;
  bytes: Uint8Array;
}

interface PackedFile {
  names?: string[] | null;
  size?: number | null;
  refusal?: string;
  /** In order, and apart. */
  pieces: Piece[];
}

function filesOf(replies: RecordedReply[]): Map<string, PackedFile> {
  const files = new Map<string, PackedFile>();
  for (const { path, ...reply } of replies) {
    const file = files.get(path) ?? { pieces: [] };
    files.set(path, file);
    if ("bytes" in reply) file.pieces.push(reply);
    else Object.assign(file, reply);
  }
  for (const { pieces } of files.values()) pieces.sort((left, right) => left.offset - right.offset);
  return files;
}

/** Undefined unless the pieces have all of the range that the file has. */
function bytesOf({ size, pieces }: PackedFile, range: ByteRange | null): Uint8Array | null | undefined {
  if (size === null) return null;
  const start = range?.offset ?? 0;
  const end = Math.max(start, Math.min(range ? start + range.size : Infinity, size ?? Infinity));
  const parts = pieces
    .filter(({ offset, bytes }) => offset < end && offset + bytes.length > start)
    .map(({ offset, bytes }) => bytes.subarray(Math.max(0, start - offset), end - offset));
  if (parts.reduce((sum, part) => sum + part.length, 0) < end - start) return undefined;
  const bytes = new Uint8Array(end - start);
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

export function packedSource(name: string, replies: RecordedReply[]): ByteSource {
  const files = filesOf(replies);

  function isAbsent(path: string): boolean {
    let folder = "";
    return path.split(/(?<=\/)/).some((part) => {
      const names = files.get(folder)?.names;
      folder += part;
      return names === null || names?.includes(part) === false;
    });
  }

  function answer<T>(path: string, look: (file: PackedFile) => T | undefined): Promise<T | null> {
    const file = files.get(path);
    const found = file && look(file);
    if (found !== undefined) return Promise.resolve(found);
    if (file?.refusal !== undefined) return Promise.reject(new Error(file.refusal));
    return isAbsent(path)
      ? Promise.resolve(null)
      : Promise.reject(new TrialError("not_found", LEFT_OUT_OF_REPORT));
  }

  return {
    name,
    isFixed: true,
    list: (folder) => answer(folder, ({ names }) => names),
    read: (path, range) => answer(path, (file) => bytesOf(file, range)),
    size: (path) => answer(path, ({ size }) => size),
  };
}
