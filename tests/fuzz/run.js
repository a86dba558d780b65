// Runs the fuzz targets one after another, from their seeds and from all that they have ever found.
//
//     FUZZ_SECONDS=600 node tests/fuzz/run.js [TARGET]...   a campaign, whose corpus stays in build/fuzz/
//     node tests/fuzz/run.js [TARGET]...                    a short pass, with a fixed seed
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { built, newFolder, ROOT } from "../support/files.js";
import { makeTargets } from "./seeds.js";

const seconds = Number(process.env.FUZZ_SECONDS ?? 0);

function folderOf(inputs) {
  const folder = newFolder();
  inputs.forEach((input, at) => writeFileSync(join(folder, String(at)), input));
  return folder;
}

function fuzz(name, { program = name, seeds, mostBytes, trial = "", shortRuns = 20_000 }) {
  const corpus = seconds > 0 ? built(`fuzz/corpus/${name}`) : newFolder();
  mkdirSync(corpus, { recursive: true });
  const finds = [join(ROOT, "tests/fuzz/finds", name)].filter(existsSync);
  const options = [
    ...(seconds > 0 ? [`-max_total_time=${seconds}`] : ["-seed=1", `-runs=${shortRuns}`]),
    ...[`-max_len=${mostBytes}`, "-timeout=30", "-malloc_limit_mb=512", "-print_final_stats=1"],
    `-artifact_prefix=${built(`fuzz/${name}-`)}`,
  ];
  const env = {
    ...process.env,
    FUZZ_TRIAL: join(folderOf([trial]), "0"),
    UBSAN_OPTIONS: "print_stacktrace=1",
  };
  const { status, stderr } = spawnSync(
    built(`fuzz/${program}`),
    [...options, corpus, folderOf(seeds), ...finds],
    {
      env,
      encoding: "utf8",
      maxBuffer: Infinity,
    },
  );
  const runs = /number_of_executed_units: (\d+)/.exec(stderr)?.[1];
  const edges = [...stderr.matchAll(/ cov: (\d+)/g)].at(-1)?.[1];
  if (status !== 0) console.log(stderr.replace(/^#\d+\t.*\n/gm, ""));
  console.log(`${name}: ${status === 0 ? "nothing found" : "FAILED"} in ${runs} runs, over ${edges} edges`);
  return status === 0;
}

const targets = makeTargets();
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(targets);
for (const name of names) {
  if (!targets[name])
    throw new Error(`There is no target "${name}". Choose from: ${Object.keys(targets).join(", ")}.`);
  if (!fuzz(name, targets[name])) process.exitCode = 1;
}
