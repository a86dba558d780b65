// Folder listings as web servers give them: a page of links, or nginx's JSON.

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const LISTING_TITLE = /<title>[^<]*(index of|listing|files within)/i;

// A worker has no DOMParser.
const LINK = /<a\s[^>]*?href\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))/gi;

function unescapeHtml(text: string): string {
  return text.replace(
    /&(?:#x([0-9a-f]{1,5})|#(\d{1,6})|(\w+));/gi,
    (whole, hex?: string, decimal?: string, name?: string) =>
      name ? (ENTITIES[name] ?? whole) : String.fromCodePoint(hex ? parseInt(hex, 16) : Number(decimal)),
  );
}

/** The name that a link gives to something directly inside `folder`, if it does. */
function childName(link: string, folder: URL): string | undefined {
  try {
    const target = new URL(unescapeHtml(link), folder);
    // Servers differ in what they escape, so the paths are compared as text.
    const parent = decodeURIComponent(folder.pathname);
    const path = decodeURIComponent(target.pathname);
    const name = path.slice(parent.length);
    return target.origin === folder.origin && path.startsWith(parent) && /^[^/\0]+\/?$/.test(name)
      ? name
      : undefined;
  } catch {
    return undefined;
  }
}

function namesInJson(text: string): string[] | null {
  try {
    const entries = JSON.parse(text) as { name: string; type: string }[];
    return entries.map(({ name, type }) => (type === "directory" ? `${name}/` : name));
  } catch {
    return null;
  }
}

/** Null for a page that is no listing, such as a login form. */
export function parseListing(text: string, folder: URL): string[] | null {
  if (text.trimStart().startsWith("[")) return namesInJson(text);
  const names = new Set<string>();
  for (const [, doubleQuoted, singleQuoted, bare] of text.matchAll(LINK)) {
    const name = childName(doubleQuoted ?? singleQuoted ?? bare ?? "", folder);
    if (name !== undefined) names.add(name);
  }
  return names.size > 0 || LISTING_TITLE.test(text) ? [...names] : null;
}

export function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

/** For text between tags. */
function escapeHtml(text: string): string {
  return text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function renderListing(names: string[]): string {
  const links = names.map((name) => `<li><a href="${encodePath(name)}">${escapeHtml(name)}</a></li>\n`);
  return `<!doctype html>\n<meta charset="utf-8">\n<title>Folder listing</title>\n<ul>\n${links.join("")}</ul>\n`;
}
