// The public Trial, over any engine. It shapes answers; the core finds them.
import { columnsOf, elementsOf } from "./answers.js";
import type { Report, ReportFormat } from "./check-types.js";
import type { CheckOptions } from "./types.js";
import { runCheck, type Loan } from "./check.js";
import { membersAmong, nameMatcher, patternProblems, type CollectionDefinition } from "./collections.js";
import { runCustomRules } from "./custom-rules.js";
import type { Answer, Engine, Request } from "./engine.js";
import { TrialError } from "./errors.js";
import { opTraceOf } from "./op-trace.js";
import type { OpTrace } from "./op-types.js";
import { withMessage, type BareProblem } from "./problems.js";
import { Session } from "./session.js";
import type * as Api from "./types.js";

type Options<Method extends keyof Api.Trial> = NonNullable<Required<Parameters<Api.Trial[Method]>>[0]>;

/** `isLog` is a hint, from a search. */
export type Opening = Api.OpenOptions & { isLog?: boolean };

/** Opens another trial, as a baseline. */
export type Opener = (source: Api.TrialSource) => Promise<Api.Trial>;

type Reading = Api.Selection & Api.ReadOptions;
type Facts = Omit<Api.TrialInfo, "problems"> & { problems: BareProblem[] };

function selection({ mode, worker }: Api.Selection): Api.Selection {
  return { mode, worker };
}

/** Cuts a column that holds several series in turn. */
function split(cells: Float64Array, count: number): Float64Array[] {
  const length = cells.length / count;
  return Array.from({ length: count }, (_, at) => cells.subarray(at * length, (at + 1) * length));
}

/** Several times as fast as Array.from, which iterates. */
function listOf<T>(column: Float64Array, convert: (cell: number) => T): T[] {
  const list = new Array<T>(column.length);
  for (let row = 0; row < column.length; row++) list[row] = convert(column[row] ?? NaN);
  return list;
}

class EngineTrial implements Api.Trial {
  readonly #session: Session;
  readonly #open: Opener;

  constructor(session: Session, open: Opener) {
    this.#session = session;
    this.#open = open;
  }

  static sessionOf(trial: Api.Trial): Session {
    return (trial as EngineTrial).#session;
  }

  async info({ checkFiles = true, ...options }: Options<"info"> = {}): Promise<Api.TrialInfo> {
    const [facts, definitions] = await Promise.all([this.#facts(checkFiles, options), this.#definitions()]);
    return { ...facts, problems: [...facts.problems, ...patternProblems(definitions)].map(withMessage) };
  }

  async steps({ mode, incomplete }: Options<"steps"> = {}): Promise<number[]> {
    const answer = await this.#ask({ method: "steps", mode, incomplete });
    return Array.from(columnsOf<"step">(answer).step);
  }

  async stepMode(step: number): Promise<{ mode: Api.Mode; modeStep: number }> {
    return (await this.#ask({ method: "stepMode", step })).json as { mode: Api.Mode; modeStep: number };
  }

  async timeline({ worker }: Options<"timeline"> = {}): Promise<Api.Timeline> {
    const answer = await this.#ask({ method: "timeline", worker });
    const { modes, tensors } = answer.json as { modes: Api.Mode[]; tensors: string[] };
    const { mode, complete, firstNonFinite, ...numbers } = columnsOf<keyof Api.Timeline>(answer);
    return {
      ...numbers,
      mode: listOf(mode, (index) => modes[index] ?? "GLOBAL"),
      complete: listOf(complete, Boolean),
      firstNonFinite: listOf(firstNonFinite, (index) => tensors[index] ?? null),
    };
  }

  async collections(): Promise<Record<string, string[]>> {
    const names = await this.tensorNames();
    const definitions = await this.#definitions();
    return Object.fromEntries(definitions.map((each) => [each.name, membersAmong(names, each)]));
  }

  async hyperparameters(): ReturnType<Api.Trial["hyperparameters"]> {
    const { json } = await this.#ask({ method: "hyperparameters" });
    return (json as { values?: Record<string, string | number | boolean> }).values ?? {};
  }

  async environment(): ReturnType<Api.Trial["environment"]> {
    const { json } = await this.#ask({ method: "hyperparameters" });
    return (json as { environment?: Record<string, string> }).environment ?? {};
  }

  async tensorNames({ step, collection, regex, ...options }: Options<"tensorNames"> = {}): Promise<string[]> {
    const answer = await this.#ask({ method: "tensorNames", step, ...selection(options) });
    let { names } = answer.json as { names: string[] };
    if (collection != null) names = membersAmong(names, await this.#definition(collection));
    return regex == null ? names : names.filter(nameMatcher(regex));
  }

  async tensors(options: Api.Selection = {}): Promise<Api.ListedTensor[]> {
    const answer = await this.#ask({ method: "tensors", ...selection(options) });
    return (answer.json as { tensors: Api.ListedTensor[] }).tensors;
  }

  async tensorInfo(
    name: string,
    { step, ...options }: Reading & { step?: number } = {},
  ): Promise<Api.TensorInfo> {
    return (await this.#ask({ method: "tensorInfo", name, step, ...selection(options) }, options))
      .json as Api.TensorInfo;
  }

  async storedSteps(name: string, options: Api.Selection = {}): Promise<number[]> {
    const answer = await this.#ask({ method: "samples", name, ...selection(options) });
    const { step, stored } = columnsOf<"step" | "stored">(answer);
    return [...new Set(step.filter((_, row) => stored[row]))];
  }

  async value(
    name: string,
    step: number,
    { widen = false, slice, repeat, ...options }: Reading & Api.ValueOptions = {},
  ): Promise<Api.TensorValue> {
    const { json, bytes } = await this.#ask(
      { method: "value", name, step, repeat, widen, slice, ...selection(options) },
      options,
    );
    const { dtype, shape } = json as Omit<Api.TensorValue, "data">;
    return { dtype, shape, data: elementsOf(dtype, bytes, widen) };
  }

  async images(
    name: string,
    step: number,
    { repeat, ...options }: Reading & Api.RepeatOptions = {},
  ): Promise<Api.LoggedImage[]> {
    const { json, bytes } = await this.#ask(
      { method: "images", name, step, repeat, ...selection(options) },
      options,
    );
    const { images } = json as { images: (Omit<Api.LoggedImage, "data"> & { size: number })[] };
    let end = 0;
    return images.map(({ size, ...image }) => ({
      ...image,
      data: new Uint8Array(bytes.slice(end, (end += size))),
    }));
  }

  async firstNonFinite(
    name: string,
    step: number,
    { kind, ...options }: Reading & { kind?: "nan" | "inf" } = {},
  ): Promise<number[] | null> {
    const answer = await this.#ask(
      { method: "firstNonFinite", name, step, kind, ...selection(options) },
      options,
    );
    return (answer.json as { index?: number[] }).index ?? null;
  }

  async reductions(name: string, step: number, options: Reading = {}): Promise<Api.SavedReductions> {
    const answer = await this.#ask({ method: "reductions", name, step, ...selection(options) }, options);
    const values = Object.entries(columnsOf(answer)).map(
      ([column, [number = NaN]]) => [column, number] as const,
    );
    return { shape: (answer.json as { shape: number[] | null }).shape, values: Object.fromEntries(values) };
  }

  async series(name: string, options: Reading = {}): Promise<Api.Series> {
    return columnsOf<keyof Api.Series>(
      await this.#ask({ method: "series", name, ...selection(options) }, options),
    );
  }

  async histograms(
    name: string,
    { maxRows, quantiles = [], globalSteps, rows, ...options }: Reading & Api.HistogramOptions = {},
  ): Promise<Api.Histograms> {
    const request = {
      method: "histograms",
      name,
      maxRows: maxRows === Infinity ? undefined : maxRows,
      quantiles,
      globalSteps,
      rows,
      ...selection(options),
    };
    const columns = columnsOf<keyof Api.Histograms>(await this.#ask(request, options));
    return { ...columns, quantiles: split(columns.quantiles, quantiles.length) };
  }

  async overview(statistic: Api.Statistic, options?: Reading & Api.OverviewOptions): Promise<Api.Overview> {
    return ((await this.overviews([statistic], options)) as [Api.Overview])[0];
  }

  async overviews(
    statistics: readonly Api.Statistic[],
    { maxPoints, names: wanted, globalSteps, ...options }: Reading & Api.OverviewOptions = {},
  ): Promise<Api.Overview[]> {
    const request = { method: "overview", statistics, maxPoints, names: wanted, globalSteps };
    const answer = await this.#ask({ ...request, ...selection(options) }, options);
    const { names } = answer.json as { names: string[] };
    const { low, high, flags, ...steps } = columnsOf<Exclude<keyof Api.Overview, "names">>(answer);
    const shared = { names, ...steps, flags: split(flags, names.length) };
    const byName = (cells: Float64Array, at: number): Float64Array[] =>
      split(cells.subarray(at * flags.length, (at + 1) * flags.length), names.length);
    return statistics.map((_, at) => ({ ...shared, low: byName(low, at), high: byName(high, at) }));
  }

  async trace(step: number, options: Reading = {}): Promise<Api.Trace> {
    const answer = await this.#ask({ method: "trace", step, ...selection(options) }, options);
    const { worker, tensors } = answer.json as Api.Trace;
    for (const [name, cells] of Object.entries(columnsOf(answer)))
      tensors.forEach((tensor, row) => (tensor[name as Api.Statistic] = cells[row] ?? NaN));
    return { worker, tensors };
  }

  async tracedSteps(): Promise<Api.TracedStep[]> {
    return ((await this.#ask({ method: "tracedSteps" })).json as { steps: Api.TracedStep[] }).steps;
  }

  async ops(step: number, options: Reading = {}): Promise<OpTrace | null> {
    const answer = await this.#ask({ method: "ops", step, ...selection(options) }, options);
    const { worker, trace } = answer.json as { worker?: string; trace?: unknown };
    return worker === undefined ? null : opTraceOf(worker, trace);
  }

  async confusion({
    step,
    labels,
    predictions,
    ...options
  }: Options<"confusion"> = {}): Promise<Api.Confusion> {
    const answer = await this.#ask(
      { method: "confusion", step, labels, predictions, ...selection(options) },
      options,
    );
    const found = answer.json as Omit<Api.Confusion, "counts"> & { classes: number };
    const counts = split(columnsOf<"counts">(answer).counts, found.classes);
    return { labels: found.labels, predictions: found.predictions, step: found.step, counts };
  }

  async verify(options: Api.ReadOptions = {}): Promise<Api.Verdict> {
    const counts = (await this.#ask({ method: "verify" }, options)).json as Omit<
      Api.Verdict,
      "ok" | "problems"
    >;
    const { problems } = await this.#facts(false, options);
    return { ok: problems.length === 0, ...counts, problems: problems.map(withMessage) };
  }

  check(options: CheckOptions = {}): Promise<Report> {
    return runCheck(this.#session, options, {
      runOwnRules: (rules) => runCustomRules(this, rules),
      borrow: (other) => this.#borrow(other),
    });
  }

  async formatReport(report: Report, format: ReportFormat = "text"): Promise<string> {
    return new TextDecoder().decode((await this.#ask({ method: "render", report, format })).bytes);
  }

  async refresh(options: Api.ReadOptions = {}): Promise<void> {
    await this.#session.load({ method: "refresh" }, options);
  }

  async traits(): Promise<Api.RunTraits> {
    return (await this.#ask({ method: "traits" })).json as Api.RunTraits;
  }

  async revision(): Promise<Api.Revision> {
    return (await this.#ask({ method: "revision" })).json as Api.Revision;
  }

  close(): Promise<void> {
    this.#session.close();
    return Promise.resolve();
  }

  async #borrow(source: Api.Trial | Api.TrialSource): Promise<Loan> {
    if (source instanceof EngineTrial) return { session: source.#session, end: () => Promise.resolve() };
    const other = await this.#open(source as Api.TrialSource);
    return { session: EngineTrial.sessionOf(other), end: () => other.close() };
  }

  async #facts(checkFiles: boolean, options: Api.ReadOptions): Promise<Facts> {
    return (await this.#ask({ method: "info", checkFiles }, options)).json as Facts;
  }

  async #definitions(): Promise<CollectionDefinition[]> {
    return ((await this.#ask({ method: "collections" })).json as { collections: CollectionDefinition[] })
      .collections;
  }

  async #definition(name: string): Promise<CollectionDefinition> {
    const definitions = await this.#definitions();
    const found = definitions.find((definition) => definition.name === name);
    if (found) return found;
    const known = definitions.map((definition) => definition.name).join(", ") || "none";
    throw new TrialError(
      "not_found",
      `The trial has no collection named "${name}". Its collections: ${known}.`,
    );
  }

  #ask(request: Request, options?: Api.ReadOptions): Promise<Answer> {
    return this.#session.ask(request, options);
  }
}

/** For the project's own commands, which also use methods that are not public. */
export function sessionOf(trial: Api.Trial): Session {
  return EngineTrial.sessionOf(trial);
}

/** Takes ownership of `engine`. */
export async function openWith(
  engine: Engine,
  { attempt, isLog, ...options }: Opening,
  open: Opener,
): Promise<Api.Trial> {
  const session = new Session(engine);
  try {
    await session.load({ method: "refresh", attempt, isLog }, options);
    return new EngineTrial(session, open);
  } catch (error) {
    session.close();
    throw error;
  }
}
