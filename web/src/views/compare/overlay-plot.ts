// One tensor's statistic in several runs, workers or attempts, in memory that does not grow with their length.
import { messageOf } from "../../../../wasm/src/errors.js";
import { pickRows } from "../../../../wasm/src/row-labels.js";
import { counted, grouped } from "../../../../wasm/src/text.js";
import type { Mode, ReadOptions } from "../../../../wasm/src/types.js";
import { withColumns, type Line, type Plot } from "../../charts/lines.js";
import { smoothed, tellingRows } from "../../charts/thinning.js";
import { overlap, spanOf, type Range } from "../../data/steps.js";
import type { Curve, Wish } from "./curve-store.js";
import type { Entry, Lineup } from "./lineup.js";
import { Mean, Places } from "./mean.js";
import { NOUNS, type Member } from "./members.js";

/** For all of a chart's lines together, of which each has at least the second number. */
const [MOST_POINTS, LEAST_POINTS] = [1 << 18, 32];
const POINTS_PER_STRETCH = 4;
const VISITS_AT_ONCE = 8;
/** New lines are drawn after so long, and more for each that must be drawn again. The rest are left for the next reading. */
const PATIENCE_MS = { first: 1000, perLine: 8 };
const MOST_NAMED = 4;

export interface OverlayLine extends Line {
  entry: Entry;
  isThinned: boolean;
}

export interface OverlayPlot extends Plot {
  lines: OverlayLine[];
  /** Of all the lines' points. */
  span?: Range;
  /** Each line has a single point, so x is its rank by value. */
  isRanking: boolean;
  /** Some lines have yet to be read, so ask again. */
  isPartial: boolean;
}

export interface Request {
  lineup: Lineup;
  wish: Wish;
  /** The first that is found, by default. */
  mode: Mode | undefined;
  smooth: number | undefined;
  zoom: Range | undefined;
  /** With every point, however many. */
  isWhole?: boolean;
}

/** What came of one entry. */
interface Outcome {
  line?: Line & { isThinned: boolean };
  lacking: string[];
  failures: { name: string; error: unknown }[];
}

/** By each entry's id: its last outcome, and what that depended on. So only what has changed is read again. */
export type Outcomes = Map<string, Outcome & { tensor: string; stamp: string }>;

async function forEachOf<T>(
  items: readonly T[],
  use: (item: T, at: number) => Promise<void>,
  atOnce: number,
): Promise<void> {
  const left = items.entries();
  const work = async (): Promise<void> => {
    for (const [at, item] of left) await use(item, at);
  };
  await Promise.all(Array.from({ length: atOnce }, work));
}

function listed(names: readonly string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${grouped(more)} more` : "");
}

class PlotReader {
  /** The first curve that has a line settles these for the rest. */
  #mode?: Mode;
  #model?: Curve;
  readonly #isMetric: boolean;
  #done = 0;

  constructor(
    private readonly request: Request,
    private readonly outcomes: Outcomes,
    private readonly options: ReadOptions,
  ) {
    this.#mode = request.mode;
    this.#isMetric = request.lineup.ticked.some((member) => this.#lists(member));
  }

  async read(): Promise<OverlayPlot> {
    const { ticked, entries } = this.request.lineup;
    for (const member of ticked) {
      if (this.#model) break;
      await this.#lineOf(member, { lacking: [], failures: [] });
    }
    const { wish, isWhole } = this.request;
    const deadline = isWhole
      ? Infinity
      : performance.now() + PATIENCE_MS.first + PATIENCE_MS.perLine * this.outcomes.size;
    const found: (Outcome | undefined)[] = [];
    const read = async (entry: Entry, at: number): Promise<void> => {
      const isNew = this.outcomes.get(entry.id)?.tensor !== wish.tensor;
      found[at] = isNew && performance.now() > deadline ? undefined : await this.#outcomeOf(entry);
    };
    await forEachOf(entries, read, VISITS_AT_ONCE);
    const ids = new Set(entries.map(({ id }) => id));
    for (const id of this.outcomes.keys()) if (!ids.has(id)) this.outcomes.delete(id);
    return this.#plotOf(found);
  }

  #lists({ row }: Member): boolean {
    return row?.summary?.metrics.some(({ name }) => name === this.request.wish.tensor) ?? false;
  }

  async #curveOf(member: Member): Promise<Curve | undefined> {
    const { lineup, wish } = this.request;
    const summary = member.row?.summary;
    if (summary?.error !== undefined) throw new Error(summary.error);
    if (summary && this.#isMetric && !this.#lists(member)) return undefined;
    const curve = await lineup.store.curve(member, wish);
    const stat = this.#model?.measure;
    return stat && curve.measure && curve.measure !== stat
      ? lineup.store.curve(member, { ...wish, stat })
      : curve;
  }

  /** One mode at a time, or the lines could not be told apart. A tag of no mode goes with any. */
  async #lineOf(member: Member, { lacking, failures }: Outcome): Promise<Line | undefined> {
    this.options.signal?.throwIfAborted();
    try {
      const curve = await this.#curveOf(member);
      const { lines = [] } = curve ?? {};
      const inMode = (wanted?: Mode): Line | undefined => lines.find(({ mode }) => mode === wanted);
      const line =
        inMode(this.#mode) ?? (this.#mode && this.#mode !== "GLOBAL" ? inMode("GLOBAL") : lines[0]);
      if (!line) lacking.push(member.name);
      else if (!this.#model) [this.#model, this.#mode] = [curve, line.mode];
      return line && { ...line, label: member.name };
    } catch (error) {
      failures.push({ name: member.name, error });
      return undefined;
    }
  }

  async #meanOf({ members, label }: Entry, outcome: Outcome): Promise<Line | undefined> {
    const atOnce = Math.ceil(VISITS_AT_ONCE / this.request.lineup.entries.length);
    const [places, having] = [new Places(), new Set<Member>()];
    let last: Line | undefined;
    const survey = async (member: Member): Promise<void> => {
      const line = await this.#lineOf(member, outcome);
      this.options.onProgress?.({ done: ++this.#done, total: this.request.lineup.ticked.length });
      if (!line) return;
      last = line;
      having.add(member);
      if (members.length > 1) places.add(line);
    };
    await forEachOf(members, survey, atOnce);
    if (having.size < 2) return last;
    const mean = new Mean(places);
    // In their order, so that the sum is rounded the same way every time.
    for (const member of members.filter((each) => having.has(each))) {
      const line = await this.#lineOf(member, outcome);
      if (line) mean.add(line);
    }
    return mean.lineCalled(label);
  }

  async #outcomeOf(entry: Entry): Promise<Outcome> {
    const { lineup, wish, smooth, zoom, isWhole } = this.request;
    // A power of two, so that one more run seldom changes it.
    const share = MOST_POINTS / 2 ** Math.ceil(Math.log2(lineup.entries.length));
    const most = isWhole ? Infinity : Math.max(LEAST_POINTS, share);
    const sources = entry.members.map(({ stamp }) => stamp);
    const stamp = JSON.stringify([
      wish,
      this.#mode,
      this.#model?.measure,
      smooth,
      zoom,
      most,
      entry.label,
      sources,
    ]);
    const kept = this.outcomes.get(entry.id);
    if (kept?.stamp === stamp && kept.failures.length === 0) {
      this.#done += entry.members.length;
      return kept;
    }
    const outcome: Outcome = { lacking: [], failures: [] };
    const whole = await this.#meanOf(entry, outcome);
    if (whole)
      outcome.line = cutDown(
        { ...whole, smooth: smooth ? smoothed(whole.y, smooth) : undefined },
        most,
        zoom,
      );
    this.outcomes.set(entry.id, { ...outcome, tensor: wish.tensor, stamp });
    return outcome;
  }

  #plotOf(outcomes: readonly (Outcome | undefined)[]): OverlayPlot {
    const { lineup, wish } = this.request;
    const noun = NOUNS[lineup.overlay];
    const lines = lineup.entries.flatMap((entry, at) => {
      const line = outcomes[at]?.line;
      return line ? { ...line, entry, colour: entry.colour, dash: entry.dash } : [];
    });
    const lacking = outcomes.flatMap((each) => each?.lacking ?? []);
    const failures = outcomes.flatMap((each) => each?.failures ?? []);
    const left = outcomes.filter((each) => !each).length;
    const toCome = left > 0 ? [`${counted(left, "line")} still to read…`] : [];
    const [failure] = failures;
    if (failure && failures.length === lineup.ticked.length) throw failure.error;
    const isRanking = lines.length > 0 && lines.every(({ x }) => x.length === 1);
    const { quantity = "value", measure } = this.#model ?? {};
    const unread = failure
      ? [`${listed(failures.map(({ name }) => name))} could not be read. ${messageOf(failure.error)}`]
      : [];
    const none = [
      `No ticked ${noun} has numbers of this name here. Choose another tensor or mode.`,
      ...unread,
    ];
    return {
      heading: `${wish.tensor}${measure ? `: ${quantity}` : ""}${this.#mode && this.#mode !== "GLOBAL" ? `, ${this.#mode}` : ""}`,
      quantity,
      lines: isRanking ? ranked(lines) : lines,
      span: isRanking ? undefined : spanOf(lines.map(({ x }) => x)),
      isRanking,
      isPartial: left > 0,
      emptiness: (left > 0 ? toCome : none).join(" "),
      notes: [
        ...toCome,
        ...notesOnMeans(lines, noun),
        ...(lacking.length > 0
          ? [`Not recorded in ${counted(lacking.length, noun)}: ${listed(lacking)}.`]
          : []),
        ...unread,
      ],
    };
  }
}

function cutDown(line: Line, most: number, zoom: Range | undefined): NonNullable<Outcome["line"]> {
  const span = spanOf([line.x]);
  if (!span || line.x.length <= most) return { ...line, isThinned: false };
  const rows = tellingRows(line, zoom && overlap(zoom, span) ? zoom : span, most / POINTS_PER_STRETCH);
  return { ...withColumns(line, (column) => pickRows(column, rows)), isThinned: true };
}

function ranked(lines: readonly OverlayLine[]): OverlayLine[] {
  const valueOf = ({ y: [value = NaN] }: Line): number => (Number.isNaN(value) ? Infinity : value);
  return lines
    .toSorted((a, b) => valueOf(a) - valueOf(b) || 0)
    .map((line, at) => ({
      ...line,
      x: Float64Array.of(at + 1),
      smooth: undefined,
      dash: undefined,
      isSpread: false,
    }));
}

function notesOnMeans(lines: readonly Line[], noun: string): string[] {
  const means = lines.flatMap(({ behind }) => behind ?? []);
  const isPartial = means.some(({ counts, most }) => counts.some((count) => count < most));
  return [
    ...(means.length > 0 ? ["A band runs from the least to the greatest."] : []),
    ...(isPartial ? [`A mean is faint where only some of its ${noun}s have a value.`] : []),
  ];
}

export function readOverlay(
  request: Request,
  outcomes: Outcomes,
  options: ReadOptions,
): Promise<OverlayPlot> {
  return request.lineup.store.wishing(request.wish, () => new PlotReader(request, outcomes, options).read());
}
