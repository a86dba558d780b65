// Collections hold Python's regular expressions. Most are JavaScript's too; this rewrites the rest.

const WORD = String.raw`\p{L}\p{N}_`;
const AT_WORD_EDGE = `(?:(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}]))`;

const ESCAPES_IN_SET: Record<string, string> = {
  d: String.raw`\p{Nd}`,
  D: String.raw`\P{Nd}`,
  w: WORD,
  a: "\\x07",
};
const ESCAPES: Record<string, string> = {
  ...ESCAPES_IN_SET,
  w: `[${WORD}]`,
  W: `[^${WORD}]`,
  b: AT_WORD_EDGE,
  B: `(?!${AT_WORD_EDGE})`,
  A: "(?<![^])",
  Z: "(?![^])",
};

// An escape, a set, a group that Python spells its own way, a counted repeat, or a lone brace or bracket.
const TOKEN =
  /\\[^]|\[\^?\]?(?:\\[^]|[^\\\]])*\]|\(\?P<|\(\?P=\w+\)|\(\?#[^)]*\)|\{(?:\d+|\d*,\d*)\}|[{}\]]/gu;

/** A Unicode pattern may not escape what needs no escape, such as `\-`; a code point is always allowed. */
function literal(character: string): string {
  return `\\u{${(character.codePointAt(0) ?? 0).toString(16)}}`;
}

function translateEscape(escape: string, table: Record<string, string>): string {
  const character = escape.slice(1);
  return /^[a-z0-9]$/i.test(character) ? (table[character] ?? escape) : literal(character);
}

function translateSet(set: string): string {
  const opening = set.startsWith("[^") ? "[^" : "[";
  const members = set
    .slice(opening.length, -1)
    .replace(/\\[^]|\]/gu, (part) => (part === "]" ? literal(part) : translateEscape(part, ESCAPES_IN_SET)));
  return `${opening}${members}]`;
}

function translateToken(token: string): string {
  if (token.startsWith("\\")) return translateEscape(token, ESCAPES);
  if (token.startsWith("[")) return translateSet(token);
  if (token === "(?P<") return "(?<";
  if (token.startsWith("(?P=")) return `\\k<${token.slice(4, -1)}>`;
  if (token.startsWith("(?#")) return "";
  return token.length === 1 ? literal(token) : token.replace("{,", "{0,");
}

/** Throws a SyntaxError for a pattern that is invalid, or that JavaScript cannot express. */
export function fromPythonRegex(pattern: string): RegExp {
  const [prefix = "", flags = ""] = /^\(\?([imsu]+)\)/.exec(pattern) ?? [];
  const source = pattern.slice(prefix.length).replace(TOKEN, translateToken);
  return new RegExp(source, [...new Set(`${flags}u`)].join(""));
}
