// What a search box keeps.
import { nameMatcher } from "../../../wasm/src/collections.js";

const CUTS_A_NUMBER = 3;

const wordsOf = (search: string): string[] => search.toLowerCase().split(/\s+/).filter(Boolean);

/** Names that hold every word, in any case; or that a Python pattern is found in. A bad pattern throws. */
export function nameFilter(search = "", isRegex = false): (name: string) => boolean {
  if (isRegex) return nameMatcher(search);
  const words = wordsOf(search);
  return (name) => {
    const lower = name.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

/** How loosely a word is found in a name: 0 between separators, and most where it cuts a number, as "h.1" does in "h.11". */
function looseness(name: string, word: string): number {
  const cuts = (at: number, kind: RegExp): boolean =>
    kind.test(name[at - 1] ?? "") && kind.test(name[at] ?? "");
  let least = CUTS_A_NUMBER;
  for (let start = name.indexOf(word); start >= 0; start = name.indexOf(word, start + 1)) {
    const ends = [start, start + word.length];
    if (!ends.some((at) => cuts(at, /\d/)))
      least = Math.min(least, ends.filter((at) => cuts(at, /[a-z\d]/)).length);
  }
  return least;
}

/** The lower, the better a name answers a search. */
export function nameRank(search: string): (name: string) => number {
  const words = wordsOf(search);
  return (name) => {
    const lower = name.toLowerCase();
    return lower === words.join(" ") ? -1 : words.reduce((sum, word) => sum + looseness(lower, word), 0);
  };
}

/** For a list that keeps its order: those that match, but without layer 11 for "h.1" if there is a layer 1. */
export function closestMatches<T>(items: readonly T[], search = "", nameOf: (item: T) => string): T[] {
  const [matches, words] = [nameFilter(search), wordsOf(search)];
  const all = items.filter((item) => matches(nameOf(item)));
  const whole = all.filter((item) =>
    words.every((word) => looseness(nameOf(item).toLowerCase(), word) < CUTS_A_NUMBER),
  );
  return whole.length > 0 ? whole : all;
}
