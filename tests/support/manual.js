// The manual's pages and their code samples.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./files.js";

export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true }).flatMap((name) =>
    name.endsWith(".md") ? `docs/${name}` : [],
  ),
];

export const read = (path) => readFileSync(join(ROOT, path), "utf8");
export const samplesOf = (page, language) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].flatMap(([, kind, code]) =>
    kind === language ? code : [],
  );
