// For each line of [source, tensor...], a line of what the reader finds. describe_trials.py does the same.
// A tensor is described by its last element at each complete step, or by the error that reading it gives.
import { createInterface } from "node:readline";
import { openTrial, TrialError } from "trialscope";

function messageOf(error) {
  if (error instanceof TrialError) return error.message;
  throw error;
}

async function describe(source, ...tensors) {
  const trial = await openTrial(source);
  const steps = await trial.steps();
  const values = [];
  for (const tensor of tensors)
    for (const step of steps)
      values.push(await trial.value(tensor, step).then(({ data }) => data.at(-1), messageOf));
  const { ended, problems } = await trial.info();
  const names = await trial.tensorNames();
  await trial.close();
  return { ended, steps, names, values, problems: problems.map(({ message }) => message) };
}

for await (const line of createInterface({ input: process.stdin })) {
  const found = await describe(...JSON.parse(line)).catch((error) => ({ error: messageOf(error) }));
  console.log(JSON.stringify(found));
}
