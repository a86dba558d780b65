import pLimit from "p-limit";
import { TrialError } from "../src/errors.js";
import { formatShape } from "../src/text.js";
import type { Selection, TensorInfo, Trial } from "../src/types.js";
import { table, writeJson, writeLines } from "./output.js";
import { collect, eachRun, pickRuns, type PickedRun, type RunOptions } from "./runs.js";
import { warnOfProblems, withTrial } from "./with-trial.js";

interface Options extends Selection, RunOptions {
  step?: number;
  collection?: string;
  regex?: string;
}

type Row = { name: string } & TensorInfo;

const AT_ONCE = 6;
const HEADINGS = ["name", "dtype", "shape", "steps", "saved"];

async function describeAll(trial: Trial, options: Options): Promise<Row[]> {
  const { step, mode } = options;
  if (step !== undefined && !(await trial.steps({ mode, incomplete: true })).includes(step)) {
    throw new TrialError(
      "not_found",
      `The trial has no ${mode ?? "global"} step ${step}. "trialscope info" shows its steps.`,
    );
  }
  const names = await trial.tensorNames(options);
  return pLimit(AT_ONCE).map(names, async (name) => ({
    name,
    ...(await trial.tensorInfo(name, { ...options, step: undefined })),
  }));
}

function cells({ name, dtype, shape, stepCount, saved }: Row): string[] {
  return [name, dtype ?? "-", shape ? formatShape(shape) : "-", String(stepCount), saved];
}

async function writeTable(headings: string[], rows: string[][]): Promise<void> {
  if (rows.length === 0) console.error("No tensor matches.");
  else await writeLines(table([headings, ...rows], "left"));
}

async function tensorsOfRuns(runs: PickedRun[], options: Options): Promise<void> {
  const outcomes = await collect(
    eachRun(runs, options, async (trial, { name }) => {
      const tensors = await describeAll(trial, options);
      await warnOfProblems(trial, name);
      return { tensors };
    }),
  );
  if (options.json) return writeJson({ runs: outcomes });
  const rows = outcomes.flatMap((each) =>
    "error" in each ? [] : each.tensors.map((row) => [each.run, ...cells(row)]),
  );
  await writeTable(["run", ...HEADINGS], rows);
}

export async function tensors(location: string, options: Options): Promise<void> {
  const { runs, single } = await pickRuns(location, options);
  if (!single) return tensorsOfRuns(runs, options);
  await withTrial(single.source, options, async (trial) => {
    const rows = await describeAll(trial, options);
    await (options.json ? writeJson(rows) : writeTable(HEADINGS, rows.map(cells)));
    await warnOfProblems(trial);
  });
}
