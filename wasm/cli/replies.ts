// An action of the command's core, and the reply to it. See shared/command/framework/host.h.
import { isOutOfMemory, messageOf, TrialError } from "../src/errors.js";
import { isStale } from "../src/sources/path.js";

export interface Request {
  action: string;
}

/** It gives bytes, a string, or data that goes as JSON. */
export type Actions = Record<string, (request: never, payload: Uint8Array) => unknown>;

export interface Reply {
  isDone: boolean;
  bytes: Uint8Array;
}

const encoder = new TextEncoder();

export function replyOf(result: unknown): Reply {
  if (result instanceof Uint8Array) return { isDone: true, bytes: result };
  return {
    isDone: true,
    bytes: encoder.encode(typeof result === "string" ? result : JSON.stringify(result)),
  };
}

/** Such as "ENOENT"; or undefined for another kind of error. */
export function systemErrorName(error: unknown): string | undefined {
  const { code, errno } = Object(error) as NodeJS.ErrnoException;
  return errno === undefined ? undefined : isStale(error) ? "ESTALE" : code;
}

/** Throws an error again if it is a bug. */
export function failureOf(error: unknown): Reply {
  const name = systemErrorName(error);
  if (name === undefined && !(error instanceof TrialError) && !isOutOfMemory(error)) throw error;
  const code = error instanceof TrialError ? error.code : name === undefined ? "out_of_memory" : "unreadable";
  return { isDone: false, bytes: encoder.encode(`${code} ${name ?? messageOf(error)}`) };
}
