// Sources that cannot change, and so are not followed.
import { hasArchiveName } from "../../../wasm/src/archives/names.js";
import type { TrialSource } from "../../../wasm/src/types.js";

/** `trialscope view` serves an archive as a folder of the same name. */
const SERVED_FOLDER = /(?<=(^|\/)trials\/[^/]+)\/$/;

/** Picked files and a report's bytes stay as they are, and an archive may have to be fetched whole to tell. */
export function isFixed(source: TrialSource): boolean {
  if (typeof source === "string" || source instanceof URL)
    return hasArchiveName(
      String(source)
        .replace(/[?#].*/, "")
        .replace(SERVED_FOLDER, ""),
    );
  const given = Object(source) as object;
  return given instanceof File || Symbol.iterator in given || ("isFixed" in given && given.isFixed === true);
}
