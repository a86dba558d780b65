// Node's reader and Python's, each in a process that may take 512 MB, and that heeds permissions even as root.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "./files.js";

const PATIENCE_MS = 300_000;

const COMMANDS = {
  Node: [process.execPath, join(ROOT, "tests/tools/describe-trials.js")],
  Python: [join(ROOT, ".venv/bin/python"), "-uWignore", join(ROOT, "tests/tools/describe_trials.py")],
};

/** The limit on data counts what is writable, and not the address space that wasm reserves. */
const CAPPED = ["sh", "-c", 'ulimit -d 524288 && exec "$@"', "sh"];
const UNPRIVILEGED =
  process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : [];

/** `scope` has node:test's `after`. The two programs say what `describe` gives. */
export function startHosts(scope) {
  return Object.entries(COMMANDS).map(([name, command]) => {
    const [program, ...args] = [...UNPRIVILEGED, ...CAPPED, ...command];
    const env = { ...process.env, OPENBLAS_NUM_THREADS: "1" };
    const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    scope.after(() => child.stdin.end());
    async function describe(source, ...tensors) {
      child.stdin.write(`${JSON.stringify([source, ...tensors])}\n`);
      const watchdog = setTimeout(() => child.kill(), PATIENCE_MS);
      const { value, done } = await lines.next();
      clearTimeout(watchdog);
      assert.ok(!done, `${name} died or hung`);
      return JSON.parse(value);
    }
    return { name, describe };
  });
}
