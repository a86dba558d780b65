// Ranges of several files, in one request. A series has a small piece in each segment, a sweep has a small file in
// each folder, and a browser takes longer over a request than over its bytes. Only trialscope's own servers offer this.
import type { ByteRange } from "../types.js";
import { inOneGo, type RangeReader } from "./merging.js";

/**
 * On a folder's listing, it makes the offer. On a GET of the folder, it has PATH=OFFSET+SIZE, with commas between.
 * A piece is shorter if its file ends there. For a path that ends with "/", it is the folder's names, each ended by
 * NUL, if they fit the size.
 */
export const BUNDLE_HEADER = "Trialscope-Bundle";
/** Of the answer, in which each piece follows its length, as a little-endian int32. */
export const BUNDLE_TYPE = "application/x-trialscope-bundle";
/** In place of a length. Asking for that piece alone tells why. */
export const LEFT_OUT = -1;
export const LENGTH_SIZE = 4;

const MOST_PIECES = 32;
const MOST_BYTES = 4 << 20;
/** So that the header stays within what a proxy takes. */
const LONGEST_HEADER = 6000;
/** Of what follows a name in the header. */
const NUMBERS_LENGTH = 24;

export interface Piece extends ByteRange {
  name: string;
}

export function bundleHeaderOf(pieces: readonly Piece[]): string {
  return pieces.map(({ name, offset, size }) => `${encodeURIComponent(name)}=${offset}+${size}`).join();
}

/** Undefined if it is malformed, or asks for too much. */
export function piecesIn(header: string): Piece[] | undefined {
  const pieces: Piece[] = [];
  for (const entry of header.split(",")) {
    const [, name, offset, size] = /^([^=]+)=(\d{1,15})\+(\d{1,15})$/.exec(entry) ?? [];
    if (name === undefined) return undefined;
    pieces.push({ name: decodeURIComponent(name), offset: Number(offset), size: Number(size) });
  }
  const bytes = pieces.reduce((sum, { size }) => sum + size, 0);
  return pieces.length <= MOST_PIECES && bytes <= MOST_BYTES ? pieces : undefined;
}

/** As far as the body is whole. */
export function unbundled(body: Uint8Array): (Uint8Array | undefined)[] {
  const view = new DataView(body.buffer, body.byteOffset, body.length);
  const pieces: (Uint8Array | undefined)[] = [];
  for (let at = 0; at + LENGTH_SIZE <= body.length;) {
    const size = view.getInt32(at, true);
    const start = at + LENGTH_SIZE;
    at = start + Math.max(size, 0);
    pieces.push(size >= 0 && at <= body.length ? body.subarray(start, at) : undefined);
  }
  return pieces;
}

/** Gives undefined for a piece that it did not get. */
type BundleReader = (pieces: Piece[], signal?: AbortSignal) => Promise<(Uint8Array | undefined)[]>;

function bundlesOf<Each extends Piece>(pieces: Each[]): Each[][] {
  const bundles: Each[][] = [];
  let [room, headerRoom] = [0, 0];
  for (const piece of pieces) {
    const last = bundles.at(-1);
    const length = encodeURIComponent(piece.name).length + NUMBERS_LENGTH;
    const fits = last && last.length < MOST_PIECES && piece.size <= room && length <= headerRoom;
    room = (fits ? room : MOST_BYTES) - piece.size;
    headerRoom = (fits ? headerRoom : LONGEST_HEADER) - length;
    if (fits) last.push(piece);
    else bundles.push([piece]);
  }
  return bundles;
}

/** Bundles the ranges that one call asks for at one time. `read` is for those that no bundle brings. */
export function bundling(read: RangeReader, readBundle: BundleReader): RangeReader {
  return inOneGo(
    () => "",
    (_, wanted, signal) => {
      for (const bundle of bundlesOf(wanted.map((each) => ({ ...each, name: each.path })))) {
        const reading = bundle.length > 1 ? readBundle(bundle, signal) : Promise.resolve([]);
        for (const [at, { path, offset, size, settle }] of bundle.entries())
          settle(reading.then((pieces) => pieces[at] ?? read(path, { offset, size }, signal)));
      }
    },
  );
}
