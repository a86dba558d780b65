import { execFileSync } from "node:child_process";
import { built } from "./files.js";

const CASES = process.env.SEEDS ?? "700";

/** Runs a build of the property tests. */
export const run = (command, ...args) => execFileSync(command, [...args, CASES], { encoding: "utf8" });

/** Runs the property tests on this machine's own kernel, and gives the checksum of their results. */
export const checkNativeKernel = () =>
  run(built("tests/kernels/properties"), process.arch === "arm64" ? "NEON" : "AVX2");
