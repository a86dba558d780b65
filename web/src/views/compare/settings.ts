// The settings that tell runs apart, in words.
import type { Hyperparameters } from "../../../../wasm/src/sweep-types.js";
import { shown } from "../../ui/format.js";
import { settingOf, type Member } from "./members.js";

const DIGITS = 6;

export type Setting = Hyperparameters[string] | undefined;

export function settingText(value: Setting): string {
  return typeof value === "number" ? shown(value, DIGITS) : String(value ?? "not set");
}

/** Those of the settings in which these members differ. */
export function differingAmong(members: readonly Member[], settings: readonly string[] = []): string[] {
  const [first] = members;
  return settings.filter(
    (name) => first && members.some((each) => settingOf(each, name) !== settingOf(first, name)),
  );
}

/** Those of the settings that all these members have, and alike, as in "lr = 0.01". */
export function sharedBy(members: readonly Member[], settings: readonly string[]): string[] {
  const [first] = members;
  const differing = new Set(differingAmong(members, settings));
  return settings.flatMap((name) => {
    const value = first && settingOf(first, name);
    return value === undefined || differing.has(name) ? [] : `${name} = ${settingText(value)}`;
  });
}
