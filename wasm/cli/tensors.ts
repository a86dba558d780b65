import { TrialError } from "../src/errors.js";
import { formatShape } from "../src/text.js";
import type { Selection, TensorInfo, Trial } from "../src/types.js";
import { table, writeJson, writeLines } from "./output.js";
import { warnOfProblems, withTrial, type TrialOptions } from "./with-trial.js";

interface Options extends Selection, TrialOptions {
  step?: number;
  collection?: string;
  regex?: string;
}

type Row = { name: string } & TensorInfo;

const AT_ONCE = 6;

async function describeAll(trial: Trial, options: Options): Promise<Row[]> {
  const { step, mode } = options;
  if (step !== undefined && !(await trial.steps({ mode, incomplete: true })).includes(step)) {
    throw new TrialError(
      "not_found",
      `The trial has no ${mode ?? "global"} step ${step}. "trialscope info" shows its steps.`,
    );
  }
  const names = await trial.tensorNames(options);
  const rows: Row[] = [];
  for (let start = 0; start < names.length; start += AT_ONCE) {
    const group = names.slice(start, start + AT_ONCE);
    rows.push(
      ...(await Promise.all(
        group.map(async (name) => ({
          name,
          ...(await trial.tensorInfo(name, { ...options, step: undefined })),
        })),
      )),
    );
  }
  return rows;
}

function cells({ name, dtype, shape, stepCount, saved }: Row): string[] {
  return [name, dtype ?? "-", shape ? formatShape(shape) : "-", String(stepCount), saved];
}

export function tensors(location: string, options: Options): Promise<void> {
  return withTrial(location, options, async (trial) => {
    const rows = await describeAll(trial, options);
    if (options.json) await writeJson(rows);
    else if (rows.length === 0) console.error("No tensor matches.");
    else await writeLines(table([["name", "dtype", "shape", "steps", "saved"], ...rows.map(cells)], "left"));
    await warnOfProblems(trial);
  });
}
