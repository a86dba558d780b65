// Some of a trial's bytes, as a one-file report holds them. To ask for the rest fails the call, and is no damage.
import { TrialError } from "../errors.js";
import type { ByteRange, ByteSource } from "../types.js";

export const LEFT_OUT_OF_REPORT =
  "This was left out of the report, to keep it small. Open the trial itself to see it.";

/** What a source once answered. A folder's path ends with "/" or is "", and null means that there is no such thing. */
export type Fact = { path: string } & (
  { names: string[] | null } | { size: number | null } | { refusal: string } | Piece
);

interface Piece {
  offset: number;
  bytes: Uint8Array;
}

interface Held {
  names?: string[] | null;
  size?: number | null;
  refusal?: string;
  /** In order, and apart. */
  pieces: Piece[];
}

export class Snapshot {
  readonly #held = new Map<string, Held>();

  constructor(facts: Fact[] = []) {
    for (const fact of facts) this.add(fact);
  }

  /** Pieces must not overlap: see `gaps`. */
  add({ path, ...fact }: Fact): void {
    const held = this.#held.get(path) ?? { pieces: [] };
    this.#held.set(path, held);
    if (!("bytes" in fact)) Object.assign(held, fact);
    else held.pieces.splice(held.pieces.findLastIndex(({ offset }) => offset < fact.offset) + 1, 0, fact);
  }

  /** These three give undefined for what is not known. */
  names(folder: string): string[] | null | undefined {
    return this.#known(folder, this.#held.get(folder)?.names);
  }

  size(path: string): number | null | undefined {
    return this.#known(path, this.#held.get(path)?.size);
  }

  bytes(path: string, range: ByteRange | null): Uint8Array | null | undefined {
    const { size, pieces = [] } = this.#held.get(path) ?? {};
    if (size === null) return null;
    const start = range?.offset ?? 0;
    const end = Math.min(range ? start + range.size : Infinity, size ?? Infinity);
    if (this.gaps(path, start, end).length > 0) return this.#known<Uint8Array>(path, undefined);
    const bytes = new Uint8Array(Math.max(0, end - start));
    for (const { offset, bytes: piece } of pieces) {
      if (offset < end && offset + piece.length > start)
        bytes.set(piece.subarray(Math.max(0, start - offset), end - offset), Math.max(0, offset - start));
    }
    return bytes;
  }

  /** The stretches between two places in a file that are not held. */
  gaps(path: string, start: number, end: number): [start: number, end: number][] {
    const gaps: [number, number][] = [];
    let at = start;
    for (const { offset, bytes } of this.#held.get(path)?.pieces ?? []) {
      if (offset >= end) break;
      if (offset > at) gaps.push([at, offset]);
      at = Math.max(at, offset + bytes.length);
    }
    return at < end ? [...gaps, [at, end]] : gaps;
  }

  #known<T>(path: string, answer: T | undefined): T | undefined {
    const refusal = this.#held.get(path)?.refusal;
    if (answer === undefined && refusal !== undefined) throw new Error(refusal);
    return answer;
  }
}

export function snapshotSource(name: string, facts: Fact[]): ByteSource {
  const snapshot = new Snapshot(facts);

  function isAbsent(path: string): boolean {
    let folder = "";
    return path.split(/(?<=\/)/).some((part) => {
      const names = snapshot.names(folder);
      folder += part;
      return names === null || names?.includes(part) === false;
    });
  }

  async function answer<T>(path: string, look: () => T | undefined): Promise<T | null> {
    const found = await Promise.resolve().then(look);
    if (found !== undefined) return found;
    // A folder that could not be listed says nothing of what is in it.
    if (
      await Promise.resolve(path)
        .then(isAbsent)
        .catch(() => false)
    )
      return null;
    throw new TrialError("not_found", LEFT_OUT_OF_REPORT);
  }

  return {
    name,
    list: (folder) => answer(folder, () => snapshot.names(folder)),
    read: (path, range) => answer(path, () => snapshot.bytes(path, range)),
    size: (path) => answer(path, () => snapshot.size(path)),
  };
}
