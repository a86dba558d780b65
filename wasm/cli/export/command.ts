// `trialscope export`: every point of the chosen series, as a table or a TensorBoard log.
import { createWriteStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { extname, join } from "node:path";
import type { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { TrialError } from "../../src/errors.js";
import { counted } from "../../src/text.js";
import type { Trial } from "../../src/types.js";
import { bareSession } from "../bare-session.js";
import { printable, warn, writeLines } from "../output.js";
import { ProgressBar, withProgress } from "../progress.js";
import { collect, eachRun, pickRuns, type Picked, type PickedRun, type RunOptions } from "../runs.js";
import { saveWith } from "../save.js";
import { warnOfProblems, withTrial } from "../with-trial.js";
import { sheetsOf, type Filter, type Sheet } from "./sheets.js";
import { TABLE_ENCODERS, type Piece, type TableEncoder } from "./tables.js";
import { addToLog } from "./tensorboard.js";

export const EXPORT_FORMATS = ["csv", "jsonl", "parquet", "tensorboard"] as const;
const STDOUT = "-";

type Format = (typeof EXPORT_FORMATS)[number];

interface Options extends RunOptions, Filter {
  output: string;
  format?: Format;
}

type Take = (sheet: Sheet, run: string, trial: Trial) => Promise<void>;

const goesToTerminal = ({ output }: Options): boolean => output === STDOUT && process.stdout.isTTY;

function formatOf({ output, format }: Options): Format {
  const suffix = output === STDOUT ? "csv" : extname(output).slice(1).toLowerCase();
  const chosen = format ?? EXPORT_FORMATS.find((name) => name === suffix.replace("ndjson", "jsonl"));
  if (chosen) return chosen;
  throw new TrialError(
    "bad_argument",
    `${output}: end the name with .csv, .jsonl or .parquet, or add --format tensorboard for a log directory.`,
  );
}

async function warnOfReplaced(trial: Trial, { attempt }: Options, run?: string): Promise<void> {
  const { replaced, attempts, format } = await trial.info({ checkFiles: false });
  if (!replaced) return;
  const last = (attempt ?? attempts - 1) - 1;
  warn([
    `${run === undefined ? "" : `${run}: `}This leaves out ${counted(replaced, format === "smdebug" ? "step" : "point")} that a restart replaced. ` +
      `To export the run as it was before, add --attempt ${last > 0 ? `N, from 0 to ${last}` : 0}.`,
  ]);
}

/** Gives what was taken, in words. */
async function takeAll({ runs, single }: Picked, options: Options, take: Take): Promise<string> {
  const totals = { rows: 0, series: 0, runs: new Set<string>() };
  await withProgress(new ProgressBar("Exporting", "runs"), async (onProgress) => {
    const takeRun = async (trial: Trial, run: PickedRun): Promise<object> => {
      if (!goesToTerminal(options)) onProgress({ done: runs.indexOf(run), total: runs.length });
      for await (const sheet of sheetsOf(trial, options)) {
        await take(sheet, run.name, trial);
        totals.rows += sheet.rows.length;
        totals.series++;
        totals.runs.add(run.name);
      }
      await warnOfReplaced(trial, options, single ? undefined : run.name);
      await warnOfProblems(trial, single ? undefined : run.name);
      return {};
    };
    if (single) await withTrial(single.source, options, (trial) => takeRun(trial, single));
    else await collect(eachRun(runs, options, takeRun));
  });
  if (totals.rows === 0)
    throw new TrialError(
      "not_found",
      'There is nothing to export. "trialscope tensors" lists the names, and "trialscope info" the modes and steps.',
    );
  return `${counted(totals.rows, "point")} of ${totals.series.toLocaleString("en")} series, from ${counted(totals.runs.size, "run")}`;
}

async function writeTable(
  stream: Writable,
  encoder: TableEncoder,
  picked: Picked,
  options: Options,
): Promise<string> {
  const shown = goesToTerminal(options) ? printable : String;
  let heading: Piece | undefined = encoder.start();
  const put = (piece: Piece): Promise<void> =>
    new Promise((resolve, reject) => stream.write(piece, (error) => (error ? reject(error) : resolve())));
  const taken = await takeAll(picked, options, async (sheet, run) => {
    if (heading !== undefined) await put(heading);
    heading = undefined;
    const labelled = { ...sheet, name: shown(sheet.name), worker: shown(sheet.worker) };
    for (const piece of encoder.add(shown(run), labelled)) await put(piece);
  });
  await put(encoder.end());
  return taken;
}

async function writeTableFile(
  path: string,
  encoder: TableEncoder,
  picked: Picked,
  options: Options,
): Promise<string> {
  const file = createWriteStream(path);
  const writing = writeTable(file, encoder, picked, options).finally(() => file.end());
  return (await Promise.all([writing, finished(file)]))[0];
}

async function writeLog(path: string, picked: Picked, options: Options): Promise<string> {
  const core = await bareSession();
  return takeAll(picked, options, async (sheet, run, trial) => {
    const { workers } = await trial.info({ checkFiles: false });
    // A worker's name comes from the trial, and must not lead out of the folder.
    const worker = workers.length > 1 ? sheet.worker.replace(/^\.|[/\\]/g, "_") : "";
    await addToLog(core, join(path, picked.single ? "" : run, worker), trial, sheet);
  });
}

async function requireRoomForLog(output: string): Promise<void> {
  const isVacant = (): Promise<boolean> =>
    readdir(output).then(
      (names) => names.length === 0,
      (error: NodeJS.ErrnoException) => error.code !== "ENOTDIR",
    );
  if (output !== STDOUT && (await isVacant())) return;
  throw new TrialError(
    "bad_argument",
    `${output}: a TensorBoard log needs a new or empty folder as --output.`,
  );
}

export async function exportSeries(location: string, options: Options): Promise<void> {
  const { output } = options;
  const format = formatOf(options);
  if (format === "tensorboard") await requireRoomForLog(output);
  if (format === "parquet" && goesToTerminal(options))
    throw new TrialError("bad_argument", "Parquet is not text. Name a file as --output, or pipe it.");
  const picked = await pickRuns(location, options);
  if (format !== "tensorboard" && output === STDOUT) {
    await writeTable(process.stdout, TABLE_ENCODERS[format](), picked, options);
    return;
  }
  const taken = await saveWith(output, (path) =>
    format === "tensorboard"
      ? writeLog(path, picked, options)
      : writeTableFile(path, TABLE_ENCODERS[format](), picked, options),
  );
  await writeLines([`Wrote ${printable(output)}: ${taken}.`]);
}
