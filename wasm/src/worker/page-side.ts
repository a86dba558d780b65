// What stays on the page's thread, for the worker to call.
import { closedError } from "../errors.js";
import type { ByteRange, ByteSource, Progress } from "../types.js";

/** By call. */
export const listeners = new Map<number, (progress: Progress) => void>();
/** By engine: the sources that cannot be sent to the worker. */
export const pageSources = new Map<number, ByteSource>();

function sourceOf(engineId: number): ByteSource {
  const source = pageSources.get(engineId);
  if (!source) throw closedError();
  return source;
}

export const pageSide = {
  report: (callId: number, progress: Progress) => listeners.get(callId)?.(progress),
  list: (engineId: number, folder: string) => sourceOf(engineId).list(folder),
  read: (engineId: number, path: string, range: ByteRange | null) => sourceOf(engineId).read(path, range),
  size: (engineId: number, path: string) => sourceOf(engineId).size(path),
};

export type PageSide = typeof pageSide;
