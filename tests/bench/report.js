import { existsSync, readFileSync } from "node:fs";

/** Prints the line that the harness reads. */
export function report(seconds) {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "VmHWM: 0";
  console.log(JSON.stringify({ seconds, kilobytes: Number(/VmHWM:\s*(\d+)/.exec(status)[1]) }));
}
