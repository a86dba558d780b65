// The limits that a host has to keep, since the bytes never reach the core. See docs/reference/limits.md.
import { TrialError } from "./errors.js";

/** As TRC_MAX_WHOLE_FILE_SIZE. */
const MOST_WHOLE_FILE_BYTES = 256 * 2 ** 20;

export const MOST_ARCHIVE_ENTRIES = 500_000;
export const MOST_DIRECTORY_BYTES = 128 * 2 ** 20;
export const MOST_PATH_LENGTH = 4096;
/** Of a whole tar, or of one compressed member of a zip. They go to a temporary file. */
export const MOST_UNPACKED_BYTES = 64 * 2 ** 30;

/** One file's problem, which the core words. */
export class HugeFile extends TrialError {
  constructor() {
    super("too_large", `the file is over the limit of ${MOST_WHOLE_FILE_BYTES / 2 ** 20} MiB`);
  }
}

/** Gives the size of a file that is about to be read whole, or throws. */
export function wholeSize(size: number): number {
  if (size > MOST_WHOLE_FILE_BYTES) throw new HugeFile();
  return size;
}

const ARCHIVE_LIMITS = {
  entries: `${MOST_ARCHIVE_ENTRIES} entries`,
  directory: `${MOST_DIRECTORY_BYTES / 2 ** 20} MiB of directory`,
  path: `${MOST_PATH_LENGTH} characters in a path`,
  unpacked: `${MOST_UNPACKED_BYTES / 2 ** 30} GiB unpacked`,
};

export function hugeArchive(name: string, limit: keyof typeof ARCHIVE_LIMITS): TrialError {
  return new TrialError(
    "too_large",
    `${name}: it is over the limit of ${ARCHIVE_LIMITS[limit]}. Unpack the archive, and open its folder.`,
  );
}
