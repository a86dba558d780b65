// TensorBoard logs: the fixtures, and an encoder for what no library would write on purpose.
import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { newFolder, ROOT } from "./files.js";

const FOLDERS = [join(ROOT, "../shared/corpus/tensorboard"), join(ROOT, "tests/fixtures/logs")].filter(
  existsSync,
);
const pathOf = (file) => FOLDERS.map((folder) => join(folder, file)).find(existsSync);

export const LOG_CORPUS = [
  ...new Set(
    FOLDERS.flatMap((folder) => readdirSync(folder)).flatMap(
      (file) => /^(.*)\.tar\.gz$/.exec(file)?.[1] ?? [],
    ),
  ),
];

export function unpackLog(name, parent = newFolder()) {
  execFileSync("tar", ["-xzf", pathOf(`${name}.tar.gz`), "-C", parent]);
  return join(parent, name);
}

export const expectedOfLog = (name) => JSON.parse(readFileSync(pathOf(`${name}.expected.json`), "utf8"));

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? (byte >>> 1) ^ 0x82f63b78 : byte >>> 1;
  return byte;
});

export function maskedCrc(bytes) {
  let crc = ~0;
  for (const byte of bytes) crc = CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8);
  crc = ~crc;
  return Buffer.from(Uint32Array.of(((crc >>> 15) | (crc << 17)) + 0xa282ead8).buffer);
}

export function record(payload) {
  const length = Buffer.from(BigUint64Array.of(BigInt(payload.length)).buffer);
  return Buffer.concat([length, maskedCrc(length), payload, maskedCrc(payload)]);
}

export function varint(number) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(number));
  for (; rest >= 128n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

/** Protobuf fields. */
export const whole = (field, number) => Buffer.concat([varint(field << 3), varint(number)]);
export const float = (field, number) =>
  Buffer.concat([varint((field << 3) | 5), Buffer.from(Float32Array.of(number).buffer)]);
export const double = (field, number) =>
  Buffer.concat([varint((field << 3) | 1), Buffer.from(Float64Array.of(number).buffer)]);
export function sized(field, ...parts) {
  const content = Buffer.concat(
    parts.map((part) => Buffer.from(ArrayBuffer.isView(part) && !Buffer.isBuffer(part) ? part.buffer : part)),
  );
  return Buffer.concat([varint((field << 3) | 2), varint(content.length), content]);
}

export const event = (step, what, time = 1.7e9 + Number(step)) =>
  record(Buffer.concat([double(1, time), whole(2, step), what]));
export const summary = (tag, step, content, time) =>
  event(step, sized(5, sized(1, sized(1, tag), content)), time);
export const scalar = (tag, step, value, time) => summary(tag, step, float(2, value), time);
export const restartAt = (step, time) => event(step, sized(7, whole(1, 1)), time);
export const header = (time) => event(0, sized(3, "brain.Event:2"), time);

/** Gives a function whose each call is a later time. Files whose times overlap were written at once. */
export function clock(time = 1.7e9) {
  return () => (time += 1 / 4096 + 1e-6);
}

export function tensor(dtype, shape, values, plugin) {
  const proto = sized(8, whole(1, dtype), sized(2, ...shape.map((size) => sized(2, whole(1, size)))), values);
  return plugin ? Buffer.concat([proto, sized(9, sized(1, sized(1, plugin)))]) : proto;
}

/** Each row is a left edge, a right edge and a count. */
export const buckets = (rows) =>
  tensor(2, [rows.length, 3], sized(4, Float64Array.from(rows.flat())), "histograms");

export const range = (first, end) => Array.from({ length: end - first }, (_, at) => first + at);
export const scalars = (tag, steps, valueAt = (step) => step, delay = 0) =>
  steps.map((step) => scalar(tag, step, valueAt(step), 1.7e9 + step + delay));

export const eventFile = (number = 0) => `events.out.tfevents.${1700000000 + number}.host`;

/** Appends each file's records. Gives the folder. */
export function writeLog(files, folder = newFolder()) {
  for (const [path, records] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    appendFileSync(join(folder, path), Buffer.concat(records.flat()));
  }
  return folder;
}

export async function pointsOf(trial, name, options) {
  const { step, value } = await trial.series(name, options);
  return Array.from(step, (each, row) => [each, value[row]]);
}
