import { readFile } from "node:fs/promises";
import type { CheckOptions } from "../../src/types.js";
import { messageOf, TrialError } from "../../src/errors.js";
import { loadRules } from "../rule-files.js";

export interface RuleOptions {
  rule?: string[];
  config?: string;
  baseline?: string;
  strict?: boolean;
}

async function readConfig(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new TrialError("bad_argument", `${path}: the config cannot be read (${messageOf(error)}).`);
  });
  const encoding =
    bytes[0] === 0xff || bytes[1] === 0
      ? "utf-16le"
      : bytes[0] === 0xfe || bytes[0] === 0
        ? "utf-16be"
        : "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

export async function checkOptionsOf(options: RuleOptions): Promise<CheckOptions> {
  const isFile = (choice: string): boolean => /^[^=]*\.[cm]?js$/.test(choice);
  const rules = options.rule && [
    ...options.rule.filter((choice) => !isFile(choice)),
    ...(await loadRules(options.rule.filter(isFile))),
  ];
  const config = options.config === undefined ? undefined : await readConfig(options.config);
  return { rules, baseline: options.baseline, strict: options.strict, config, configPath: options.config };
}
