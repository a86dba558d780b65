/** Keeps the last result of a computation, for as long as its inputs are the same. */
export class Memo<T> {
  #last?: { inputs: readonly unknown[]; value: T };

  get(inputs: readonly unknown[], compute: () => T): T {
    if (!this.#last || !areSame(this.#last.inputs, inputs)) this.#last = { inputs, value: compute() };
    return this.#last.value;
  }
}

export function areSame(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((each, at) => Object.is(each, b[at]));
}
