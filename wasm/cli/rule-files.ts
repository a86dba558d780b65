// The rules of `check --rule FILE.js`. They get the JavaScript API's own Trial.
import { pathToFileURL } from "node:url";
import type { RuleResult } from "../src/check-types.js";
import { isCustom, runCustomRules } from "../src/custom-rules.js";
import { messageOf, TrialError } from "../src/errors.js";
import { openTrial } from "../src/entries/node.js";
import type { ByteSource, CustomRule } from "../src/types.js";

export async function loadRules(files: string[]): Promise<CustomRule[]> {
  const all: CustomRule[] = [];
  for (const file of files) {
    const module = (await import(pathToFileURL(file).href).catch((error: unknown) => {
      throw new TrialError("bad_argument", `${file}: it cannot be loaded (${messageOf(error)}).`);
    })) as { default: CustomRule | CustomRule[] };
    const rules = [module.default].flat();
    if (!rules.every(isCustom))
      throw new TrialError(
        "bad_argument",
        `${file}: its default export must be { name, check(trial) }, or a list of those.`,
      );
    all.push(...rules);
  }
  return all;
}

export async function runRules(files: string[], source: ByteSource, attempt?: number): Promise<RuleResult[]> {
  const trial = await openTrial(source, { attempt });
  try {
    return await runCustomRules(trial, await loadRules(files));
  } catch (error) {
    // So that a system error of the rule's own is shown with its stack, and not taken for the command's.
    throw error instanceof TrialError ? error : new Error("A rule file has thrown.", { cause: error });
  } finally {
    await trial.close();
  }
}
