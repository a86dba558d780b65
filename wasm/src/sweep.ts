// The public Sweep, over any engine. It keeps what the core has told it, and asks in batches for the rest.
import type { Answer, Engine, Request } from "./engine.js";
import { lastName } from "./runs.js";
import { Session, unlessAborted } from "./session.js";
import type { Judgement, RunToJudge } from "./sweep-engine.js";
import type * as Api from "./sweep-types.js";

type Judged = Required<Api.JudgedRun>;

/** A batch grows or shrinks to take about this long, so that results show early and messages are few. */
const BATCH_MS = 100;
const FIRST_BATCH = 32;
const LARGEST_BATCH = 512;

/** JSON has no NaN. */
const NON_FINITE: Record<string, number> = { nan: NaN, inf: Infinity, "-inf": -Infinity };

export function reviveMetrics(metrics: Api.MetricSummary[]): void {
  for (const metric of metrics) {
    if (typeof metric.last === "string") metric.last = NON_FINITE[metric.last] ?? NaN;
    if (typeof metric.min === "string") metric.min = metric.max = NaN;
  }
}

/** See trc_shared_metrics in shared/sweep/summary.h. A run that could not be read has an empty list. */
function summariesIn({ json, bytes }: Answer): Api.RunSummary[] {
  const { runs, lists } = json as { runs: Api.RunSummary[]; lists: Api.MetricSummary[][] };
  const numbers = new Float64Array(bytes);
  for (const run of runs) {
    const [list, first] = run.metrics as unknown as [number?, number?];
    let at = first ?? 0;
    run.metrics = (lists[list ?? -1] ?? []).map(({ name, mode, kind, goal, bookkeeping }) => {
      const metric: Api.MetricSummary = {
        name,
        mode,
        kind,
        count: numbers[at++] ?? 0,
        last: numbers[at++] ?? NaN,
        min: numbers[at++] ?? NaN,
        max: numbers[at++] ?? NaN,
      };
      if (goal) metric.goal = goal;
      if (bookkeeping) metric.bookkeeping = true;
      return metric;
    });
  }
  return runs;
}

/** `read` gives the results of its items, undefined for no news, and may leave out some at the end. */
async function inBatches<Item, Result>(
  items: readonly Item[],
  { onBatch, onProgress }: Api.SweepOptions<Result>,
  read: (batch: Item[]) => Promise<(Result | undefined)[]>,
): Promise<void> {
  for (let done = 0, size = FIRST_BATCH; done < items.length;) {
    onProgress?.({ done, total: items.length });
    const start = performance.now();
    const results = await read(items.slice(done, done + size));
    const isQuick = performance.now() - start < BATCH_MS;
    size = isQuick ? Math.min(2 * size, LARGEST_BATCH) : Math.max(size / 2, FIRST_BATCH);
    done += results.length;
    const news = results.filter((result) => result !== undefined);
    if (news.length > 0) onBatch?.(news);
  }
  if (items.length > 0) onProgress?.({ done: items.length, total: items.length });
}

class EngineSweep implements Api.Sweep {
  readonly #session: Session;
  readonly #topName?: string;
  /** By path. A run that has changed has none until it has been read again. */
  #summaries = new Map<string, Api.RunSummary>();
  #latest?: Api.RunSummary[];
  readonly #verdicts = new WeakMap<Api.RunSummary, Judged>();
  readonly #provisional = new WeakSet<Api.RunSummary>();
  /** The core takes one search or reading at a time. */
  #reading: Promise<unknown> = Promise.resolve();

  constructor(engine: Engine, topName?: string) {
    this.#session = new Session(engine);
    this.#topName = topName;
  }

  runs(options: Api.SweepOptions<Api.RunSummary> = {}): Promise<Api.RunSummary[]> {
    const reading = this.#reading.then(() => this.#read(options));
    this.#reading = reading.catch(() => undefined);
    return unlessAborted(reading, options.signal);
  }

  async verdicts(options: Api.SweepOptions<Judged> = {}): Promise<Judged[]> {
    const { signal } = options;
    const runs = this.#latest ?? (await this.runs({ signal }));
    const unchecked = runs.filter((run) => !this.#verdicts.has(run) || this.#provisional.has(run));
    await inBatches(unchecked, options, async (batch) => {
      const asked = batch.map(({ path, format, metrics }): RunToJudge => ({
        path,
        isLog: format === "tensorboard",
        points: metrics.reduce((sum, { count }) => sum + count, 0),
      }));
      const judgements = await this.#ask<Judgement[]>({ method: "judgeRuns", runs: asked }, signal);
      return batch.flatMap((run, at) => {
        const judgement = judgements[at];
        return judgement ? [this.#keep(run, judgement)] : [];
      });
    });
    return runs.flatMap((run) => this.#verdicts.get(run) ?? []);
  }

  group(runs: readonly Api.JudgedRun[]): Promise<Api.RunGroups> {
    const brief = runs.map(({ name, hyperparameters, environment, verdict }) => ({
      name,
      hyperparameters,
      environment,
      verdict,
    }));
    return this.#ask({ method: "groupRuns", runs: brief });
  }

  close(): Promise<void> {
    this.#session.close();
    return Promise.resolve();
  }

  async #read(options: Api.SweepOptions<Api.RunSummary>): Promise<Api.RunSummary[]> {
    const { signal } = options;
    const { location, warning, paths, changed } = await this.#ask<{
      location: string;
      warning?: string;
      paths: string[];
      changed: string[];
    }>({ method: "searchRuns" }, signal);
    if (warning) options.onWarning?.(warning);
    for (const path of changed) this.#summaries.delete(path);
    const unread = paths.filter((path) => !this.#summaries.has(path));
    await inBatches(unread, options, async (batch) => {
      const runs = summariesIn(
        await this.#session.ask({ method: "summariseRuns", paths: batch }, { signal }),
      );
      for (const run of runs) {
        run.name = run.path || (this.#topName ?? lastName(location));
        this.#summaries.set(run.path, run);
      }
      return runs;
    });
    this.#latest = paths.flatMap((path) => this.#summaries.get(path) ?? []);
    if (this.#summaries.size > paths.length)
      this.#summaries = new Map(this.#latest.map((run) => [run.path, run]));
    return [...this.#latest];
  }

  /** Gives nothing if the run had that verdict already. */
  #keep(run: Api.RunSummary, { verdict, isProvisional }: Judgement): Judged | undefined {
    this.#provisional[isProvisional ? "add" : "delete"](run);
    const earlier = this.#verdicts.get(run)?.verdict;
    if (earlier && JSON.stringify(earlier) === JSON.stringify(verdict)) return undefined;
    const { name, hyperparameters, environment } = run;
    const judged = { name, hyperparameters, environment, verdict };
    this.#verdicts.set(run, judged);
    return judged;
  }

  async #ask<Json>(request: Request, signal?: AbortSignal): Promise<Json> {
    return (await this.#session.ask(request, { signal })).json as Json;
  }
}

/** Takes ownership of `engine`, which is a sweep's. `topName` is as for `findWith`. */
export function sweepWith(engine: Engine, topName?: string): Api.Sweep {
  return new EngineSweep(engine, topName);
}
