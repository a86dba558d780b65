// Seeded random trials, as arguments for `record`.
import { DTYPES } from "./reference.js";

const NAMES = [
  "w",
  "layer10/weight",
  "layer9/weight",
  "gradient/fc.bias",
  "loss:0",
  'größe "a" <b>',
  "a\nb\\c",
  "../x",
  "数🔥",
  "n".repeat(300),
];
const STRINGS = ["", "plain", "größe 数", "a\nb", "\ufeffmarked", "x".repeat(200)];
const SPECIALS = [NaN, Infinity, -Infinity, 0, -0, 1e-45, 5e-324, 3e38, -1.7e308];
const WORKERS = ["worker_10", "worker_2", "/replica:0/task:1/device:GPU:0"];

export class Random {
  constructor(seed) {
    this.state = BigInt(seed);
  }

  /** From [0, 1). */
  next() {
    this.state = BigInt.asUintN(64, this.state * 6364136223846793005n + 1442695040888963407n);
    return Number(this.state >> 11n) / 2 ** 53;
  }

  below(limit) {
    return Math.floor(this.next() * limit);
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(items) {
    return items[this.below(items.length)];
  }
}

function randomData(random, dtype, count) {
  if (dtype === "string") return Array.from({ length: count }, () => random.pick(STRINGS));
  const { array, complex } = DTYPES[dtype];
  const data = new array(complex ? 2 * count : count);
  if ((data instanceof Float32Array || data instanceof Float64Array) && random.chance(0.7)) {
    const [centre, spread] = random.pick([
      [0, 1],
      [1e6, 1],
      [0, 1e-30],
      [-1e30, 1e29],
    ]);
    const specialShare = random.pick([0, 0, 0.05, 1]);
    return data.map(() =>
      random.chance(specialShare) ? random.pick(SPECIALS) : centre + spread * (random.next() - 0.5),
    );
  }
  const bytes = new Uint8Array(data.buffer);
  bytes.set(bytes.map(() => random.below(dtype === "bool" ? 2 : 256)));
  return data;
}

export function randomTensor(random, name, dtype, shape) {
  const data = randomData(
    random,
    dtype,
    shape.reduce((a, b) => a * b, 1),
  );
  return { name, dtype, shape, data, collection: random.pick([undefined, "weights", "my things"]) };
}

function randomShape(random) {
  if (random.chance(0.1)) return [1000 + random.below(2500)];
  return Array.from({ length: random.below(5) }, () => (random.chance(0.05) ? 0 : 1 + random.below(4)));
}

function randomSchedule(random) {
  const next = { TRAIN: 0, EVAL: 0, PREDICT: 0 };
  let step = -1;
  return Array.from({ length: 1 + random.below(8) }, () => {
    step += random.pick([1, 1, 1, 7, 999, 2 ** 32, 2 ** 49]);
    const mode = random.pick(["TRAIN", "TRAIN", "EVAL", "PREDICT", "GLOBAL"]);
    return { step, mode, modeStep: mode === "GLOBAL" ? step : (next[mode] += 1 + random.below(3)) - 1 };
  });
}

export function randomWorkers(seed) {
  const random = new Random(seed);
  const schedule = randomSchedule(random);
  const names = WORKERS.slice(0, 1 + random.below(WORKERS.length));
  return names.map((worker) => ({
    worker,
    workerCount: names.length,
    checksums: random.chance(0.5),
    queueSize: random.pick([0, 1, 5000]),
    dies: random.chance(0.3),
    patterns: { layers: "^(?!gradient).*weight" },
    steps: schedule
      .filter(() => random.chance(0.8))
      .map((step) => ({
        ...step,
        tensors: NAMES.filter(() => random.chance(0.4)).map((name) => ({
          ...randomTensor(random, name, random.pick(Object.keys(DTYPES)), randomShape(random)),
          statisticsOnly: random.chance(0.4),
        })),
      })),
  }));
}
