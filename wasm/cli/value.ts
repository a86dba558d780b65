import { TrialError } from "../src/errors.js";
import { formatNumber, formatShape } from "../src/text.js";
import type { SavedReductions, Selection, TensorValue } from "../src/types.js";
import { printable, write, writeJsonNumbers, writeLines } from "./output.js";
import { pickOneRun, type RunOptions } from "./runs.js";
import { warnOfProblems, withTrial } from "./with-trial.js";

// As in numpy: past this many elements, only the edges of each axis are shown.
const MOST_SHOWN_WHOLE = 1000;
const EDGE = 3;
const LINE_WIDTH = 100;

function elementText({ dtype, data }: TensorValue, index: number): string {
  if (dtype.startsWith("complex")) {
    const imaginary = formatNumber(Number(data[2 * index + 1]));
    return `${formatNumber(Number(data[2 * index]))}${imaginary.startsWith("-") ? "" : "+"}${imaginary}j`;
  }
  const element = data[index];
  if (typeof element === "string") return printable(JSON.stringify(element));
  if (dtype === "bool") return String(element !== 0);
  return dtype.includes("float")
    ? formatNumber(Number(element), dtype === "float64" ? 12 : 7)
    : String(element);
}

/** An element's text, a gap (null), or a deeper level. */
type Nested = string | null | Nested[];

function nest(tensor: TensorValue, abridged: boolean, axis: number, start: number): Nested {
  const size = tensor.shape[axis];
  if (size === undefined) return elementText(tensor, start);
  const indices =
    abridged && size > 2 * EDGE
      ? Array.from({ length: 2 * EDGE + 1 }, (_, at) =>
          at === EDGE ? null : at < EDGE ? at : size - 2 * EDGE - 1 + at,
        )
      : Array.from({ length: size }, (_, at) => at);
  return indices.map((index) =>
    index === null ? null : nest(tensor, abridged, axis + 1, start * size + index),
  );
}

function widest(level: Nested): number {
  return Array.isArray(level)
    ? level.reduce((most, item) => Math.max(most, widest(item)), 0)
    : (level?.length ?? 0);
}

function render(level: Nested, width: number, depth: number): string {
  if (!Array.isArray(level)) return level?.padStart(width) ?? "...";
  const perLine = Array.isArray(level[0])
    ? 1
    : Math.max(1, Math.floor((LINE_WIDTH - depth) / (Math.max(width, 8) + 2)));
  const parts = level.map((item, at) => {
    const separator = at === 0 ? "" : at % perLine === 0 ? `,\n${" ".repeat(depth + 1)}` : ", ";
    return separator + render(item, width, depth + 1);
  });
  return `[${parts.join("")}]`;
}

function describe(tensor: TensorValue): string[] {
  const count = tensor.shape.reduce((product, size) => product * size, 1);
  const abridged = count > MOST_SHOWN_WHOLE;
  const nested = count === 0 ? [] : nest(tensor, abridged, 0, 0);
  return [
    `${tensor.dtype} ${formatShape(tensor.shape)}${abridged ? " (abridged; --json gives every element)" : ""}`,
    render(nested, tensor.dtype === "string" ? 0 : widest(nested), 0),
  ];
}

async function writeTensor({ dtype, shape, data }: TensorValue): Promise<void> {
  await write(`{"dtype":"${dtype}","shape":${JSON.stringify(shape)},"data":`);
  await (Array.isArray(data) ? write(JSON.stringify(data)) : writeJsonNumbers(data));
  await write("}\n");
}

/** Where there is no value, tells what was saved instead. */
function withReductions(error: unknown, { values }: SavedReductions): unknown {
  const saved = Object.entries(values).map(([reduction, number]) => `${reduction} ${formatNumber(number)}`);
  if (!(error instanceof TrialError) || saved.length === 0) return error;
  return new TrialError(error.code, `${error.message} Saved: ${saved.join(", ")}.`);
}

export async function value(
  location: string,
  name: string,
  options: Selection & RunOptions & { step: number; repeat?: number },
): Promise<void> {
  const { source } = await pickOneRun(location, options, "value");
  await withTrial(source, options, async (trial) => {
    const tensor = await trial
      .value(name, options.step, { ...options, widen: true })
      .catch(async (error: unknown) => {
        throw withReductions(error, await trial.reductions(name, options.step, options));
      });
    await (options.json ? writeTensor(tensor) : writeLines(describe(tensor)));
    await warnOfProblems(trial);
  });
}
