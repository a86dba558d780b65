// The manual's code samples.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./files.js";

export const read = (path) => readFileSync(join(ROOT, path), "utf8");
export const samplesOf = (page, language) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].flatMap(([, kind, code]) =>
    kind === language ? code : [],
  );
