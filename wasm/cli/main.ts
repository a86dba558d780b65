// The `trialscope` command: its arguments, and its exit status.
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { messageOf, TrialError } from "../src/errors.js";
import type { Mode } from "../src/types.js";
import { printable } from "./output.js";
import { DEFAULT_MEGABYTES, pack } from "./pack/command.js";
import { EXIT_BAD_INPUT } from "./runs.js";

const TRIAL = "a trial or a folder of runs: a folder, an archive, a URL or an s3:// address";
/** A page is one string, and V8's are limited. */
const MOST_MEGABYTES = 400;
const MODES: Mode[] = ["TRAIN", "EVAL", "PREDICT", "GLOBAL"];

function wholeNumber(most: number, least = 0): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) > most || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
    return Number(text);
  };
}

function parseMegabytes(text: string): number {
  if (!(Number(text) > 0 && Number(text) <= MOST_MEGABYTES))
    throw new InvalidArgumentError(`Give a number of megabytes, up to ${MOST_MEGABYTES}.`);
  return Number(text);
}

function parseMode(text: string): Mode {
  const mode = MODES.find((name) => name === text.toUpperCase());
  if (!mode) throw new InvalidArgumentError(`Give one of ${MODES.join(", ")}.`);
  return mode;
}

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

const program = new Command("trialscope")
  .description("Looks into the tensors that a training run recorded.")
  .version(manifest.version)
  .showHelpAfterError("(add --help for usage)")
  .exitOverride();

function runCommand(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument("<trial>", TRIAL)
    .option(
      "--run <name>",
      "in a folder, only the run of this name, or those that this pattern finds; repeat for more",
      repeated,
    );
}

const attemptOption = (): Option =>
  new Option("--attempt <n>", "show a resumed run as it was when this attempt ended").argParser(
    wholeNumber(2 ** 32 - 1),
  );

function withRuleOptions(command: Command): Command {
  return command
    .option(
      "--rule <name[:key=value,...]>",
      'run only this rule, or those of a .js file; repeat for more, with "defaults" for the usual ones',
      repeated,
    )
    .option("--config <file>", "a JSON file of rules and their parameters")
    .option("--baseline <trial>", "also fail where the run parts from this one")
    .option("--strict", "fail on warnings too");
}

withRuleOptions(
  runCommand("pack", "make one file of a trial: a report that opens offline, or an archive")
    .requiredOption("-o, --output <file>", "a name that ends with .html or .zip")
    .option(
      "--max-size <MB>",
      `the most that a report may take (default: ${DEFAULT_MEGABYTES})`,
      parseMegabytes,
    )
    .option("--with-data", "also take stored values, images and text, which may be training data"),
).action(pack);

// The reader of a pipe, such as `head`, may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") console.error(`trialscope: the output cannot be written (${error.message}).`);
  process.exit(error.code === "EPIPE" ? (process.exitCode ?? 0) : EXIT_BAD_INPUT);
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof TrialError) console.error(`trialscope: ${printable(messageOf(error))}`);
  else if (!(error instanceof CommanderError)) console.error(error);
  // Status 1 is kept for a run that fails a check.
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
}
