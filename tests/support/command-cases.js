// What the npm package's command and the wheel's must both do, byte for byte. tests/node/commands.test.js runs them.
//
// A case is [command line, exit status, a pattern found in stdout and stderr, extras]. In a command line:
// - `@name` is a trial, and the case is run on its folder, on its zip and on its URL;
// - `DATA/` is the folder of those trials, and `URL/` is the server of that folder.
// Each command starts in a new folder, and what it leaves there is compared too. Extras:
// - `copy`: a trial to copy there first;
// - `varies`: a pattern for the files whose bytes may differ, such as those that hold the time.
import {
  copyFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { tarOf, zipOf } from "./archives.js";
import { eventsPath, newFolder, unpack } from "./files.js";
import { range, scalars, unpackLog, writeLog } from "./logs.js";
import { limitWith } from "./reports.js";
import { record, scalar } from "./writer.js";

const TENSORS = [
  {
    name: "floats",
    dtype: "float64",
    shape: [6],
    data: Float64Array.of(0.1, -0, 1e21, 5e-324, 1234.125, NaN),
  },
  { name: "ties", dtype: "float32", shape: [3], data: Float32Array.of(1234567.5, 0.00009999999, -9999999.5) },
  { name: "big", dtype: "int64", shape: [], data: BigInt64Array.of(-(2n ** 63n)) },
  { name: "words", dtype: "string", shape: [2], data: ["a\n\x01\u202e", "数"] },
  scalar("red\x1b[31m\nline 😀", 1),
];

/** Gives the folder of the trials that the cases name. */
export function makeData() {
  const data = newFolder();
  unpack("pytorch-blowup", data);
  record({ folder: join(data, "odd"), patterns: { broken: "(" }, steps: [{ step: 3, tensors: TENSORS }] });

  const runs = join(data, "runs");
  mkdirSync(runs);
  for (const [name, losses] of Object.entries({ good: [2, 1, 0.5], bad: [2, 1, NaN] }))
    record({
      folder: join(runs, name),
      steps: losses.map((loss, step) => ({ step, tensors: [scalar("loss", loss)] })),
    });
  truncateSync(join(unpack("unfinished", runs), eventsPath(1)), 10);

  for (const name of ["pytorch-blowup", "odd", "runs"])
    zipOf(join(data, name), "plain", join(data, `${name}.zip`));
  copyFileSync(join(data, "odd.zip"), join(data, "...zip"));
  renameSync(tarOf(runs), join(data, "runs.tar.gz"));
  for (const suffix of ["zip", "tar.gz"])
    writeFileSync(join(data, `cut.${suffix}`), readFileSync(join(data, `runs.${suffix}`)).subarray(0, 300));
  unpackLog("keras", data);
  writeLog({ "events.out.tfevents.1": scalars("noise", range(0, 6000), Math.sin) }, join(data, "long"));
  writeLog(
    { "events.out.tfevents.1": scalars("loss", [0, 1]), "events.out.tfevents.2": scalars("loss", [2]) },
    join(data, "lone"),
  );
  mkdirSync(join(data, "loop"));
  symlinkSync("../runs/good", join(data, "loop/good"));
  symlinkSync(".", join(data, "loop/again"));
  const config = { baseline: "runs/good", rules: { AllZero: { tensor_regex: "é|loss", threshold: 1e-7 } } };
  writeFileSync(join(data, "checks.json"), `\ufeff${JSON.stringify(config)}`, "utf16le");
  writeFileSync(join(data, "notes.txt"), "notes");
  writeFileSync(join(data, "page.zip"), "\n<html>");
  return data;
}

export const CASES = [
  ["--help", 0, /^Usage: trialscope <command>.*\n {2}series <trial> <name> +show/s],
  ["value --help", 0, /--step <n> +the step \(required\)/],
  ["--version", 0, /^\d+\.\d+\.\d+\n$/],
  ["serie x", 2, /unknown command 'serie'. Did you mean series\?/],
  ["info x --jsn", 2, /unknown option '--jsn'. Did you mean --json\? See "trialscope info --help"/],
  ["info x y", 2, /too many arguments/],
  ["series x loss --mode=test", 2, /Give one of TRAIN, EVAL, PREDICT, GLOBAL/],

  ["info nowhere", 2, /nowhere: there is no such folder/],
  ["info DATA/notes.txt", 2, /this is a file, and a trial is a folder/],
  ["info DATA/cut.zip", 2, /cut.zip: this zip file is cut short or damaged/],
  ["info DATA/cut.tar.gz", 2, /cut.tar.gz: it is cut short/],
  ["info URL/nowhere", 2, /404/],
  ["info URL/nowhere.zip", 2, /the server has no such file/],
  ["info URL/page.zip", 2, /this is a web page, not an archive/],

  ["info @pytorch-blowup", 0, /Steps +8, from 0 to 7/],
  ["info @runs --json", 0, /"run": "(runs\/)?unfinished"/],
  ["info DATA/runs.tar.gz --run good", 0, /runs.tar.gz\/runs\/good/],
  ["info DATA/runs.tar.gz/runs/good", 0, /runs.tar.gz\/runs\/good\n.*Steps +3,/s],
  ["info DATA/odd.zip/odd/", 0, /Steps +1,/],
  ["info DATA/runs.zip/nowhere", 2, /runs.zip\/nowhere: there is no such folder/],
  ["info DATA/odd", 0, /the pattern "\(" of "broken" cannot be used \(unterminated group\)/],
  ["info DATA/loop --json", 0, /^{\n {2}"runs": \[\n {4}{\n {6}"run": "good"(?!.*"run")/s],

  ["tensors @pytorch-blowup --collection weights --regex fc2", 0, /Net_fc2.weight +float32 +\[10, 12\]/],
  ["tensors DATA/odd", 0, /red\\u001b\[31m\\u000aline 😀 +float32/],
  ["tensors DATA/runs --regex [", 2, /"\[" is not a valid pattern/],

  ["runs @runs", 0, /^run +verdict +step .*loss.*\n\S*bad +failed: .* nan\b.*\n\S*good +\w+ +2 +0\.5\b/],
  [
    "runs DATA/runs --csv",
    0,
    /^run,verdict,trouble,step,loss\r\nbad,failed,[^,]+,2,nan\r\ngood,passed,,2,0\.5\r/,
  ],
  [
    "runs DATA/keras --all --json",
    0,
    /"name": "epoch_loss",\s+"mode": "EVAL",\s+"kind": "loss",\s+"goal": "min"/,
  ],
  ["runs DATA/runs --csv --json", 2, /Give --json or --csv/],
  ["runs DATA/nowhere", 2, /there is no such folder/],
  ["series @runs loss", 0, /2 +nan\n.*good:\n/s],
  ["series DATA/pytorch-blowup Net_fc1.weight --json", 0, /"step": \[0,1,2,3,4,5,6,7\]/],
  ["series DATA/lone/events.out.tfevents.1 loss", 0, /^step +value\n +0 +0\n +1 +1\n$/],
  ["series DATA/keras epoch_loss", 0, /step +mode +value/],

  ["value @odd floats --step 3 --json", 0, /\[0.1,-0.0,1e\+21,5e-324,1234.125,"nan"\]/],
  ["value DATA/odd ties --step 3", 0, /\[ *1234568, 9.999999e-5, +-10000000\]/],
  ["value DATA/odd big --step 3", 0, /\n-9223372036854775808\n/],
  ["value DATA/odd words --step 3", 0, /\["a\\n\\u0001\\u202e", "数"\]/],
  ["value DATA/runs loss --step 0", 2, /value takes one run, and there are 3 here/],

  ["check @runs", 1, /runs\/bad\nFailed: 1 error.*\nFailed: 3 runs, 2 failed/s],
  ["check DATA/runs --run good --run bad --format junit -o out/checks.xml", 1, /Failed: 2 runs/],
  ["check DATA/pytorch-blowup --follow --format markdown", 1, /### Error: FirstNonFinite/],
  ["check DATA/runs/bad --config DATA/checks.json --json", 1, /"rule": "RunDrift".*"threshold": 1e-7/s],
  [
    "check DATA/runs --run d$ --baseline nowhere",
    2,
    /bad\nNo verdict.*Opening\n +nowhere: there is no such/s,
  ],
  ["check DATA/odd --rule AllZero:tensor_regex=(", 2, /"\(" is not a valid pattern/],
  ["diff DATA/runs/bad URL/runs/good", 1, /^loss parts from the baseline at .*step 2/],
  ["diff DATA/runs.zip/runs/bad DATA/runs.zip/runs/good", 1, /^loss parts from the baseline/],
  ["rules dead_relu", 0, /^DeadRelu is a warning.*\nCondition: .*\n +threshold_layer +\d+/s],

  ["export @runs -o all.csv", 0, /Wrote all.csv: \d+ points of \d+ series, from 3 runs/],
  ["export DATA/odd -o - --format jsonl", 0, /"name":"red\\u001b\[31m\\nline 😀"/],
  ["export DATA/pytorch-blowup -o all.parquet --steps 2:", 0, /Wrote all.parquet/],
  ["export DATA/keras -o log --format tensorboard", 0, /Wrote log/],
  ["export DATA/odd -o DATA/notes.txt --format tensorboard", 2, /needs a new or empty folder/],
  ["export DATA/runs -o /dev/full --format csv", 2, /full: it cannot be written \(no space left on device/],

  ["verify @runs", 1, /unfinished: events\/0+1\/.*cut short/],

  ["index pytorch-blowup --jobs 2", 0, /^Indexed 8 steps/, { copy: "pytorch-blowup", varies: /journal/ }],
  ["index runs/unfinished --json", 0, /"skipped": 1.*cut short/s, { copy: "runs", varies: /journal/ }],
  ["index runs", 2, /inside it: bad, good, unfinished\./, { copy: "runs" }],
  ["index DATA/runs.zip", 2, /Unpack the archive/],

  ["pack @runs --run bad -o report.html", 0, /^Wrote report\.html .* no stored values/],
  ["pack @runs --run bad|good -o report.html", 0, /^Wrote report\.html .* has 2 runs\./],
  ["pack DATA/runs -o report.html", 0, /has 3 runs\..* of 1 run had problems/, { varies: /report/ }],
  ["pack DATA/runs -o runs.zip", 0, /has 3 runs/, { varies: /runs\.zip/ }],
  ["pack DATA/runs -o report.html --max-size .1", 2, /the table of 3 runs\. Raise --max-size to .* --run/],
  [`pack DATA/long -o report.html --max-size ${limitWith(0.02)}`, 0, /of the 6,000 points of 1 curve\./],
  ["pack DATA/pytorch-blowup -o run.zip --with-data", 0, /training data/, { varies: /run\.zip/ }],
  ["pack runs.zip --run bad -o ./runs.zip", 2, /this is what is being packed/, { copy: "runs.zip" }],
  ["pack DATA/...zip -o run.zip", 0, /^Wrote run\.zip/, { varies: /run\.zip/ }],
  ["pack DATA/odd -o report.html --max-size .1", 2, /0\.1 MB cannot hold the viewer/],

  ["view nowhere", 2, /nowhere: there is no such folder/],
];
