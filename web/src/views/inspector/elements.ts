// The elements of a value that was read with `widen`, whatever its dtype.
import type { TensorValue } from "../../../../wasm/src/types.js";
import { shown } from "../../ui/format.js";

const MOST_FLOAT32_DIGITS = 9;

/** The fewest digits that give the same number back. */
function exactly(number: number, isFloat32: boolean): string {
  if (!Number.isFinite(number)) return shown(number);
  if (Object.is(number, -0)) return "-0";
  for (let digits = 1; isFloat32 && digits <= MOST_FLOAT32_DIGITS; digits++) {
    const short = Number(number.toPrecision(digits));
    if (Math.fround(short) === number) return String(short);
  }
  return String(number);
}

export class Elements {
  readonly #isComplex: boolean;

  constructor(private readonly value: TensorValue) {
    this.#isComplex = value.dtype.startsWith("complex");
  }

  get areText(): boolean {
    return this.value.dtype === "string";
  }

  get length(): number {
    return this.value.data.length / (this.#isComplex ? 2 : 1);
  }

  #part(at: number): number {
    return Number(this.value.data[at]);
  }

  /** A complex one's magnitude. */
  number(at: number): number {
    return this.#isComplex ? Math.hypot(this.#part(2 * at), this.#part(2 * at + 1)) : this.#part(at);
  }

  text(at: number): string {
    const { data, dtype } = this.value;
    const exact = (part: number): string => exactly(this.#part(part), data instanceof Float32Array);
    if (this.#isComplex) return `${exact(2 * at)}${exact(2 * at + 1).replace(/^(?![-−+])/, "+")}j`;
    if (dtype === "bool") return String(Boolean(data[at]));
    return typeof data[at] === "number" ? exact(at) : String(data[at]);
  }

  /** 0 where both hold the same, be it NaN or an infinity. Strings that differ give NaN. */
  minus(other: Elements, at: number): number {
    const [ours, theirs] = [this.value.data[at], other.value.data[at]];
    if (this.#isComplex && other.#isComplex)
      return Math.hypot(...[2 * at, 2 * at + 1].map((part) => this.#part(part) - other.#part(part)));
    if (Object.is(ours, theirs)) return 0;
    if (typeof ours === "bigint" && typeof theirs === "bigint") return Number(ours - theirs);
    return this.areText ? NaN : this.number(at) - other.number(at);
  }
}
