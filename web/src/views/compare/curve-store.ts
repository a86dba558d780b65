// The curves of many members. One visit to a member serves every chart, and old curves make room for new.
import type { Mode } from "../../../../wasm/src/types.js";
import { linesOf, withColumns, type Line } from "../../charts/lines.js";
import { measureFor, quantityOf } from "../../charts/tensor-plot.js";
import type { MeasureName } from "../../data/measures.js";
import type { Snapshot } from "../../data/snapshot.js";
import type { AxisKind } from "../../data/steps.js";
import type { Member } from "./members.js";

const MOST_BYTES = 96 << 20;
const BYTES_PER_POINT = 6 * 8;
const BYTES_PER_CURVE = 1500;

export interface Wish {
  tensor: string;
  stat: MeasureName | undefined;
  axisKind: AxisKind;
  /** The one whose count the axis has. */
  axisMode: Mode | undefined;
}

export interface Curve {
  /** One for each mode. They keep nothing else of their run alive. */
  lines: Line[];
  /** Undefined for a scalar. */
  measure?: MeasureName;
  quantity: string;
}

const NO_CURVE: Curve = { lines: [], quantity: "value" };

const keyOf = ({ stamp }: Member, wish: Wish): string => stamp + JSON.stringify(wish);

const bytesOf = ({ lines }: Curve): number =>
  lines.reduce((sum, { x }) => sum + x.length * BYTES_PER_POINT, BYTES_PER_CURVE);

async function curveIn(snapshot: Snapshot, worker: string | undefined, wish: Wish): Promise<Curve> {
  const { steps, isLog } = snapshot;
  const kind = snapshot.tensor(wish.tensor)?.kind;
  if (!kind || kind === "image" || kind === "text") return NO_CURVE;
  const all = await snapshot.readByMode(wish.tensor, worker);
  const [first] = all;
  const measure = measureFor(first, wish.stat, "l2");
  const axis = steps.nearestAxis(wish.axisKind, wish.axisMode);
  const lines = all
    .flatMap((series) => linesOf(series, { steps, axis, measure, mode: undefined }))
    .map((line) => ({
      ...withColumns(line, (column) => column.slice()),
      steps: undefined,
      ...(isLog ? {} : { modeStep: steps.modeStepsOf(line.step), wallTime: steps.timesOf(line.step) }),
    }));
  return { lines, measure: first.value ? undefined : measure, quantity: quantityOf(first, measure) };
}

export class CurveStore {
  /** From the least recently used. */
  readonly #kept = new Map<string, Curve>();
  readonly #coming = new Map<string, Promise<Curve>>();
  readonly #wishes = new Set<Wish>();
  #bytes = 0;

  /** Until `read` is over, any visit to a member fetches this curve too. */
  async wishing<T>(wish: Wish, read: () => Promise<T>): Promise<T> {
    this.#wishes.add(wish);
    try {
      // The other charts of this update make their wishes first.
      await new Promise((resolve) => setTimeout(resolve));
      return await read();
    } finally {
      this.#wishes.delete(wish);
    }
  }

  async curve(member: Member, wish: Wish): Promise<Curve> {
    const key = keyOf(member, wish);
    const kept = this.#kept.get(key);
    if (kept) return this.#keep(key, kept);
    if (!this.#coming.has(key)) this.#visit(member, [wish, ...this.#wishes]);
    return (await this.#coming.get(key)) ?? NO_CURVE;
  }

  #visit(member: Member, wishes: readonly Wish[]): void {
    const byKey = new Map(wishes.map((wish) => [keyOf(member, wish), wish]));
    const lacking = [...byKey].filter(([key]) => !this.#kept.has(key) && !this.#coming.has(key));
    const visit = member.visit((snapshot, worker) =>
      Promise.allSettled(lacking.map(([, wish]) => curveIn(snapshot, worker, wish))),
    );
    for (const [at, [key]] of lacking.entries()) {
      const coming = visit
        .then((results) => {
          const result = results[at];
          if (result?.status !== "fulfilled") throw result?.reason;
          return this.#keep(key, result.value);
        })
        .finally(() => this.#coming.delete(key));
      // Nobody may be waiting for it.
      coming.catch(() => undefined);
      this.#coming.set(key, coming);
    }
  }

  #keep(key: string, curve: Curve): Curve {
    if (!this.#kept.delete(key)) this.#bytes += bytesOf(curve);
    this.#kept.set(key, curve);
    for (const [oldKey, old] of this.#kept) {
      if (this.#bytes <= MOST_BYTES || oldKey === key) break;
      this.#kept.delete(oldKey);
      this.#bytes -= bytesOf(old);
    }
    return curve;
  }
}
