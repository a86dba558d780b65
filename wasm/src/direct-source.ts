// A source that can read into memory that it is lent, which spares a large range an allocation and a copy.
import type { ByteSource } from "./types.js";

/** Gives the part of `room` that it filled, or null if it could not read; `read` then says why. */
export type Fill = (room: Uint8Array) => Uint8Array | null;

export interface DirectSource extends ByteSource {
  /** For the file's bytes from `offset` on. */
  fillerOf?(path: string, offset: number): Promise<Fill>;
}
