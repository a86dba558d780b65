export type TrialErrorCode =
  | "bad_argument"
  | "not_found"
  | "not_a_trial"
  | "damaged"
  | "too_large"
  | "unreadable"
  | "out_of_memory"
  | "closed";

/** A failure whose message is fit to show: it names the file, the cause and the remedy. */
export class TrialError extends Error {
  override readonly name = "TrialError";

  constructor(
    readonly code: TrialErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** From a source that cannot list the trial. The core may manage without, and shows the message if not. */
export class NoListing extends Error {}

/** In the message of a failure that lasts until the source is opened anew. */
export const HAS_CHANGED = "has been changed or replaced since it was opened";

/** A browser reads a picked file only while it stays as it was. */
export function explainStaleFile(error: unknown): never {
  if (error instanceof DOMException && ["NotReadableError", "NotFoundError"].includes(error.name))
    throw new Error(`it is locked, or ${HAS_CHANGED}: choose it again`, { cause: error });
  throw error;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a trial given as a single file. */
export function notAFolder(name: string): TrialError {
  const remedy = /\.(zip|tar|tgz|gz)$/i.test(name)
    ? "Unpack the archive, and open the folder in it."
    : "Open the folder that holds events/, index/ and collections/.";
  return new TrialError("not_a_trial", `${name}: this is a file, and a trial is a folder. ${remedy}`);
}

export function outOfMemory(): TrialError {
  return new TrialError(
    "out_of_memory",
    "Out of memory. The reader can hold 2 GB at most. Close other runs, ask for a slice, or use the Python package.",
  );
}

/** JavaScript has no class for an allocation that fails. These are V8's, Firefox's and Safari's words. */
export function isOutOfMemory(error: unknown): boolean {
  return error instanceof TrialError
    ? error.code === "out_of_memory"
    : /out of memory|allocation (failed|size overflow)|create a string longer/i.test(messageOf(error));
}

export function failIfOutOfMemory(error: unknown): void {
  if (!(error instanceof TrialError) && isOutOfMemory(error)) throw outOfMemory();
}

export function closedError(): TrialError {
  return new TrialError("closed", "The trial has been closed.");
}
