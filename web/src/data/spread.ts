// Places along a chart for a log's points whose steps repeat or go back, so that none lies on another.

/** A count that starts again for more than this share of the points is no measure of how far the run has come. */
const LONGEST_LAP = 1 / 8;

export function countsUp(steps: Float64Array): boolean {
  return steps.every((step, row) => row === 0 || step > (steps[row - 1] ?? NaN));
}

/** Rising places. A point that passes every earlier one keeps its step, and the rest lie evenly after it. */
export function spreadOut(steps: Float64Array): Float64Array {
  const at = (row: number): number => steps[row] ?? NaN;
  const leaders: number[] = [];
  let [lap, longestLap] = [0, 0];
  steps.forEach((step, row) => {
    const leads = !(step <= at(leaders.at(-1) ?? NaN));
    if (leads) leaders.push(row);
    lap = leads ? 0 : lap + Number(step > at(row - 1));
    longestLap = Math.max(longestLap, lap);
  });
  const last = leaders.at(-1) ?? 0;
  const stride = (at(last) - at(0)) / (leaders.length - 1) || 1;
  if (longestLap > LONGEST_LAP * steps.length) return steps.map((_, row) => at(0) + row * stride);
  const usualGap = (at(last) - at(0)) / last || 1;
  const places = new Float64Array(steps.length);
  leaders.forEach((first, index) => {
    const next = leaders[index + 1];
    const gap = next === undefined ? usualGap : (at(next) - at(first)) / (next - first);
    for (let row = first; row < (next ?? steps.length); row++) places[row] = at(first) + (row - first) * gap;
  });
  return places;
}
