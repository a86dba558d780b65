// The figures behind the health map: a row for each layer's tensor, and a column for each run of steps.
import type { ListedTensor, Overview, TensorKind } from "../../../../wasm/src/types.js";
import { edgesOf } from "../../charts/heat.js";
import { MEASURES, NON_FINITE, type Figures, type Measure, type MeasureName } from "../../data/measures.js";
import { pause } from "../../../../wasm/src/pause.js";
import { stateKeyOf } from "../../data/optimizer-state.js";
import { clamp } from "../../data/sorted.js";
import type { Range } from "../../data/steps.js";
import type { Scope } from "../../state/scope.js";
import { closestMatches } from "../../ui/name-filter.js";
import { hasGaps, heldColumns } from "./holding.js";

export const MAP_MEASURES = ["rms", "peak", "std", "l2", "sparsity"] as const satisfies MeasureName[];

const ROWS_PER_TASK = 1000;
const MOST_CELLS = 200_000;
const [LEAST_COLUMNS, MOST_COLUMNS] = [12, 240];
/** Of log10. With fewer, the noise of a healthy run would look alarming. */
const LEAST_DECADES = 5;
/** So that an explosion does not take all the colours. */
const DECADES: Range = [-14, 6];
/** So that values around 1 are not at the bright end, where an explosion belongs. */
const LEAST_TOP = 2;
const RELATIVE_DECADES: Range = [1, 4];

/** In the order of a step, from the forward pass to the update. */
const SECTIONS: { title: string; kinds: TensorKind[]; isMinor?: boolean }[] = [
  { title: "Activations", kinds: ["input", "activation"] },
  { title: "Gradients at outputs", kinds: ["output_gradient"] },
  { title: "Gradients", kinds: ["gradient"] },
  { title: "Weights", kinds: ["weight", "bias"] },
  { title: "Buffers", kinds: ["buffer"], isMinor: true },
  { title: "Optimizer state", kinds: ["optimizer_state"], isMinor: true },
  { title: "Other tensors", kinds: ["other"] },
];

export interface HealthRow {
  name: string;
  /** The greatest within each column. */
  values: Float64Array;
  /** The same along the colour scale. */
  levels: Float64Array;
  flags: Float64Array;
  /** The column whose record each column shows. The levels and flags are that one's, and the values are not. */
  held: Uint16Array;
}

type Recorded = Omit<HealthRow, "held">;

export interface Health {
  measure: MeasureName;
  isRelative: boolean;
  /** Some column is of several steps. */
  isMerged: boolean;
  /** A minor one gives way where room is short. */
  sections: { title: string; rows: HealthRow[]; isMinor?: boolean }[];
  firstStep: Float64Array;
  lastStep: Float64Array;
  /** Along x. */
  edges: Float64Array;
  /** Of the levels. */
  range: Range;
  /** Of all cells together. */
  faults: number;
  hasZeros: boolean;
  /** The run says only whether each tensor was finite, as most of tfdbg's modes do. */
  isBare?: boolean;
}

export function mappedTensors(tensors: readonly ListedTensor[], search?: string): ListedTensor[] {
  const mapped = tensors.filter(({ kind }) => SECTIONS.some(({ kinds }) => kinds.includes(kind)));
  return closestMatches(mapped, search, ({ name }) => name);
}

/** `cells` has room for the values and levels of all rows, since an array of its own costs more than a row does. */
function rowOf(
  overviews: readonly Overview[],
  at: number,
  name: MeasureName,
  isRelative: boolean,
  cells: Float64Array,
): Recorded {
  const measure: Measure = MEASURES[name];
  const [first] = overviews as [Overview];
  const { length } = first.step;
  const values = cells.subarray(2 * at * length, (2 * at + 1) * length);
  const levels = cells.subarray((2 * at + 1) * length, (2 * at + 2) * length);
  let column = 0;
  // Each at its largest, so that of several steps the measure is a bound.
  const figure: Figures = (statistic) => {
    const overview = overviews[measure.needs.indexOf(statistic)];
    const low = overview?.low[at]?.[column] ?? NaN;
    const high = overview?.high[at]?.[column] ?? NaN;
    return statistic === "min" || (statistic === "mean" && -low > high) ? low : high;
  };
  for (; column < values.length; column++) values[column] = measure.of(figure);
  const start = isRelative ? (values.find((value) => value > 0) ?? NaN) : 1;
  const isShare = name === "sparsity" && !isRelative;
  for (column = 0; column < values.length; column++) {
    const value = values[column] ?? NaN;
    levels[column] = isShare ? value : Math.log10(value / start);
  }
  return { name: first.names[at] ?? "", values, levels, flags: first.flags[at] ?? new Float64Array() };
}

function withHeldRecords(rows: readonly Recorded[], isMerged: boolean): HealthRow[] {
  const columns = heldColumns(
    rows.map(({ flags }) => flags),
    isMerged,
  );
  return rows.map((row, at) => {
    const held = columns[at] ?? new Uint16Array();
    if (!hasGaps(row.flags)) return { ...row, held };
    const spread = (cells: Float64Array): Float64Array =>
      cells.map((_, column) => cells[held[column] ?? column] ?? NaN);
    return { ...row, held, levels: spread(row.levels), flags: spread(row.flags) };
  });
}

function rangeOf(rows: readonly HealthRow[], measure: MeasureName, isRelative: boolean): Range {
  if (measure === "sparsity" && !isRelative) return [0, 1];
  let [least, most] = [Infinity, -Infinity];
  for (const { levels } of rows) {
    for (const level of levels) {
      if (level < least && level > -Infinity) least = level;
      if (level > most && level < Infinity) most = level;
    }
  }
  if (isRelative) {
    const reach = clamp(Math.ceil(Math.max(-least, most)), ...RELATIVE_DECADES);
    return [-reach, reach];
  }
  const high = clamp(Math.ceil(most), LEAST_TOP, DECADES[1]);
  return [clamp(Math.floor(least), DECADES[0], high - LEAST_DECADES), high];
}

/** Each of an optimizer's kinds of state has its own, since their sizes are far apart. */
function sectionsOf({ snapshot }: Scope, rows: readonly HealthRow[]): Health["sections"] {
  return SECTIONS.flatMap(({ title, kinds, isMinor }) => {
    const heading = snapshot.traits.tracesOps && kinds.includes("activation") ? "Ops" : title;
    const members = rows.filter(({ name }) => kinds.includes(snapshot.tensor(name)?.kind ?? "other"));
    const keys = members.map(({ name }) => stateKeyOf(snapshot.tensor(name)));
    return [...new Set(keys)].map((key) => ({
      title: key === undefined ? heading : `${heading}: ${key}`,
      rows: members.filter((_, at) => keys[at] === key),
      isMinor,
    }));
  });
}

async function read(
  scope: Scope,
  measure: MeasureName,
  widthInPixels: number,
  signal: AbortSignal,
): Promise<Health> {
  const { snapshot, view, axis, mainMode: mode, worker } = scope;
  const tensors = mappedTensors(snapshot.tensors, view.layers);
  const maxPoints = Math.round(
    clamp(Math.min(MOST_CELLS / tensors.length, widthInPixels / 2), LEAST_COLUMNS, MOST_COLUMNS),
  );
  const wish = { mode, worker, maxPoints, globalSteps: view.zoom && axis.span(view.zoom) };
  const overviews = await snapshot.ask(
    ["Reading the health map", measure, view.layers, wish],
    (trial, options) =>
      trial.overviews(MEASURES[measure].needs, {
        ...wish,
        names: tensors.map(({ name }) => name),
        ...options,
      }),
    signal,
  );
  const [{ names, globalStep: firstStep, lastGlobalStep: lastStep }] = overviews as [Overview];
  const isRelative = view.relative ?? false;
  // Evidence is recorded once and out of order, and repeats the row of the layer before.
  const isEvidence = ({ name, flags }: Recorded): boolean =>
    flags.length > 2 &&
    snapshot.tensor(name)?.kind === "input" &&
    flags.filter((each) => !Number.isNaN(each)).length <= 1;
  const cells = new Float64Array(2 * names.length * firstStep.length);
  const recorded: Recorded[] = [];
  for (const at of names.keys()) {
    if (at % ROWS_PER_TASK === 0 && names.length > ROWS_PER_TASK)
      await pause(0).then(() => signal.throwIfAborted());
    const row = rowOf(overviews, at, measure, isRelative, cells);
    if (!isEvidence(row)) recorded.push(row);
  }
  const isMerged = firstStep.some((step, column) => step !== lastStep[column]);
  const rows = withHeldRecords(recorded, isMerged);
  // Inputs such as token numbers have a scale of their own, and so have an optimizer's squares of gradients.
  const layers = rows.filter(
    ({ name }) => !["input", "optimizer_state"].includes(snapshot.tensor(name)?.kind ?? "other"),
  );
  return {
    measure,
    isRelative,
    isMerged,
    sections: sectionsOf(scope, rows),
    firstStep,
    lastStep,
    edges: edgesOf(axis.placesOf(firstStep), axis.placesOf(lastStep)),
    range: rangeOf(layers.length > 0 ? layers : rows, measure, isRelative),
    faults: rows.reduce((all, { flags }) => flags.reduce((sum, each) => sum | each, all), 0) & NON_FINITE,
    hasZeros: rows.some(({ levels }) => levels.includes(-Infinity)),
  };
}

export function hasFigures({ sections }: Health): boolean {
  return sections.some(({ rows }) => rows.some(({ values }) => values.some((value) => !Number.isNaN(value))));
}

/** With no measure chosen, it takes the first that the run has: saved reductions have only some. */
export async function readHealth(scope: Scope, widthInPixels: number, signal: AbortSignal): Promise<Health> {
  const chosen = MAP_MEASURES.find((measure) => measure === scope.view.colour);
  const first = await read(scope, chosen ?? "rms", widthInPixels, signal);
  if (chosen || first.sections.length === 0 || hasFigures(first)) return first;
  for (const measure of ["peak", "l2", "std"] as const) {
    const health = await read(scope, measure, widthInPixels, signal);
    if (hasFigures(health)) return health;
  }
  return { ...first, isBare: scope.snapshot.traits.tracesOps && !scope.snapshot.lacksHealth };
}
