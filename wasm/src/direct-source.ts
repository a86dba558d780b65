// A source that can answer at once, into memory that it is lent. That spares each request its promises and a copy.
import type { ByteSource } from "./types.js";

/** Gives the part of `room` that it filled, or null if it could not. */
export type Fill = (room: Uint8Array) => Uint8Array | null;

/** After a null, the source's own method says why. */
export interface Direct {
  /** What to wait for first, if the event loop is due a turn. */
  turn(): Promise<unknown> | undefined;
  list(folder: string): string[] | null;
  /** With the file's bytes from `offset` on. */
  fill(path: string, offset: number, room: Uint8Array): Uint8Array | null;
}

export interface DirectSource extends ByteSource {
  direct?: Direct;
}
