// A small trial of ours, and a way to tell whether damage to it changes an answer in silence.
import { isDeepStrictEqual } from "node:util";
import { openTrial } from "trialscope";
import { watched } from "./digest.js";
import { record, scalar, vector } from "./writer.js";

/** With a digest, "w" has its value at one step and only statistics at the others. */
export function smallTrial(options = {}) {
  const steps = ["TRAIN", "EVAL", "TRAIN"].map((mode, step) => {
    const w = vector("w", [step, -1.5, step === 2 ? NaN : 0], "weights");
    const tensors = [scalar("loss", 1 / (step + 1)), step === 1 || options.noDigest ? w : watched(w)];
    return { step, mode, modeStep: step >> 1, tensors };
  });
  return record({ steps, patterns: { short: "^.$" }, ...options });
}

const QUESTIONS = {
  info: async (trial) => {
    const { workers, modes, ended } = await trial.info({ checkFiles: false });
    return { workers, modes, ended };
  },
  timeline: async (trial) => {
    const { step, mode, modeStep, complete } = await trial.timeline();
    return { step, mode, modeStep, complete };
  },
  collections: (trial) => trial.collections(),
  names: (trial) => trial.tensorNames(),
  value: (trial) => trial.value("w", 1),
  loss: (trial) => trial.series("loss"),
  series: (trial) => trial.series("w"),
  histograms: (trial) => trial.histograms("w"),
  overview: (trial) => trial.overview("max", { maxPoints: 1 }),
};

/** Any other error is a crash. */
function refusal(error) {
  if (error.name !== "TrialError") throw error;
  return null;
}

/** Each answer that came with no error and no problem, by question. */
export async function trustedAnswers(source) {
  const answers = {};
  const trial = await openTrial(source).catch(refusal);
  if (!trial) return answers;
  for (const [question, ask] of Object.entries(QUESTIONS)) {
    const answer = await ask(trial).catch(refusal);
    const info = await trial.info({ checkFiles: false }).catch(refusal);
    if (answer && info?.problems.length === 0) answers[question] = answer;
  }
  await trial.close();
  return answers;
}

export const isWhollyTrusted = (answers) => Object.keys(answers).length === Object.keys(QUESTIONS).length;

export const wrongAmong = (answers, right) =>
  Object.keys(answers).filter((question) => !isDeepStrictEqual(answers[question], right[question]));
