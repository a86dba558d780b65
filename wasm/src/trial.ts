// The public Trial, over any engine. It shapes answers; the core finds them.
import { columnsOf, elementsOf } from "./answers.js";
import {
  membersAmong,
  patternProblems,
  regexFault,
  type BareProblem,
  type CollectionDefinition,
} from "./collections.js";
import type { Answer, Engine, Request } from "./engine.js";
import { closedError, TrialError } from "./errors.js";
import { fromPythonRegex } from "./python-regex.js";
import type * as Api from "./types.js";

type Options<Method extends keyof Api.Trial> = NonNullable<Required<Parameters<Api.Trial[Method]>>[0]>;

function selection({ mode, worker }: Api.Selection): Api.Selection {
  return { mode, worker };
}

/** Untyped callers pass null for "not given", and a step may come as a BigInt from an int64 tensor. */
function normalised({ step, ...request }: Request): Request {
  const fields = Object.entries({ ...request, step: typeof step === "bigint" ? Number(step) : step });
  return Object.fromEntries(fields.filter(([, value]) => value !== null)) as Request;
}

function nameMatcher(regex: string | RegExp): (name: string) => boolean {
  try {
    const compiled = typeof regex === "string" ? fromPythonRegex(regex) : regex;
    // Unlike test, search is not thrown off by a `g` flag.
    return (name) => name.search(compiled) >= 0;
  } catch (error) {
    throw new TrialError(
      "bad_argument",
      `${JSON.stringify(regex)} is not a valid pattern: ${regexFault(error)}.`,
    );
  }
}

/** Settles as `work` does, or as soon as `signal` aborts. */
function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

class EngineTrial implements Api.Trial {
  readonly #engine: Engine;
  readonly #calls = new Map<AbortController, Promise<Answer>>();
  #closed = false;
  /** Calls wait for this, so that none sees a half-refreshed catalog. */
  #refreshed: Promise<unknown> = Promise.resolve();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  async info({ checkFiles = true, ...options }: Options<"info"> = {}): Promise<Api.TrialInfo> {
    type Facts = Omit<Api.TrialInfo, "problems"> & { problems: BareProblem[] };
    const facts = (await this.#ask({ method: "info", checkFiles }, options)).json as Facts;
    const problems = [...facts.problems, ...patternProblems(await this.#definitions())];
    return {
      ...facts,
      problems: problems.map((bare) => ({ ...bare, message: `${bare.file}: ${bare.cause}. ${bare.remedy}` })),
    };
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
    const { modes } = answer.json as { modes: Api.Mode[] };
    const { step, mode, modeStep, complete } = columnsOf<keyof Api.Timeline>(answer);
    return {
      step,
      mode: Array.from(mode, (index) => modes[index] ?? "GLOBAL"),
      modeStep,
      complete: Array.from(complete, Boolean),
    };
  }

  async collections(): Promise<Record<string, string[]>> {
    const names = await this.tensorNames();
    const definitions = await this.#definitions();
    return Object.fromEntries(definitions.map((each) => [each.name, membersAmong(names, each)]));
  }

  async tensorNames({ step, collection, regex, ...options }: Options<"tensorNames"> = {}): Promise<string[]> {
    const answer = await this.#ask({ method: "tensorNames", step, ...selection(options) });
    let { names } = answer.json as { names: string[] };
    if (collection != null) names = membersAmong(names, await this.#definition(collection));
    return regex == null ? names : names.filter(nameMatcher(regex));
  }

  async tensorInfo(name: string, options: Api.Selection & Api.ReadOptions = {}): Promise<Api.TensorInfo> {
    return (await this.#ask({ method: "tensorInfo", name, ...selection(options) }, options))
      .json as Api.TensorInfo;
  }

  async value(
    name: string,
    step: number,
    { widen = false, ...options }: Api.Selection & Api.ReadOptions & { widen?: boolean } = {},
  ): Promise<Api.TensorValue> {
    const { json, bytes } = await this.#ask(
      { method: "value", name, step, widen, ...selection(options) },
      options,
    );
    const { dtype, shape } = json as Omit<Api.TensorValue, "data">;
    return { dtype, shape, data: elementsOf(dtype, bytes, widen) };
  }

  async reductions(
    name: string,
    step: number,
    options: Api.Selection & Api.ReadOptions = {},
  ): Promise<Api.SavedReductions> {
    const answer = await this.#ask({ method: "reductions", name, step, ...selection(options) }, options);
    const values = Object.entries(columnsOf(answer)).map(
      ([column, [number = NaN]]) => [column, number] as const,
    );
    return { shape: (answer.json as { shape: number[] | null }).shape, values: Object.fromEntries(values) };
  }

  async series(name: string, options: Api.Selection & Api.ReadOptions = {}): Promise<Api.Series> {
    return columnsOf<keyof Api.Series>(
      await this.#ask({ method: "series", name, ...selection(options) }, options),
    );
  }

  async histograms(
    name: string,
    { maxRows, quantiles = [], ...options }: Api.Selection & Api.ReadOptions & Api.HistogramOptions = {},
  ): Promise<Api.Histograms> {
    const request = {
      method: "histograms",
      name,
      maxRows: maxRows === Infinity ? undefined : maxRows,
      quantiles,
      ...selection(options),
    };
    const columns = columnsOf<keyof Api.Histograms>(await this.#ask(request, options));
    const rows = columns.step.length;
    return {
      ...columns,
      quantiles: quantiles.map((_, at) => columns.quantiles.slice(at * rows, (at + 1) * rows)),
    };
  }

  refresh(options: Api.ReadOptions = {}): Promise<void> {
    // A refresh may rebuild the catalog, so it runs alone.
    const refreshing = this.#refreshed
      .then(() => unlessAborted(Promise.allSettled(this.#calls.values()), options.signal))
      .then(() => this.#run({ method: "refresh" }, options));
    this.#refreshed = refreshing.catch(() => undefined);
    return unlessAborted(refreshing, options.signal).then(() => undefined);
  }

  close(): Promise<void> {
    this.#closed = true;
    for (const call of this.#calls.keys()) call.abort(closedError());
    this.#engine.close();
    return Promise.resolve();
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

  #ask(request: Request, options: Api.ReadOptions = {}): Promise<Answer> {
    const answer = this.#refreshed.then(() => this.#run(request, options));
    return unlessAborted(answer, options.signal);
  }

  async #run(request: Request, { signal, onProgress }: Api.ReadOptions): Promise<Answer> {
    if (this.#closed) throw closedError();

    signal?.throwIfAborted();
    const call = new AbortController();
    const abort = (): void => call.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    // Rejected from here, because a source may ignore its signal, and a terminated worker answers nothing.
    const answer = unlessAborted(
      this.#engine.call(normalised(request), call.signal, onProgress),
      call.signal,
    );
    this.#calls.set(call, answer);
    try {
      return await answer;
    } catch (error) {
      call.abort(error); // stops the reads that are still under way
      throw error;
    } finally {
      this.#calls.delete(call);
      signal?.removeEventListener("abort", abort);
    }
  }
}

/** Takes ownership of `engine`. */
export async function openWith(engine: Engine, options: Api.ReadOptions): Promise<Api.Trial> {
  const trial = new EngineTrial(engine);
  try {
    await trial.refresh(options);
    return trial;
  } catch (error) {
    await trial.close();
    throw error;
  }
}
