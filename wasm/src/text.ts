// How the page writes numbers, shapes and counts.

export function formatNumber(number: number, digits = 6): string {
  if (Number.isNaN(number)) return "nan";
  if (!Number.isFinite(number)) return number > 0 ? "inf" : "-inf";
  if (Number.isInteger(number) && Math.abs(number) < 1e10) return String(number);
  const rounded = Number(number.toPrecision(digits));
  const magnitude = Math.abs(rounded);
  return magnitude < 1e-4 || magnitude >= 10 ** digits ? rounded.toExponential() : String(rounded);
}

export function formatShape(shape: number[]): string {
  return shape.length === 0 ? "scalar" : `[${shape.join(", ")}]`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
