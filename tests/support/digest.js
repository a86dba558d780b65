// Trials that are long enough to fill a digest's segments, and ways to look at and harm its files.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scalar, vector } from "./writer.js";

export const digestPath = (name = "", worker = "worker_0") => `digest/workers/${worker}/${name}`;
export const JOURNAL = digestPath("journal");

/** Oldest first, relative to the trial. */
export const segmentsOf = (folder, worker) =>
  readdirSync(join(folder, digestPath("", worker)))
    .filter((name) => name.endsWith(".segment"))
    .sort((a, b) => parseInt(a) - parseInt(b))
    .map((name) => digestPath(name, worker));

export const removeDigest = (folder) => rmSync(join(folder, "digest"), { recursive: true, force: true });

/** A negative offset counts from the end. */
export function flipByte(file, offset) {
  const bytes = readFileSync(file);
  bytes[offset < 0 ? bytes.length + offset : offset] ^= 1;
  writeFileSync(file, bytes);
}

export const watched = (tensor) => ({ ...tensor, statisticsOnly: true });

export const range = (start, end) => Array.from({ length: end - start }, (_, at) => start + at);

/**
 * Steps with a watched "loss" that equals the step plus `offset`, and a watched "w". `padding` is that many bytes
 * more of each step in the journal, which is sealed at 2 MiB.
 */
export function watchedSteps(start, end, { offset = 0, padding = 0 } = {}) {
  const module = "m".repeat(padding);
  return range(start, end).map((step) => ({
    step,
    tensors: [watched(scalar("loss", step + offset)), watched({ ...vector("w", [step, -1, 0]), module })],
  }));
}
