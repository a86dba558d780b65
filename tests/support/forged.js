// Files that no writer would make: records, manifests and archives that claim too much, or are mostly holes.
import { closeSync, ftruncateSync, mkdirSync, openSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { COLLECTIONS_PATH, newFolder } from "./files.js";
import { maskedCrc, varint } from "./logs.js";

/** A file is a list of parts: bytes, text, or a number of zeros, which take no room on disk. */
export const sizeOf = (parts) =>
  parts.reduce((sum, part) => sum + (Number.isInteger(part) ? part : Buffer.byteLength(part)), 0);

export function writeSparse(path, parts) {
  mkdirSync(dirname(path), { recursive: true });
  const file = openSync(path, "w");
  let offset = 0;
  for (const part of parts) {
    if (!Number.isInteger(part)) writeSync(file, Buffer.from(part), 0, sizeOf([part]), offset);
    offset += sizeOf([part]);
  }
  ftruncateSync(file, offset);
  closeSync(file);
  return path;
}

/** An ended trial with these files, and empty collections. */
export function forgeTrial(files) {
  const folder = join(newFolder(), "run");
  const usual = { [COLLECTIONS_PATH]: ['{"collections": {}}'], "training_job_end.ts": [] };
  for (const [path, parts] of Object.entries({ ...usual, ...files })) writeSparse(join(folder, path), parts);
  return folder;
}

/** Little-endian, from pairs of a width in bytes and a number. */
function packed(...pairs) {
  const bytesOf = ([width, number]) => Buffer.from(BigUint64Array.of(BigInt(number)).buffer, 0, width);
  return Buffer.concat(pairs.map(bytesOf));
}

/** A protobuf field: of a number, or of parts. */
export const field = (key, value) =>
  Array.isArray(value)
    ? [varint(key * 8 + 2), varint(sizeOf(value)), ...value]
    : [varint(key * 8), varint(value)];

/** With smdebug's constant footer. */
export function framed(payload, footer = packed([4, 0x062dc0b3])) {
  const length = packed([8, sizeOf(payload)]);
  return [length, maskedCrc(length), ...payload, footer];
}

export const checksummed = (payload) => framed(payload, maskedCrc(Buffer.concat(payload)));

/** The record of a uint8 tensor. */
export function tensorRecord(name, content, { shape = [sizeOf(content)], step = 0 } = {}) {
  const sizes = shape.flatMap((size) => field(2, field(1, size)));
  const tensor = [...field(1, 4), ...field(2, sizes), ...field(4, content)];
  return framed([...field(2, step), ...field(5, field(1, [...field(1, [name]), ...field(8, tensor)]))]);
}

/** A zip64 that is only a directory, which lists `entry` so many times. */
export function zipDirectory({ name = "a", size = 0, count = 1, padding = 0 }) {
  const entry = Buffer.concat([
    packed(
      [4, 0x02014b50],
      [6, 0],
      [2, 8],
      [8, 0],
      [4, 0],
      [4, 0xffffffff],
      [2, name.length],
      [2, 12],
      [6, 0],
      [8, 0],
    ),
    Buffer.from(name),
    packed([2, 1], [2, 8], [8, size]),
  ]);
  const directory = [Buffer.alloc(entry.length * count, entry), padding];
  const end = sizeOf(directory);
  return [
    "PK",
    ...directory,
    packed([4, 0x06064b50], [8, 44], [4, 0], [8, 0], [8, count], [8, count], [8, end], [8, 2]),
    packed([4, 0x07064b50], [4, 0], [8, 2 + end], [4, 1]),
    packed([4, 0x06054b50], [4, 0], [4, 0xffffffff], [4, 0xffffffff], [4, 0xffffffff], [2, 0]),
  ];
}

export function tarHeader(name, size, type = "0") {
  const header = Buffer.alloc(512);
  header.write(name);
  header[124] = 0x80; // the size is binary, since octal stops at 64 GiB
  header.writeBigUInt64BE(BigInt(size), 128);
  header.write(`${" ".repeat(8)}${type}`, 148);
  header.write("ustar\x0000", 257);
  const sum = header.reduce((a, b) => a + b);
  header.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
  return header;
}
