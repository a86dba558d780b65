import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { ROOT } from "./files.js";

export const chromiumPath = () =>
  execFileSync(join(ROOT, "scripts/find-chromium.sh"), { encoding: "utf8" }).trim();

export const launchChromium = (options) => chromium.launch({ executablePath: chromiumPath(), ...options });
