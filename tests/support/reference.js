// dtypes, statistics and framing worked out plainly, apart from the core, for tests to hold it to.

function narrowFloat(exponentBits, fractionBits, { hasInfinity = true } = {}) {
  const top = 2 ** exponentBits - 1;
  return (bits) => {
    const fraction = bits % 2 ** fractionBits;
    const exponent = (bits >> fractionBits) & top;
    const sign = bits >> (exponentBits + fractionBits) ? -1 : 1;
    if (exponent === top && hasInfinity) return fraction === 0 ? sign * Infinity : NaN;
    if (exponent === top && fraction === 2 ** fractionBits - 1) return NaN;
    return (
      sign *
      (Number(exponent > 0) + fraction / 2 ** fractionBits) *
      2 ** (Math.max(exponent, 1) - (top - 1) / 2)
    );
  };
}

/** `code` is trs_dtype's. `decode` turns an item of `array` into its number. */
export const DTYPES = {
  bool: { code: 10, array: Uint8Array },
  int8: { code: 6, array: Int8Array },
  int16: { code: 5, array: Int16Array },
  int32: { code: 3, array: Int32Array },
  int64: { code: 9, array: BigInt64Array },
  uint8: { code: 4, array: Uint8Array },
  uint16: { code: 17, array: Uint16Array },
  uint32: { code: 22, array: Uint32Array },
  uint64: { code: 23, array: BigUint64Array },
  float8_e4m3fn: { code: 25, array: Uint8Array, decode: narrowFloat(4, 3, { hasInfinity: false }) },
  float8_e5m2: { code: 24, array: Uint8Array, decode: narrowFloat(5, 2) },
  float16: { code: 19, array: Uint16Array, decode: narrowFloat(5, 10) },
  bfloat16: { code: 14, array: Uint16Array, decode: narrowFloat(8, 7) },
  float32: { code: 1, array: Float32Array },
  float64: { code: 2, array: Float64Array },
  complex64: { code: 8, array: Float32Array, complex: true },
  complex128: { code: 18, array: Float64Array, complex: true },
  string: { code: 7 },
};

export function numbersOf(dtype, data) {
  const { complex, decode = Number } = DTYPES[dtype];
  if (!complex) return Array.from(data, (item) => decode(item));
  return Array.from({ length: data.length / 2 }, (_, i) => Math.hypot(data[2 * i], data[2 * i + 1]));
}

export function statsOf(numbers) {
  const finite = numbers.filter(Number.isFinite);
  const nan = numbers.filter(Number.isNaN).length;
  const counts = {
    count: numbers.length,
    nan,
    inf: numbers.length - finite.length - nan,
    zeros: finite.filter((x) => x === 0).length,
  };
  if (finite.length === 0) return { ...counts, min: NaN, max: NaN, mean: NaN, std: NaN, l1: NaN, l2: NaN };

  const min = finite.reduce((a, b) => Math.min(a, b));
  const max = finite.reduce((a, b) => Math.max(a, b));
  const greatest = Math.max(-min, max);
  // A power of two, so that scaling is exact and squares stay in range.
  const unit = greatest > 0 ? 2 ** Math.min(Math.floor(Math.log2(greatest)), 1023) : 1;
  const sum = (term) => finite.reduce((total, x) => total + term(x / unit), 0);
  const mean = min === max ? min / unit : sum((x) => x) / finite.length;
  return {
    ...counts,
    min,
    max,
    mean: mean * unit,
    std: Math.sqrt(sum((x) => (x - mean) ** 2) / finite.length) * unit,
    l1: sum(Math.abs) * unit,
    l2: Math.sqrt(sum((x) => x * x)) * unit,
  };
}

function maskedCrc32c(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return (((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0;
}

/** A record with this payload. */
export function framed(payload) {
  const record = Buffer.alloc(payload.length + 16);
  record.writeUInt32LE(payload.length);
  record.writeUInt32LE(maskedCrc32c(record.subarray(0, 8)), 8);
  record.set(payload, 12);
  record.writeUInt32LE(maskedCrc32c(payload), 12 + payload.length);
  return record;
}
