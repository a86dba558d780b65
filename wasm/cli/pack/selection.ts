// Chooses what a report holds, by asking what a reader would ask, the most telling first.
import type { Report } from "../../src/check-types.js";
import { TrialError } from "../../src/errors.js";
import { openTrial } from "../../src/entries/node.js";
import { counted } from "../../src/text.js";
import type { ListedTensor, TensorKind, Trial, TrialInfo } from "../../src/types.js";
import { filesIn } from "../files.js";
import type { Recorder } from "./recorder.js";

const OTHER_THAN_CURVES: TensorKind[] = [
  "weight",
  "bias",
  "input",
  "activation",
  "gradient",
  "update_ratio",
  "dead_units",
  "dropped",
  "other",
  "image",
  "text",
];
/** Each miss costs a read of up to the whole budget. */
const MOST_MISSES = 3;

type Question = (trial: Trial) => Promise<unknown>;

interface Place {
  tensor?: string;
  step: number;
  worker?: string;
}

/** Each rule's first finding comes before any rule's second. */
function placesOf({ results }: Report): Place[] {
  return results
    .flatMap(({ findings }) => findings.map((finding, rank) => ({ ...finding, rank })))
    .sort((left, right) => left.rank - right.rank)
    .flatMap(({ tensor, step, worker }) =>
      step === null ? [] : [{ tensor: tensor ?? undefined, step, worker: worker ?? undefined }],
    );
}

class Selector {
  readonly #recorder: Recorder;
  #trial?: Trial;

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  async ask(question: Question): Promise<boolean> {
    const fits = await this.#recorder.fits(async () => {
      await question((this.#trial ??= await openTrial(this.#recorder))).catch((error: unknown) => {
        // The page will get the same answer, from the same bytes.
        if (!(error instanceof TrialError && ["not_found", "damaged"].includes(error.code))) throw error;
      });
    });
    // It may have cached what was then dropped, and so would not ask for that again.
    if (!fits) await this.close();
    return fits;
  }

  /** Gives how many were left out. */
  async askEach<T>(items: T[], question: (trial: Trial, item: T) => Promise<unknown>): Promise<number> {
    let kept = 0;
    for (const [tried, item] of items.entries()) {
      if (tried - kept === MOST_MISSES) break;
      if (await this.ask((trial) => question(trial, item))) kept++;
    }
    return items.length - kept;
  }

  async close(): Promise<void> {
    await this.#trial?.close();
    this.#trial = undefined;
  }
}

async function holdsEveryFile(recorder: Recorder): Promise<boolean> {
  const reading = async (): Promise<void> => {
    for await (const { path, size } of filesIn(recorder)) {
      recorder.expect(size);
      await recorder.read(path, null);
    }
  };
  // A host may list no folders.
  return recorder.fits(reading).catch(() => false);
}

async function selectParts(
  selector: Selector,
  report: Report,
  tensors: ListedTensor[],
  { workers, valuesLeftOut }: TrialInfo,
): Promise<string[]> {
  const places = placesOf(report);
  const curves = tensors.filter(({ kind }) => !OTHER_THAN_CURVES.includes(kind)).map(({ name }) => name);
  const named = places.flatMap(({ tensor }) => tensor ?? []);
  const names = [...new Set([...named, ...curves, ...tensors.map(({ name }) => name)])];
  const seriesOf = (trial: Trial, name: string, worker?: string): Promise<unknown> =>
    Promise.all([trial.tensorInfo(name, { worker }), trial.series(name, { worker })]);
  const valueAt = (trial: Trial, { tensor, step, worker }: Place): Promise<unknown> =>
    tensor === undefined ? Promise.resolve() : trial.value(tensor, step, { worker });
  const evidenceAt = async (trial: Trial, { tensor, step, worker }: Place): Promise<void> => {
    await trial.trace(step, { worker });
    if (tensor !== undefined) await seriesOf(trial, tensor, worker);
  };
  const others =
    workers.length > 1 ? workers.flatMap((worker) => names.map((name) => ({ name, worker }))) : [];

  // What is asked for twice costs nothing the second time, when it is counted.
  const leading = places.slice(0, report.results.filter(({ findings }) => findings.length > 0).length);
  await selector.askEach(leading, evidenceAt);
  await selector.askEach(curves, seriesOf);
  await selector.askEach(leading, valueAt);
  const hasOverview = await selector.ask((trial) => trial.overview("l2"));
  const evidence = await selector.askEach(places, evidenceAt);
  const series = await selector.askEach(names, seriesOf);
  const values = await selector.askEach(places, valueAt);
  const otherSeries = await selector.askEach(others, (trial, { name, worker }) =>
    seriesOf(trial, name, worker),
  );
  const beside = leading.flatMap((place) => names.map((tensor) => ({ ...place, tensor })));
  await selector.askEach(beside, valueAt);
  const histograms = await selector.askEach(names, (trial, name) => trial.histograms(name));

  const ofAll = (count: number, all: unknown[], noun: string): string =>
    `${count.toLocaleString("en")} of ${counted(all.length, noun)}`;
  return [
    evidence > 0 && `the evidence for ${ofAll(evidence, places, "finding")}`,
    !hasOverview && "the overview",
    series > 0 && `the series of ${ofAll(series, names, "tensor")}`,
    otherSeries > 0 && "series of workers after the first",
    histograms > 0 && `the histograms of ${ofAll(histograms, names, "tensor")}`,
    !valuesLeftOut &&
      (values > 0 || places.length === 0
        ? "stored values"
        : "stored values other than those that findings name"),
  ].filter((part) => part !== false);
}

/** Gives what was left out, in words; or undefined if there is no room even to open the trial. */
export async function select(recorder: Recorder, report: Report): Promise<string[] | undefined> {
  const selector = new Selector(recorder);
  let tensors: ListedTensor[] = [];
  let info: TrialInfo | undefined;
  try {
    const opens = await selector.ask(async (trial) => {
      await trial.refresh();
      info = await trial.info();
      await trial.refresh();
      tensors = await trial.tensors();
    });
    if (!opens || !info) return undefined;
    return (await holdsEveryFile(recorder)) ? [] : await selectParts(selector, report, tensors, info);
  } finally {
    await selector.close();
  }
}
