// For `node --import`: the process is killed at its KILL_AT-th change to a file, halfway through if that is a write.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

let changesLeft = Number(process.env.KILL_AT);
for (const name of ["appendFileSync", "renameSync", "rmSync"]) {
  const change = fs[name];
  fs[name] = (path, ...rest) => {
    if (changesLeft-- > 0) return change(path, ...rest);
    if (name === "appendFileSync") change(path, rest[0].subarray(0, rest[0].length >> 1));
    process.kill(process.pid, "SIGKILL");
  };
}
syncBuiltinESMExports();
