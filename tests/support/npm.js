// npm, and what `make dist-js` made.
import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { built, newFolder, ROOT } from "./files.js";

const { version } = JSON.parse(readFileSync(join(ROOT, "package.json")));
export const distFile = (name) => built(`dist/${name.replace("VERSION", version)}`);
export const TARBALL = distFile("trialscope-VERSION.tgz");

export function npm(cwd, args, env = process.env) {
  return execFileSync("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"], {
    cwd,
    env,
    encoding: "utf8",
  });
}

/** An environment with no compiler, no make and no Python. */
export function withOnlyNode() {
  const PATH = newFolder();
  for (const tool of ["node", "npm", "sh"])
    symlinkSync(
      execFileSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).trim(),
      join(PATH, tool),
    );
  return { ...process.env, PATH, AWS_EC2_METADATA_DISABLED: "true", AWS_ENDPOINT_URL: "http://127.0.0.1:1" };
}
