// Searches in ascending numbers.

/** How many of them are less than `limit`. */
export function countBelow(numbers: ArrayLike<number>, limit: number): number {
  return countWhile(numbers, (number) => number < limit);
}

export function countUpTo(numbers: ArrayLike<number>, limit: number): number {
  return countWhile(numbers, (number) => number <= limit);
}

function countWhile(numbers: ArrayLike<number>, holds: (number: number) => boolean): number {
  let low = 0;
  for (let high = numbers.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (holds(numbers[middle] ?? NaN)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The first of the nearest, or -1 if there are no numbers. */
export function nearestIndex(numbers: ArrayLike<number>, wanted: number): number {
  const after = countBelow(numbers, wanted);
  const before = numbers[after - 1];
  if (before === undefined) return after < numbers.length ? after : -1;
  return (numbers[after] ?? Infinity) - wanted < wanted - before ? after : countBelow(numbers, before);
}

export function nearest(numbers: ArrayLike<number>, wanted: number): number | undefined {
  return numbers[nearestIndex(numbers, wanted)];
}

/** -1 if it is not among them. */
export function indexOf(numbers: ArrayLike<number>, wanted: number): number {
  const at = countBelow(numbers, wanted);
  return numbers[at] === wanted ? at : -1;
}

export function clamp(number: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, number));
}
