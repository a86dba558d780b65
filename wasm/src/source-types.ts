// The public types of opening a trial and reading its bytes.

/** Reads so far. `total` grows as more work is found. */
export interface Progress {
  done: number;
  total: number;
}

/** For any call that reads. */
export interface ReadOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

export interface FindOptions extends ReadOptions {
  /** Sent with every request to a web server. */
  headers?: Record<string, string>;
  /** Is told if a folder could not be searched, so that runs may be missing. */
  onWarning?: (message: string) => void;
}

export interface OpenOptions extends Omit<FindOptions, "onWarning"> {
  /** Shows a resumed run as it was when this attempt ended. They count from 0. */
  attempt?: number;
}

export interface ByteRange {
  offset: number;
  size: number;
}

/**
 * Where a trial's bytes come from. Paths are relative to the trial and use `/`. Each method gives null for
 * what does not exist. A rejection becomes a problem of that file, except that a `TrialError` fails the call.
 */
export interface ByteSource {
  /** What messages call the trial. */
  readonly name: string;
  /** What opens it from elsewhere, if `name` does not. */
  readonly address?: string;
  /** Its bytes never change, so the viewer does not follow it. */
  readonly isFixed?: boolean;
  /** How many requests one call may have under way. 32 by default. */
  readonly concurrency?: number;
  /** `folder` is `""` or ends with `/`. So does each subfolder's name in the result. */
  list(folder: string, signal?: AbortSignal): Promise<string[] | null>;
  /** The whole file if `range` is null. Fewer bytes than were asked for means that the file ends there. */
  read(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null>;
  size(path: string, signal?: AbortSignal): Promise<number | null>;
}

/** A path (in Node) or a URL; a picked folder's handle or files; an archive; or a source of your own. */
export type TrialSource = string | URL | FileSystemDirectoryHandle | Iterable<File> | File | ByteSource;
