// A tensor's distribution over the steps, as a heat map.
import { property } from "lit/decorators.js";
import { spread } from "../../charts/bins.js";
import { headroomFor, laneLegend, lanesOf, paintLanes, type Lane } from "../../charts/fault-marks.js";
import { bitmapOf, cellsAcross, edgesOf, paintBitmap, SEQUENTIAL } from "../../charts/heat.js";
import type { LegendItem, ChartSpec, Point, Sheet } from "../../charts/spec.js";
import { StepChart } from "../../charts/step-chart.js";
import { axisOf, scaleFor } from "../../charts/value-scale.js";
import { nearestIndex } from "../../data/sorted.js";
import type { Cell, Table } from "../../ui/download.js";
import { fileStem } from "../../ui/file-name.js";
import { element } from "../../ui/part.js";
import type { Question } from "../../ui/reading.js";
import { distributionOf, noDistribution, notesOn, type Distribution } from "./distribution.js";

const CELL_HEIGHT = 2;
/** Of log10 of a cell's share of its step's elements. */
const FAINTEST = -4;

const lanesIn = ({ firstX: x, flags }: Distribution): Lane[] => lanesOf([{ x, flags }]);

function* binsOf({
  globalStep,
  lastGlobalStep,
  binStart,
  lower,
  upper,
  count,
}: Distribution): Generator<Cell[]> {
  for (const [row, step] of globalStep.entries())
    for (let bin = binStart[row] ?? 0; bin < (binStart[row + 1] ?? 0); bin++)
      yield [step, lastGlobalStep[row], lower[bin], upper[bin], count[bin]];
}

@element("trs-distribution-map")
export class DistributionMap extends StepChart<Distribution> {
  @property() tensor = "";
  override heading = "Distribution";

  protected override question(): Question<Distribution> {
    return distributionOf(this.scope, this.tensor);
  }

  protected override looks(): readonly unknown[] {
    return [...super.looks(), this.scope.view.scale];
  }

  protected override placesIn({ firstX, lastX }: Distribution): Float64Array[] {
    return [edgesOf(firstX, lastX)];
  }

  protected override emptiness(distribution: Distribution): string | undefined {
    return distribution.count.length === 0 ? noDistribution(this.scope, distribution) : undefined;
  }

  protected override specOf(distribution: Distribution, { width, height, palette }: Sheet): ChartSpec {
    const { quantiles, firstX, lastX } = distribution;
    const { range } = this;
    const scale = scaleFor([quantiles[0] ?? [], quantiles.at(-1) ?? []], this.scope.view.scale, true);
    const y = axisOf(scale, 0.02);
    const cellCount = Math.round(height / CELL_HEIGHT);
    const columns = Array.from(firstX, (_, row) => {
      const cells = spread(distribution, row, scale, y.range, cellCount);
      const total = cells.reduce((sum, count) => sum + count, 0);
      return new Uint32Array(cellCount).map((_, cell) =>
        cells[cell] ? SEQUENTIAL.at(1 - Math.log10(cells[cell] / total) / FAINTEST) : 0,
      );
    });
    const across = cellsAcross(edgesOf(firstX, lastX), range, width);
    const bitmap = bitmapOf(width, cellCount, (pixels) => {
      for (const [pixel, row] of across.entries())
        for (let cell = 0; cell < cellCount; cell++)
          pixels[(cellCount - 1 - cell) * width + pixel] = columns[row]?.[cell] ?? 0;
    });
    const lanes = lanesIn(distribution);
    return {
      x: distribution.isSpread ? this.spreadXSpec : this.xSpec,
      y,
      headroom: headroomFor(lanes),
      colourBar: SEQUENTIAL.bar(`≤ ${100 * 10 ** FAINTEST}%`, "100% of elements"),
      notes: [...(scale.kind === "linear" ? [] : [scale.note ?? "Log scale."]), ...notesOn(distribution)],
      paint(frame) {
        paintBitmap(frame, bitmap, range, [y.range[1], y.range[0]]);
        paintLanes(frame, lanes, palette);
      },
    };
  }

  protected override legendOf(distribution: Distribution): LegendItem[] {
    return laneLegend(lanesIn(distribution));
  }

  protected override stemOf({ worker }: Distribution): string {
    return fileStem(this.scope, `${this.tensor} distribution`, { worker });
  }

  protected override tableOf(distribution: Distribution): Table {
    return {
      columns: ["first global step", "last global step", "lower", "upper", "count"],
      rows: binsOf(distribution),
    };
  }

  protected override onPick({ globalStep, firstX }: Distribution, { x }: Point): void {
    this.change({ step: globalStep[nearestIndex(firstX, x)] });
  }
}
