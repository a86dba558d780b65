// Made-up runs, with and without a fault. A shape takes the run's progress, from 0 to 1, and a function that
// multiplies a number by noise of some relative size. It gives the numbers to log, by tag.
import { eventFile, range, scalar, writeLog } from "./logs.js";

const decay = (from, to, progress, speed = 5) => to + (from - to) * Math.exp(-speed * progress);
const ramp = (progress, end) => Math.min(progress / end, 1);

export const FAULTY = {
  "leaps to 10,000": (at, noisy) => ({ loss: noisy(at > 0.6 ? 1e4 : decay(2.3, 0.13, at, 10), 0.05) }),
  "falls back to its start": (at, noisy) => ({
    loss: noisy(at > 0.6 ? 2.3 : decay(2.3, 0.13, at, 10), 0.03),
  }),
  "grows without end": (at, noisy) => ({ loss: noisy(decay(2, 0.3, at) + Math.exp(15 * (at - 0.6)), 0.1) }),
  "one of three terms leaps": (at, noisy) => ({
    box_loss: noisy(decay(0.1, 0.04, at), 0.02),
    cls_loss: noisy(at > 0.6 ? 50 : decay(0.05, 0.01, at), 0.02),
    dfl_loss: noisy(decay(1.5, 1, at), 0.02),
  }),
  "stays at chance": (at, noisy) => ({ loss: noisy(2.36 - 0.04 * at, 0.003) }),
  "never moves": (at, noisy) => ({ loss: noisy(0.85, 0.01) }),
  "stalls under an annealed weight": (at, noisy) => ({
    loss: noisy(100 + 20 * ramp(at, 0.4), 0.01),
    recon_loss: noisy(100, 0.01),
    kl_weight: ramp(at, 0.4),
  }),
  "leaps under an annealed weight": (at, noisy) => ({
    loss: noisy(at > 0.6 ? 1e4 : decay(60, 20, at) + 60 * at, 0.02),
    beta: at,
  }),
};

export const HEALTHY = {
  "epochs' means": (at, noisy) => ({ loss: noisy(decay(2.3, 0.13, at), 0.03) }),
  "noisy batches": (at, noisy) => ({ loss: noisy(decay(2.3, 0.4, at), 0.3) }),
  "tiny batches": (at, noisy) => ({ loss: noisy(decay(2.3, 0.1, at), 0.8) }),
  "learnt at once": (at, noisy) => ({ loss: noisy(decay(0.9, 0.3, at, 60), 0.03) }),
  "fine-tuning by 5%": (at, noisy) => ({ loss: noisy(decay(1.9, 1.8, at, 3), 0.005) }),
  "noisy fine-tuning": (at, noisy) => ({ loss: noisy(decay(1.5, 1.2, at, 3), 0.08) }),
  "warm restarts": (at, noisy) => ({
    loss: noisy(decay(2, 0.3, at) * (1.15 + 0.15 * Math.cos(Math.PI * ((2.99 * at) % 1))), 0.02),
  }),
  "a GAN": (at, noisy) => ({
    d_loss: noisy(decay(1.4, 0.6, at), 0.3),
    g_loss: noisy(decay(0.7, 4, at), 0.3),
  }),
  "reinforcement learning": (at, noisy) => ({
    "train/loss": noisy(decay(5, 300, at), 0.6),
    "train/value_loss": noisy(decay(10, 600, at), 0.6),
    "rollout/ep_rew_mean": 200 * at,
  }),
  "an annealed weight": (at, noisy) => ({
    loss: noisy(decay(60, 20, at) + 90 * ramp(at, 0.7), 0.01),
    kl_weight: ramp(at, 0.7),
  }),
  "a weight annealed in cycles": (at, noisy) => {
    const beta = ramp((2.99 * at) % 1, 0.5);
    return { loss: noisy(decay(60, 20, at) + 90 * beta, 0.01), recon: noisy(decay(60, 20, at), 0.01), beta };
  },
};

/** Gives each tag's numbers. */
export function seededCurve(shape, length, seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  const uniform = () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), 0x85ebca6b);
    return ((Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 0) + 1) / 2 ** 32;
  };
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const noisy = (number, size) => number * Math.exp(size * normal());
  const points = range(0, length).map((at) => shape(at / (length - 1), noisy));
  return Object.fromEntries(Object.keys(points[0]).map((tag) => [tag, points.map((point) => point[tag])]));
}

/** A log that has each tag's numbers from step 0 on, but for those that are null. */
export const logOf = (curves) =>
  writeLog({
    [eventFile()]: range(0, Math.max(...Object.values(curves).map(({ length }) => length))).flatMap((step) =>
      Object.entries(curves).flatMap(([tag, numbers]) =>
        typeof numbers[step] === "number" ? [scalar(tag, step, numbers[step])] : [],
      ),
    ),
  });
