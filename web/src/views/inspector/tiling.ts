// Which tensors are pictures, and along which axes.
import type { TensorKind } from "../../../../wasm/src/types.js";

export interface Tiling {
  noun: "images" | "filters" | "feature maps";
  /** Axes. With no `tile` there is one picture, and with no `colour` it has one channel. */
  tile?: number;
  y: number;
  x: number;
  colour?: number;
}

const LARGEST_KERNEL = 16;
const LEAST_SIDE = 4;
const MOST_PIXELS = 2048 * 2048;

function filterTiling([a = 0, b = 0, c = 0, d = 0]: readonly number[]): Tiling | undefined {
  const isKernel = (height: number, width: number): boolean =>
    Math.max(height, width) <= LARGEST_KERNEL && height * width > 1;
  // PyTorch has the kernel's axes last, and TensorFlow first.
  if (isKernel(c, d) && (c === d || !isKernel(a, b)))
    return { noun: "filters", tile: 0, y: 2, x: 3, colour: b === 3 ? 1 : undefined };
  return isKernel(a, b)
    ? { noun: "filters", tile: 3, y: 0, x: 1, colour: c === 3 ? 2 : undefined }
    : undefined;
}

function batchTiling([, a = 0, b = 0, c = 0]: readonly number[]): Tiling {
  if (a === 1 || a === 3) return { noun: "images", tile: 0, y: 2, x: 3, colour: a === 3 ? 1 : undefined };
  if (c === 1 || c === 3) return { noun: "images", tile: 0, y: 1, x: 2, colour: c === 3 ? 3 : undefined };
  return a === b && b !== c
    ? { noun: "feature maps", tile: 3, y: 1, x: 2 }
    : { noun: "feature maps", tile: 1, y: 2, x: 3 };
}

function singleTiling([a = 0, b = 0, c = 0]: readonly number[]): Tiling | undefined {
  if (c === 3) return { noun: "images", y: 0, x: 1, colour: 2 };
  if (a === 3) return { noun: "images", y: 1, x: 2, colour: 0 };
  return b === c ? { noun: "images", tile: 0, y: 1, x: 2 } : undefined;
}

export function tilingOf(shape: readonly number[], kind: TensorKind | undefined): Tiling | undefined {
  if (shape.length === 4 && (kind === "weight" || kind === "gradient")) return filterTiling(shape);
  const tiling =
    shape.length === 4 ? batchTiling(shape) : shape.length === 3 ? singleTiling(shape) : undefined;
  const [height = 0, width = 0] = tiling ? [shape[tiling.y], shape[tiling.x]] : [];
  return Math.min(height, width) >= LEAST_SIDE && height * width <= MOST_PIXELS ? tiling : undefined;
}
