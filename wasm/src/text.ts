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

/** A whole number, with commas. toLocaleString would load the locale's data, which holds up a page's start. */
export function grouped(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}
