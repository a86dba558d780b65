// What `trialscope pack` keeps of logs and sweeps that do not fit, and what it says of the rest.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { openSweep } from "trialscope";
import { nanFrom, ruinedSteps } from "../support/checks.js";
import { output, run } from "../support/cli.js";
import { newFolder } from "../support/files.js";
import * as log from "../support/logs.js";
import { openInWasm as open } from "../support/readers.js";
import { dataOf, limitWith, openPacked, openReport, runsOf } from "../support/reports.js";
import { record, scalar, vector } from "../support/writer.js";

const { range, scalars, sized, whole } = log;
const noise = (step) => Math.abs(Math.sin(step * 12.9898) * 43758.5453) % 1;
const falling = (step) => 1 + 9 / (1 + step / 100) + noise(step) / 10;
const numberIn = (text) => Number(text.replaceAll(",", ""));

function packed(folder, megabytes, ...options) {
  const path = join(newFolder(), "report.html");
  const { status, stdout, stderr } = run(
    "pack",
    folder,
    "-o",
    path,
    "--max-size",
    limitWith(megabytes),
    ...options,
  );
  assert.ok(statSync(path).size <= 1e6 * limitWith(megabytes));
  const said = /\)\. (.*)\n/.exec(stdout)[1];
  assert.ok(readFileSync(path, "utf8").includes(`<span slot="notice">${said}</span>`));
  return { path, said, status, stderr };
}

async function pointsOf(trial, name) {
  const { step, max, value = max } = await trial.series(name);
  return new Map([...step].map((each, row) => [each, value[row]]));
}

/** Holds each point of a copy to the original's, and counts those that it lacks. */
async function lossesOf(copy, original, names) {
  const losses = { lost: 0, points: 0, thinned: 0, dropped: 0 };
  const held = await copy.tensorNames();
  for (const name of names) {
    const all = await pointsOf(original, name);
    const kept = held.includes(name) ? await pointsOf(copy, name) : new Map();
    for (const [step, value] of kept) assert.equal(value, all.get(step));
    if (kept.size === 0) losses.dropped++;
    if (kept.size === 0 || kept.size === all.size) continue;
    losses.lost += all.size - kept.size;
    losses.points += all.size;
    losses.thinned++;
  }
  return losses;
}

function lossesSaid(said, noun) {
  const [, ...thinning] = new RegExp(`([\\d,]+) of the ([\\d,]+) \\w+ of (\\d+) ${noun}`).exec(said) ?? [];
  const [lost = 0, points = 0, thinned = 0] = thinning.map(numberIn);
  const dropped = Number(new RegExp(`[:;] (\\d+) (other )?${noun}`).exec(said)?.[1] ?? 0);
  return { lost, points, thinned, dropped };
}

describe("a log that does not fit", () => {
  const [SPIKE, DIP, NANS] = [7777, 4321, [9001, 9002, 11003]];
  const lossAt = (step) => (NANS.includes(step) ? NaN : ({ [SPIKE]: 99, [DIP]: 0.5 }[step] ?? falling(step)));
  const others = range(0, 8).map((at) => `layer${at}/rms`);
  const picture = (step) => Uint8Array.from(range(0, 3000), (at) => 256 * noise(step * 3000 + at));
  const histogram = (step) => log.buckets(range(0, 30).map((at) => [at, at + noise(step + at), 9]));
  const folder = log.writeLog({
    [log.eventFile()]: [
      others.flatMap((name, at) => scalars(name, range(0, 2000), (step) => noise(step + 2000 * at))),
      range(0, 40).map((step) =>
        log.summary("sample", step, sized(4, whole(1, 1), whole(2, 1), sized(4, picture(step)))),
      ),
      range(0, 40).map((step) => log.summary("weights", step, histogram(step))),
      scalars("loss", range(0, 12000), lossAt),
      scalars("val/accuracy", range(0, 50), (step) => step / 50),
    ],
  });
  const KINDS = {
    curve: ["loss", "val/accuracy", ...others],
    histogram: ["weights"],
    "image tag": ["sample"],
  };

  async function trimmed(t, megabytes) {
    const { path, said } = packed(folder, megabytes, "--with-data");
    const [{ trial, report }, original] = [await openReport(t, path), await open(t, folder)];
    const losses = {};
    for (const [noun, names] of Object.entries(KINDS)) {
      losses[noun] = await lossesOf(trial, original, names);
      assert.deepEqual(lossesSaid(said, noun), losses[noun], said);
    }
    assert.deepEqual(report.results, (await original.check()).results);
    assert.deepEqual([(await trial.info()).problems, (await trial.verify()).ok], [[], true]);
    return { trial, original, report, losses };
  }

  test("thins a curve that alone is too large, and keeps its telling points", async (t) => {
    const { trial, report, losses } = await trimmed(t, 0.03);
    const loss = await pointsOf(trial, "loss");
    assert.ok(loss.size > 1000 && loss.size < 12000, `${loss.size} points`);
    const named = report.results.flatMap(({ findings }) => findings.map(({ step }) => step));
    assert.ok(named.includes(NANS[0]));
    for (const step of [0, SPIKE, DIP, ...NANS, NANS[0] - 1, 11999, ...named])
      assert.ok(loss.has(step), step);
    assert.equal((await pointsOf(trial, "val/accuracy")).size, 50);
    assert.deepEqual(
      [losses.curve.dropped, losses.histogram.dropped, losses["image tag"].dropped],
      [0, 1, 1],
    );
  });

  test("keeps the loss whole before other numbers", async (t) => {
    const { trial, losses } = await trimmed(t, 0.09);
    assert.deepEqual([(await pointsOf(trial, "loss")).size, losses.curve.thinned], [12000, others.length]);
  });

  test("gives what is left to images, once curves and histograms are whole", async (t) => {
    const { trial, original, losses } = await trimmed(t, 0.22);
    assert.deepEqual([losses.curve.lost, losses.histogram.lost, losses["image tag"].thinned], [0, 0, 1]);
    assert.deepEqual(await trial.histograms("weights"), await original.histograms("weights"));
    assert.deepEqual(await trial.images("sample", 39), await original.images("sample", 39));
  });

  test("has no images without --with-data, however much room there is", async (t) => {
    const { path, said } = packed(folder, 0.3);
    assert.doesNotMatch(said, /Left out/);
    assert.ok(!dataOf(path).includes(Buffer.from(picture(39))));
    const { notShown } = await (await openReport(t, path)).trial.info();
    assert.deepEqual(notShown, [{ kind: "left out by pack", names: ["sample"] }]);
  });
});

describe("a sweep", () => {
  const SECRET = "hunter2";
  const folder = join(newFolder(), "sweep");
  const setting = (key, value) => sized(1, sized(1, key), sized(2, value));
  const session = (...settings) =>
    log.summary(
      "_hparams_/session_start_info",
      0,
      sized(9, sized(1, sized(1, "hparams"), sized(2, sized(3, ...settings)))),
    );
  const logs = range(0, 6).map((at) => `logs/run${at}`);
  logs.forEach((name, at) => {
    const lossAt = (step) => (at === 4 && step >= 2990 ? NaN : falling(step + at));
    const files = {
      [log.eventFile()]: [log.header(1.7e9), scalars("loss", range(0, 3000), lossAt)],
      [`error_val/${log.eventFile()}`]: [
        log.header(1.7e9),
        scalars("error", range(0, 5), (step) => 1 / (1 + step)),
      ],
      [`1700000001.5/${log.eventFile(1)}`]: [
        log.header(1.7e9 + 1.5),
        session(setting("lr", log.double(2, at / 10)), setting("hub_token", sized(3, SECRET))),
        log.summary("_hparams_/session_end_info", 0, sized(9, sized(1, sized(1, "hparams")))),
      ],
    };
    log.writeLog(files, join(folder, name));
    writeFileSync(join(folder, name, "hparams.yaml"), `depth: ${at}\napi_key: ${SECRET}\n`);
  });
  const hidden = vector("label", [61234]);
  const steps = ruinedSteps(8, 5, nanFrom("norm_output_0"));
  record({
    folder: join(folder, "trial"),
    steps: steps.map((step) => ({ ...step, tensors: [...step.tensors, hidden] })),
  });

  async function tableOf(source) {
    const sweep = await openSweep(source);
    const [summaries, verdicts] = [await sweep.runs(), await sweep.verdicts()];
    await sweep.close();
    return summaries.map((summary, at) => ({ summary, verdict: verdicts[at].verdict }));
  }

  /** The trial's label is a scalar that gives data away. */
  const comparable = ({ summary, verdict }) => ({
    ...summary,
    fingerprint: 0,
    metrics: summary.metrics.filter(({ name }) => name !== hidden.name),
    verdict,
  });

  test("has the folder's table in a report and in a zip, with no secret and no path", async () => {
    const table = (await tableOf(folder)).map(comparable);
    assert.deepEqual(table[1].hyperparameters, { lr: 0.1, hub_token: "***", depth: 1, api_key: "***" });
    const { path } = packed(folder, 0.05);
    const zip = join(newFolder(), "copy.zip");
    assert.match(output("pack", folder, "-o", zip), /has 7 runs\. Of a log it holds .* Of a trial it holds/);
    assert.deepEqual(runsOf(path).map(comparable), table);
    assert.deepEqual((await tableOf(zip)).map(comparable), table);
    for (const bytes of [dataOf(path), readFileSync(zip)])
      for (const secret of [SECRET, folder, "61234"]) assert.ok(!bytes.includes(secret), secret);
  });

  test("keeps the runs that went wrong whole, and shares the rest evenly", async (t) => {
    const { path, said } = packed(folder, 0.07);
    const counts = [];
    for (const each of runsOf(path).slice(0, logs.length)) {
      const { trial } = await openPacked(t, each);
      const original = await open(t, join(folder, each.summary.path));
      const losses = await lossesOf(trial, original, await original.tensorNames());
      assert.deepEqual(lossesSaid(each.notice ?? "", "curve"), losses);
      assert.deepEqual(await trial.hyperparameters(), await original.hyperparameters());
      counts.push(3000 - losses.lost);
    }
    assert.deepEqual(counts.splice(4, 1), [3000]);
    assert.ok(Math.max(...counts) < Math.min(3000, 1.1 * Math.min(...counts)), String(counts));
    const lost = counts.reduce((sum, count) => sum + 3000 - count, 0);
    assert.deepEqual(lossesSaid(said, "curve"), { lost, points: 15000, thinned: 5, dropped: 0 });
    assert.equal((await (await openPacked(t, runsOf(path).at(-1))).trial.trace(5)).tensors.length, 11);
  });

  test("is judged by the rules that were given, without the baseline's path", () => {
    const options = ["--run", "run[45]", "--rule", "LossNotDecreasing", "--baseline", join(folder, logs[0])];
    const { path } = packed(folder, 0.2, ...options);
    const { runs } = JSON.parse(run("check", folder, ...options, "--json").stdout);
    const outcomes = ({ results }) => results.map(({ rule, outcome }) => [rule, outcome]);
    assert.deepEqual(
      runsOf(path).map(({ report }) => outcomes(report)),
      runs.map(outcomes),
    );
    assert.ok(!dataOf(path).includes(folder));
  });
});

test("a run that cannot be read costs only itself", async (t) => {
  const folder = newFolder();
  log.writeLog({ [`good/${log.eventFile()}`]: scalars("loss", range(0, 9), falling) }, folder);
  mkdirSync(join(folder, "bad/digest"), { recursive: true });
  for (const name of ["events", "index", "collections"]) mkdirSync(join(folder, "bad", name));
  writeFileSync(join(folder, "bad/digest/roster"), "not a roster");
  const { path, said, status, stderr } = packed(folder, 0.1);
  assert.deepEqual([status, stderr.includes(join(folder, "bad"))], [2, true]);
  assert.match(said, /has 1 run, and no data of 1 more that could not be read/);
  const [bad, good] = runsOf(path);
  assert.deepEqual([bad.summary.error.slice(0, 3), bad.verdict.standing], ["bad", "no_verdict"]);
  assert.equal((await pointsOf((await openPacked(t, good)).trial, "loss")).size, 9);
  assert.ok(!dataOf(path).includes(folder));
  const zip = join(newFolder(), "runs.zip");
  assert.equal(run("pack", folder, "-o", zip).status, 2);
  assert.equal((await pointsOf(await open(t, zip), "loss")).size, 9);
});

test("a trial whose curves do not fit goes in as thinned curves, at the steps of its findings", async (t) => {
  const steps = range(0, 6000).map((step) => ({
    step: 2 * step,
    mode: "TRAIN",
    modeStep: step,
    tensors: [{ ...scalar("loss", step === 5000 ? NaN : falling(step)), statisticsOnly: true }],
  }));
  const { path, said } = packed(record({ steps }), 0.02);
  const { trial, report } = await openReport(t, path);
  const loss = await pointsOf(trial, "loss");
  assert.deepEqual(lossesSaid(said, "curve"), {
    lost: 6000 - loss.size,
    points: 6000,
    thinned: 1,
    dropped: 0,
  });
  assert.match(said, /everything except one worker's latest curves/);
  assert.deepEqual(
    [loss.get(report.results[0].findings[0].step), loss.get(5999)],
    [NaN, Math.fround(falling(5999))],
  );
});
