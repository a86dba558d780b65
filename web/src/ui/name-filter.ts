// What a search box keeps.
import { nameMatcher } from "../../../wasm/src/collections.js";

/** Names that hold every word, in any case; or that a Python pattern is found in. A bad pattern throws. */
export function nameFilter(search = "", isRegex = false): (name: string) => boolean {
  if (isRegex) return nameMatcher(search);
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (name) => {
    const lower = name.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}
