// The seam between the API and wherever the core runs: this thread, or a worker.
import type { Progress } from "./types.js";

/** One of the methods in shared/api/, with its arguments. */
export interface Request {
  method: string;
  payload?: Uint8Array;
  [argument: string]: unknown;
}

export interface Answer {
  json: unknown;
  bytes: ArrayBuffer;
}

export interface Engine {
  call(request: Request, signal: AbortSignal, onProgress?: (progress: Progress) => void): Promise<Answer>;
  close(): void;
}
