// Puts typed arrays over the bytes of an answer.
import type { Answer } from "./engine.js";
import type { DataOf, Dtype } from "./types.js";

export function columnsOf<Name extends string>({ json, bytes }: Answer): Record<Name, Float64Array> {
  const { columns: names, lengths } = json as { columns: Name[]; lengths?: number[] };
  const cells = new Float64Array(bytes);
  let end = 0;
  // Views, since a copy of a long series costs as much memory again.
  const columns = names.map((name, index) => [
    name,
    cells.subarray(end, (end += lengths?.[index] ?? cells.length / names.length)),
  ]);
  return Object.fromEntries(columns) as Record<Name, Float64Array>;
}

const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

const RAW_BITS = {
  float8_e4m3fn: Uint8Array,
  float8_e5m2: Uint8Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};

function isNarrowFloat(dtype: Dtype): dtype is keyof typeof RAW_BITS {
  return dtype in RAW_BITS;
}

function stringsOf(bytes: ArrayBuffer): string[] {
  const view = new DataView(bytes);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const strings: string[] = [];
  for (let at = 0; at < bytes.byteLength;) {
    const size = view.getUint32(at, true);
    at += Uint32Array.BYTES_PER_ELEMENT;
    strings.push(decoder.decode(new Uint8Array(bytes, at, size)));
    at += size;
  }
  return strings;
}

export function elementsOf(dtype: Dtype, bytes: ArrayBuffer, widened: boolean): DataOf[Dtype] {
  if (dtype === "string") return stringsOf(bytes);
  if (isNarrowFloat(dtype)) return widened ? new Float32Array(bytes) : new RAW_BITS[dtype](bytes);
  return new ARRAYS[dtype](bytes);
}
