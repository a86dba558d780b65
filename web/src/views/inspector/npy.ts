// A stored value as a file that numpy.load reads.
import type { Dtype, ReadOptions, TensorValue } from "../../../../wasm/src/types.js";
import type { Sample } from "./sample.js";

const PIECE_ELEMENTS = 1 << 23;
const ALIGNMENT = 64;
const PREAMBLE = [0x93, ...new TextEncoder().encode("NUMPY"), 1, 0];

/** numpy lacks bfloat16 and fp8, which float32 holds exactly. */
const DESCRIPTIONS: Record<Exclude<Dtype, "string">, string> = {
  bool: "|b1",
  int8: "|i1",
  int16: "<i2",
  int32: "<i4",
  int64: "<i8",
  uint8: "|u1",
  uint16: "<u2",
  uint32: "<u4",
  uint64: "<u8",
  float8_e4m3fn: "<f4",
  float8_e5m2: "<f4",
  bfloat16: "<f4",
  float16: "<f2",
  float32: "<f4",
  float64: "<f8",
  complex64: "<c8",
  complex128: "<c16",
};

function headerOf(description: string, shape: readonly number[]): BlobPart[] {
  const fields = `{'descr': '${description}', 'fortran_order': False, 'shape': (${shape.map((size) => `${size},`).join(" ")}), }`;
  const before = PREAMBLE.length + Uint16Array.BYTES_PER_ELEMENT;
  const length = Math.ceil((before + fields.length + 1) / ALIGNMENT) * ALIGNMENT - before;
  return [Uint8Array.from(PREAMBLE), Uint16Array.of(length), `${fields.padEnd(length - 1)}\n`];
}

function stringsFile({ shape, data }: TensorValue): Blob {
  const strings = (data as string[]).map((text) =>
    Uint32Array.from(text, (character) => character.codePointAt(0) ?? 0),
  );
  const longest = strings.reduce((most, { length }) => Math.max(most, length), 1);
  const padded = new Uint32Array(strings.length * longest);
  strings.forEach((text, at) => padded.set(text, at * longest));
  return new Blob([...headerOf(`<U${longest}`, shape), padded]);
}

/** A large one is read in pieces along its first axis that has several places, and the browser keeps those. */
export async function npyOf(
  { snapshot: { trial }, name, step, info }: Sample,
  { signal, onProgress }: ReadOptions,
): Promise<Blob> {
  const { worker, dtype } = info;
  const shape = info.shape ?? [];
  if (dtype === "string" || dtype === null)
    return stringsFile(await trial.value(name, step, { worker, signal }));
  const count = shape.reduce((product, size) => product * size, 1);
  const axis = shape.findIndex((size) => size > 1);
  const total = count > PIECE_ELEMENTS ? (shape[axis] ?? 1) : 1;
  const stride = Math.max(1, Math.floor((PIECE_ELEMENTS * total) / count));
  const parts = headerOf(DESCRIPTIONS[dtype], shape);
  for (let done = 0; done < total; done += stride) {
    const slice = total > 1 ? [...Array<null>(axis).fill(null), [done, done + stride] as const] : undefined;
    const { data } = await trial.value(name, step, { worker, signal, slice, widen: dtype !== "float16" });
    parts.push(new Blob([data as BlobPart]));
    onProgress?.({ done, total });
  }
  return new Blob(parts);
}
