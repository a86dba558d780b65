// `trialscope pack`: a trial as one file.
import { createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { mkdir, rename, stat } from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { ARCHIVE_SUFFIX } from "../../src/archives/archive.js";
import { TrialError } from "../../src/errors.js";
import { byteSourceOf } from "../../src/node-sources.js";
import { findRuns } from "../../src/node.js";
import { systemReason } from "../../src/sources/path.js";
import type { ByteSource } from "../../src/types.js";
import { checkOptionsOf, type RuleOptions } from "../check.js";
import { printable, writeLines } from "../output.js";
import { ProgressBar, withProgress } from "../progress.js";
import { warnOfProblems, withTrial } from "../with-trial.js";
import { withDigest } from "./digest.js";
import { ownFilesOf } from "./own-files.js";
import { megabytes, reportPage } from "./page.js";
import { zipOf } from "./zip.js";

export const DEFAULT_MEGABYTES = 10;

interface Options extends RuleOptions {
  output: string;
  maxSize?: number;
}

function removeAtExit(path: string): string {
  process.on("exit", () => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** An earlier file of that name stays until this one is whole. */
async function save(output: string, contents: Readable): Promise<void> {
  try {
    await mkdir(dirname(output), { recursive: true });
    const unfinished = removeAtExit(`${output}.${process.pid}.tmp`);
    await pipeline(contents, createWriteStream(unfinished));
    await rename(unfinished, output);
  } catch (error) {
    if (error instanceof TrialError) throw error;
    throw new TrialError(
      "unreadable",
      `${output}: it cannot be written (${systemReason(error)}). Choose another --output.`,
    );
  }
}

async function packPage(source: ByteSource, name: string, options: Options): Promise<string> {
  const wishes = await checkOptionsOf(options);
  const report = await withTrial(source, {}, async (trial) => {
    const found = await withProgress(new ProgressBar("Checking"), (onProgress) =>
      trial.check({ ...wishes, onProgress }),
    );
    await warnOfProblems(trial);
    return { ...found, trial: name };
  });
  const { page, notice } = await reportPage(
    source,
    name,
    report,
    1e6 * (options.maxSize ?? DEFAULT_MEGABYTES),
  );
  await save(options.output, Readable.from(page));
  return notice;
}

async function packZip(source: ByteSource, name: string, { output }: Options): Promise<string> {
  await save(output, await zipOf(source, name.replace(/[\\:]/g, "_")));
  // A running job may have replaced a file meanwhile.
  await withTrial(output, {}, async (trial) => trial.info().then(() => warnOfProblems(trial)));
  return "It holds the whole trial.";
}

export async function pack(location: string, options: Options): Promise<void> {
  const { output, ...forPage } = options;
  const kind = extname(output).toLowerCase();
  if (kind !== ".zip" && kind !== ".html")
    throw new TrialError(
      "bad_argument",
      `${output}: end the name with .html for a report, or .zip for an archive.`,
    );
  if (kind === ".zip" && Object.keys(forPage).length > 0)
    throw new TrialError(
      "bad_argument",
      `${output}: a zip holds the whole trial and no findings, so give only --output.`,
    );
  for (const signal of ["SIGINT", "SIGTERM"] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));

  await withTrial(location, {}, () => Promise.resolve());
  const name = (await findRuns(location))[0]?.name.replace(ARCHIVE_SUFFIX, "") ?? "trial";
  const scratch = removeAtExit(mkdtempSync(join(tmpdir(), "trialscope-")));
  const source = await withDigest(ownFilesOf(await byteSourceOf(location, {})), scratch);
  const notice = await (kind === ".zip" ? packZip : packPage)(source, name, options);
  await writeLines([`Wrote ${printable(output)} (${megabytes((await stat(output)).size)}). ${notice}`]);
}
