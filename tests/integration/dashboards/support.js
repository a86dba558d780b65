// What the tests of TensorBoard and of JupyterLab share. The wheel is installed beside both.
import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { built, newFolder, ROOT } from "../../support/files.js";

const home = newFolder();
const env = {
  PATH: built("dashboards/bin"),
  HOME: home,
  TMPDIR: home,
  PYTHONPATH: join(ROOT, "tests/python"),
};

export const python = (source, cwd) => execFileSync("python", ["-c", source], { cwd, env });

/** Gives the first loopback address that the program logs. */
export async function serve(t, command, args, { cwd, ...variables }) {
  const child = spawn(command, args, {
    cwd,
    env: { ...env, ...variables },
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => child.kill());
  const log = [];
  return new Promise((resolve, reject) => {
    createInterface({ input: child.stderr }).on("line", (line) => {
      log.push(line);
      const address = /http:\/\/127\.0\.0\.1:[1-9]\S*/.exec(line);
      if (address) resolve(address[0]);
    });
    child.on("exit", () => reject(new Error(log.join("\n"))));
  });
}

export const chartOf = (viewer, tensor) => viewer.getByRole("img", { name: `Chart of ${tensor} by` }).first();
