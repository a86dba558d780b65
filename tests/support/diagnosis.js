// What FirstNonFinite says of a trial.
import assert from "node:assert/strict";
import { reportOf } from "./checks.js";

/** The rule's first finding, with its result, and all that it says as `story`. */
export async function diagnose(t, folder, parameters) {
  const report = await reportOf(t, folder, { rules: [{ rule: "FirstNonFinite", ...parameters }] });
  const [result] = report.results;
  const sentences = result.findings.flatMap(({ message, details = [] }) => [message, ...details]);
  const story = [...sentences, ...(result.notes ?? []), result.advice ?? result.reason].join("\n");
  return { ...result, ...result.findings[0], story };
}

export function assertOrigin(found, tensor, step, ...phrases) {
  assert.deepEqual([found.outcome, found.tensor, found.step], ["fired", tensor, step], found.story);
  for (const phrase of phrases) assert.match(found.story, phrase);
}
