// Picks the names that the manual shows. `make surface` runs this file, which prints them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ROOT } from "../support/files.js";
import { reachable } from "./reachable.js";

const pages = readdirSync(join(ROOT, "docs"), { recursive: true }).filter((path) => path.endsWith(".md"));
const manual = ["README.md", ...pages.map((path) => join("docs", path))]
  .map((path) => readFileSync(join(ROOT, path), "utf8"))
  .join("\n");
const code = manual.match(/```.*?```|`[^`]+`|^## \w+$/gms).join(" ");
// Users meet these classes through their instances, and so never spell them.
const UNSPELLED = ["BaseHook", "ModeKeys", "Run"];
const words = new Set([...UNSPELLED, ...code.match(/\w+/g), ...code.match(/[\w-]+/g)]);

/** What the manual must spell for a line to count as shown. It sends its readers to the C header as a whole. */
function wordsOf(line) {
  const [, section, name] = /^(\w+): (.*)/.exec(line);
  if (section === "python") return /^[\w.]+/.exec(name)[0].split(".").slice(1);
  if (section === "js") return /: (?:\w+ )*(?:\w+\.)?(?:readonly )?(\w+)/.exec(name)?.slice(1) ?? [];
  if (section === "c" || section === "route") return [];
  return name.replace(/<each element>|any rule|event |--trialscope-/, "").match(/[\w-]+/g) ?? [];
}

export const shown = reachable.filter((line) => wordsOf(line).every((word) => words.has(word)));

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(shown.join("\n"));
