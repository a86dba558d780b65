// For `node --import`: the process is killed at its KILL_AT-th change to a file, halfway through if that is a write.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

let changesLeft = Number(process.env.KILL_AT);
for (const name of ["writeSync", "renameSync", "rmSync"]) {
  const change = fs[name];
  fs[name] = (file, ...rest) => {
    if (file === 1 || file === 2 || changesLeft-- > 0) return change(file, ...rest);
    if (name === "writeSync") change(file, rest[0].subarray(0, rest[0].length >> 1));
    process.kill(process.pid, "SIGKILL");
  };
}
syncBuiltinESMExports();
