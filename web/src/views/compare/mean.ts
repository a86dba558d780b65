// Lines as their mean and a band. They are taken one at a time, so that thousands need not be held at once.
import type { Line } from "../../charts/lines.js";
import { countBelow } from "../../data/sorted.js";

/** Lines that share no places, as along wall time, would give a mean as long as all of them together. */
const [MOST_PLACES_PER_POINT, PLACES_ALWAYS_ALLOWED] = [4, 4096];

function unionOf(a: Float64Array, b: Float64Array): Float64Array {
  const union = new Float64Array(a.length + b.length);
  let count = 0;
  for (let [inA, inB] = [0, 0]; inA < a.length || inB < b.length;) {
    const place = ((a[inA] ?? Infinity) <= (b[inB] ?? Infinity) ? a[inA++] : b[inB++]) ?? NaN;
    if (place !== union[count - 1]) union[count++] = place;
  }
  return union.slice(0, count);
}

/** Where along x a mean has its points: wherever any of its lines has one. */
export class Places {
  all: Float64Array = new Float64Array();
  /** The most points that a line has. */
  longest = 0;

  add({ x }: Line): void {
    this.longest = Math.max(this.longest, x.length);
    this.all = unionOf(this.all, x);
    if (this.all.length > Math.max(PLACES_ALWAYS_ALLOWED, MOST_PLACES_PER_POINT * this.longest))
      this.all = this.all.filter((_, at, { length }) => at % 2 === 0 || at === length - 1);
  }
}

/** As it is drawn there: NaN beyond its ends, and beside a point that is not finite. `row` is its first from there on. */
function valueAt({ x, y }: Line, place: number, row: number): number {
  if (x[row] !== place) {
    const [x0 = NaN, x1 = NaN, y0 = NaN, y1 = NaN] = [x[row - 1], x[row], y[row - 1], y[row]];
    return y0 + ((y1 - y0) * (place - x0)) / (x1 - x0);
  }
  let [sum, count] = [0, 0];
  for (let at = row; x[at] === place; at++) {
    if (!Number.isFinite(y[at])) continue;
    sum += y[at] ?? NaN;
    count++;
  }
  return sum / count;
}

/** Each point is of the lines that have a finite value there, so one that ends or turns NaN leaves the others in sight. */
export class Mean {
  readonly #x: Float64Array;
  readonly #columns: Record<"step" | "modeStep" | "y" | "low" | "high" | "flags" | "counts", Float64Array>;
  #first?: Line;
  #count = 0;

  /** Lines of one point each are averaged wherever their points lie. */
  constructor(private readonly places: Places) {
    this.#x = places.longest === 1 ? places.all.slice(-1) : places.all;
    const filled = (value: number): Float64Array => new Float64Array(this.#x.length).fill(value);
    this.#columns = {
      step: filled(NaN),
      modeStep: filled(NaN),
      y: filled(NaN),
      low: filled(NaN),
      high: filled(NaN),
      flags: filled(0),
      counts: filled(0),
    };
  }

  add(given: Line): void {
    const line = this.places.longest === 1 ? { ...given, x: this.#x } : given;
    const { step, modeStep, y, low, high, flags, counts } = this.#columns;
    this.#first ??= line;
    this.#count++;
    let row = 0;
    this.#x.forEach((place, at) => {
      while ((line.x[row] ?? Infinity) < place) row++;
      if (line.x[row] === place && Number.isNaN(step[at])) {
        step[at] = line.step[row] ?? NaN;
        modeStep[at] = (line.modeStep ?? line.step)[row] ?? NaN;
      }
      const value = valueAt(line, place, row);
      if (!Number.isFinite(value)) return;
      const count = (counts[at] = (counts[at] ?? 0) + 1);
      const mean = count === 1 ? value : (y[at] ?? NaN);
      y[at] = mean + (value / count - mean / count);
      if (!(value >= (low[at] ?? NaN))) low[at] = value;
      if (!(value <= (high[at] ?? NaN))) high[at] = value;
    });
    line.flags.forEach((held, row) => {
      if (held === 0) return;
      const at = Math.min(countBelow(this.#x, line.x[row] ?? NaN), flags.length - 1);
      flags[at] = (flags[at] ?? 0) | held;
    });
  }

  lineCalled(label: string): Line | undefined {
    const { low, high, counts, ...columns } = this.#columns;
    return (
      this.#first && {
        ...this.#first,
        ...columns,
        label: `${label} (mean of ${this.#count})`,
        x: this.#x,
        wallTime: undefined,
        bands: [{ labels: ["least", "greatest"], low, high }],
        behind: { most: this.#count, counts },
      }
    );
  }
}
