// Series as a TensorBoard log directory. The core makes the records.
import { appendFile, mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Session } from "../../src/session.js";
import type { Mode, Trial } from "../../src/types.js";
import { valueAt, type Sheet } from "./sheets.js";

const FILE = "events.out.tfevents.0.trialscope";
const ROWS_AT_ONCE = 512;
/** As Keras names them. */
const MODE_FOLDERS: Record<Mode, string> = {
  TRAIN: "train",
  EVAL: "validation",
  PREDICT: "predict",
  GLOBAL: "",
};
const CHARTED = ["min", "max", "mean", "std", "l2"] as const;
const CHARTED_IF_ANY = ["nan", "inf"] as const;

interface Records {
  method: "encodeScalars" | "encodeHistograms";
  tag: string;
  /** As shared/api/export_methods.c takes them. */
  numbers: number[];
}

const at = (column: Float64Array, row: number): number => column[row] ?? NaN;

/** Steps are global, so that the modes line up. */
const labelAt = ({ series, wallTime }: Sheet, row: number): number[] => [
  at(series.globalStep, row),
  at(wallTime, row) || 0,
];

function scalars(sheet: Sheet, tag: string, column: Float64Array, rows: number[]): Records {
  return {
    method: "encodeScalars",
    tag,
    numbers: rows.flatMap((row) => [...labelAt(sheet, row), at(column, row)]),
  };
}

async function histograms(trial: Trial, sheet: Sheet, rows: number[]): Promise<Records> {
  const { name, selection, series } = sheet;
  const [first = 0, last = 0] = [rows[0], rows.at(-1)];
  const found = await trial.histograms(name, { ...selection, rows: [first, last] });
  const numbers: number[] = [];
  for (const row of rows) {
    const place = row - first;
    const [start, end] = [at(found.binStart, place), at(found.binStart, place + 1)];
    // Some logs have no sums, and TensorBoard needs none.
    const figures = [series.min, series.max, series.mean, series.l2].map((column) => at(column, row) || 0);
    numbers.push(...labelAt(sheet, row), ...figures, end - start);
    for (let bin = start; bin < end; bin++)
      numbers.push(at(found.lower, bin), at(found.upper, bin), at(found.count, bin));
  }
  return { method: "encodeHistograms", tag: name, numbers };
}

async function* recordsOf(trial: Trial, sheet: Sheet): AsyncGenerator<Records> {
  const { name, series } = sheet;
  const charted = [...CHARTED, ...CHARTED_IF_ANY.filter((statistic) => series[statistic].some(Boolean))];
  for (let start = 0; start < sheet.rows.length; start += ROWS_AT_ONCE) {
    const rows = sheet.rows.slice(start, start + ROWS_AT_ONCE);
    if (series.value) {
      const readable = rows.filter((row) => valueAt(sheet, row) !== undefined);
      yield scalars(sheet, name, series.value, readable);
      continue;
    }
    yield await histograms(trial, sheet, rows);
    for (const statistic of charted) {
      const known = rows.filter((row) => !Number.isNaN(series[statistic][row]));
      yield scalars(sheet, `${name}/${statistic}`, series[statistic], known);
    }
  }
}

/** `core` needs no trial. `folder` is that of one worker's run. */
export async function addToLog(core: Session, folder: string, trial: Trial, sheet: Sheet): Promise<void> {
  const inside = join(folder, MODE_FOLDERS[sheet.mode]);
  await mkdir(inside, { recursive: true });
  for await (const { numbers, ...request } of recordsOf(trial, sheet)) {
    const payload = new Uint8Array(Float64Array.from(numbers).buffer);
    await appendFile(join(inside, FILE), new Uint8Array((await core.ask({ ...request, payload })).bytes));
  }
}
