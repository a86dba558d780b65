// How far along x the lines of a comparison go. Their runs are not open, so each chart tells what it has read.
import type { Range } from "../data/steps.js";

export class Reach {
  readonly #spans = new Map<object, { axisLabel: string; span: Range }>();

  constructor(private readonly onChange: () => void) {}

  /** With no span, the chart has no more say. */
  note(chart: object, axisLabel: string, span: Range | undefined): void {
    const noted = span && { axisLabel, span };
    if (JSON.stringify(noted) === JSON.stringify(this.#spans.get(chart))) return;
    if (noted) this.#spans.set(chart, noted);
    else this.#spans.delete(chart);
    this.onChange();
  }

  along(label: string): Range[] {
    return [...this.#spans.values()].flatMap(({ axisLabel, span }) => (axisLabel === label ? [span] : []));
  }
}
