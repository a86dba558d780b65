// The host's half of collections: the core keeps names and patterns, and the host has the regex engine.
import { messageOf, TrialError } from "./errors.js";
import type { BareProblem } from "./problems.js";
import { fromPythonRegex } from "./python-regex.js";

export interface CollectionDefinition {
  name: string;
  tensors: string[];
  patterns: string[];
}

function compile({ name, patterns }: CollectionDefinition): { regexes: RegExp[]; problems: BareProblem[] } {
  const regexes: RegExp[] = [];
  const problems: BareProblem[] = [];
  for (const pattern of patterns) {
    try {
      regexes.push(fromPythonRegex(pattern));
    } catch (error) {
      problems.push({
        file: "collections/",
        cause: `the pattern ${JSON.stringify(pattern)} of "${name}" cannot be used (${regexFault(error)})`,
        remedy: "The collection lacks the tensors that only this pattern finds; look for them by name.",
      });
    }
  }
  return { regexes, problems };
}

export function nameMatcher(regex: string | RegExp): (name: string) => boolean {
  try {
    const compiled = typeof regex === "string" ? fromPythonRegex(regex) : regex;
    // Unlike test, search is not thrown off by a `g` flag.
    return (name) => name.search(compiled) >= 0;
  } catch (error) {
    throw new TrialError(
      "bad_argument",
      `${JSON.stringify(regex)} is not a valid pattern: ${regexFault(error)}.`,
    );
  }
}

/** The engine's reason, without its echo of the translated pattern. */
export function regexFault(error: unknown): string {
  return messageOf(error).replace(/^.*: /s, "").toLowerCase();
}

/** Those of `names` that the collection names or that one of its patterns finds. */
export function membersAmong(names: string[], definition: CollectionDefinition): string[] {
  const named = new Set(definition.tensors);
  const { regexes } = compile(definition);
  return names.filter((name) => named.has(name) || regexes.some((regex) => regex.test(name)));
}

export function patternProblems(definitions: CollectionDefinition[]): BareProblem[] {
  return definitions.flatMap((definition) => compile(definition).problems);
}
