/** A menu of more would be slow to draw, and no use. */
const MOST_OFFERED = 200;

/** All of a few names, and of many those around `name`. */
export function namesNear(names: readonly string[], name: string | undefined): readonly string[] {
  if (names.length <= MOST_OFFERED) return names;
  const middle = name === undefined ? 0 : names.indexOf(name);
  const first = Math.max(0, Math.min(middle - MOST_OFFERED / 2, names.length - MOST_OFFERED));
  return names.slice(first, first + MOST_OFFERED);
}
