// The hyperparameters that trainers leave beside a log, or in its text. tests/integration/sweeps has the real writers.
import assert from "node:assert/strict";
import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { findRuns, openSweep } from "trialscope";
import { zipOf } from "../support/archives.js";
import { output } from "../support/cli.js";
import { newFolder } from "../support/files.js";
import { double, eventFile, range, scalars, sized, summary, tensor, writeLog } from "../support/logs.js";
import { filesUnder, memorySource } from "../support/memory-source.js";
import { openInWasm, READERS } from "../support/readers.js";
import { dataOf, openReport } from "../support/reports.js";
import { startPythonServer, startView, trialAddressIn } from "../support/servers.js";
import { PLAIN_YAML, PYTHON_JSON, PYTHON_YAML, TABLE } from "../support/settings.js";

const text = (tag, content) => summary(`${tag}/text_summary`, 0, tensor(7, [1], sized(8, content), "text"));

function logged(settings) {
  const entries = Object.entries(settings).map(([key, value]) =>
    sized(1, sized(1, key), sized(2, typeof value === "number" ? double(2, value) : sized(3, value))),
  );
  const plugin = sized(1, sized(1, "hparams"), sized(2, sized(3, ...entries)));
  return summary("_hparams_/session_start_info", 0, sized(9, plugin));
}

function logWith(files, events = [], folder = undefined) {
  const beside = Object.entries(files).map(([path, content]) => [path, [Buffer.from(content)]]);
  const loss = scalars("ray/tune/loss", range(1, 4), (step) => 1 / step);
  return writeLog({ [eventFile()]: [events, loss], ...Object.fromEntries(beside) }, folder);
}

const results = (...losses) =>
  losses.map((loss, at) => `{"reward": NaN, "loss": ${loss}, "training_iteration": ${at + 1}}\n`).join("");

const utf16 = (content) => Buffer.from(`\ufeff${content}`, "utf16le");
const many = Object.fromEntries(range(0, 9000).map((label) => [label, "x"]));

const READINGS = {
  "Python's objects": [
    { "hparams.yaml": PYTHON_YAML },
    [],
    {
      ...{ "args.betas": "[0.9,0.999]", "args.root": "/data/digits", same: "[0.9,0.999]", device: "cuda" },
      ...{ optimizer: "torch.optim.adam.Adam", offset: -2, ratio: 0.5, "ordered.a": 1, "ordered.2": "b" },
      ...{ "dotted.depth": 3, "head.width": 16, "head.class": "Head", norm: "LayerNorm", "cfg.size": 7 },
    },
  ],
  "YAML's scalars and merge keys": [
    { ".hydra/config.yaml": PLAIN_YAML },
    [],
    {
      ...{ "base.lr": 1e-5, "base.decay": 0.5, "base.steps": 1e5, "tuned.lr": -150, "tuned.decay": 0.5 },
      ...{ "tuned.steps": 1e5, flags: '[true,false,null,"no"]', clip: "inf", stamp: "20240101_1200" },
      ...{ seed: "12345678901234567890", on: "café", empty: "{}" },
    },
  ],
  "Python's JSON": [
    { "params.json": PYTHON_JSON },
    [],
    { clip: "-inf", gap: "nan", note: 'NaN " 😀', "net.sizes": "[1,2]" },
  ],
  "files as Windows saves them": [
    { "args.json": utf16('{"a": 1}'), "config.json": '\ufeff{"b": 2}\r\n', "config.yaml": "\ufeffc: 3\r\n" },
    [],
    { a: 1, b: 2, c: 3 },
  ],
  "the Trainer's texts, with its model's file": [
    { "config.json": JSON.stringify({ id2label: many, width: 8 }) },
    [text("args", '{"cache": false, "lr": 5e-05}'), text("model_config", '{"cache": true, "width": 8}')],
    { cache: false, lr: 5e-5, width: 8, id2label: "9000 items" },
  ],
  "a table, and texts that hold no settings": [
    {},
    [text("hyperparameters", TABLE), text("config", "See the {wiki}."), text("sample", '{"a": 1}')],
    { env_id: "CartPole-v1", learning_rate: 0.00025, anneal: true },
  ],
  "numbers as text": [
    {},
    [logged({ "opt/lr": "1e-05", size: "32", rate: "0.10", python: "3.10", id: "007", hash: "12e4567" })],
    { "opt/lr": 1e-5, size: 32, rate: 0.1, python: "3.10", id: "007", hash: "12e4567" },
  ],
  "one setting from several sources": [
    {
      "hparams.yaml": "{lr: 1, opt: {betas: [1, 2], on: true}, stages: [{a: 1}], head: {width: 2}}",
      "config.yaml": "{seed_everything: 3, model: {lr: 1}}",
    },
    [logged({ lr: 2, "opt/betas": "(1, 2)", "opt/on": 1, "stages/0/a": 1, head: "<Head at 0x7f>", late: 4 })],
    {
      ...{ lr: 2, "opt.betas": "[1,2]", "opt.on": true, stages: '[{"a":1}]', "head.width": 2 },
      ...{ seed_everything: 3, late: 4 },
    },
  ],
  secrets: [
    {
      "config.yaml": `{hub_token: a, wandb: {apiKey: b}, password: 1234, db: "pg://me:c@host/x", use_auth_token: true,
        key: hf_abcdefghijKLMNOPQRST12, argv: [--api-key, d, --lr], jobs: [{secret: e}], url: "/get?token=f",
        pad_token: <pad>, d_token: 192, sort_key: loss, max_tokens: 9, token: null, model: hf_bert_base_uncased}`,
    },
    [logged({ args: "Namespace(lr=1, api_key='g')" })],
    {
      ...{
        hub_token: "***",
        "wandb.apiKey": "***",
        password: "***",
        db: "pg://***@host/x",
        use_auth_token: true,
      },
      ...{
        key: "***",
        argv: '["--api-key","***","--lr"]',
        jobs: '[{"secret":"***"}]',
        url: "/get?token=***",
      },
      ...{ pad_token: "<pad>", d_token: 192, sort_key: "loss", max_tokens: 9, token: "None" },
      ...{ model: "hf_bert_base_uncased", args: "Namespace(lr=1, api_key='***')" },
    },
  ],
  "empty files": [{ "hparams.yaml": "{}\n", "config.yaml": "# nothing\n", "args.yaml": "" }, [], {}],
};

const laughs = range(1, 12).map((at) => `a${at}: &a${at} [${Array(9).fill(`*a${at - 1}`)}]`);
const BROKEN = [
  ["hparams.yaml", "lr: 1\nsizes: [1, 2", /^invalid YAML at line 3: did not find expected/],
  ["params.json", '{"lr": 0.', /^invalid JSON at byte/],
  ["args.yaml", "- 1", /is not a mapping/],
  ["opt.yaml", `a0: &a0 x\n${laughs.join("\n")}`, /aliases expand past the limit/],
  ["params.yaml", `a: ${"[".repeat(5000)}`, /nested over the limit of 100/],
  ["config.yaml", `a: ${"x".repeat(300_000)}`, /over the limit of 256 KiB/],
  ["config.yml", Buffer.of(0x80, 2, 0), /is not text/],
];

for (const [name, open] of Object.entries(READERS))
  describe(name, () => {
    for (const [what, [files, events, expected]] of Object.entries(READINGS))
      test(what, async (t) => {
        const trial = await open(t, logWith(files, events));
        assert.deepEqual([await trial.hyperparameters(), (await trial.info()).problems], [expected, []]);
      });

    test("a broken file costs only itself", async (t) => {
      const trial = await open(t, logWith({ ...Object.fromEntries(BROKEN), "args.json": '{"a": 1}' }));
      assert.deepEqual(await trial.hyperparameters(), { a: 1 });
      const { problems } = await trial.info();
      assert.equal(problems.length, BROKEN.length);
      for (const [path, , cause] of BROKEN)
        assert.match(problems.find(({ file }) => file === path).cause, cause);
      const { ok, results } = await trial.check({ rules: ["RecordingHealth"], strict: true });
      assert.deepEqual([ok, results[0].outcome], [true, "passed"]);
      assert.match(results[0].notes[0], /^hparams.yaml: invalid YAML .* Mend the file/);
    });

    test("Ray Tune's results tell of a loss that stays NaN", async (t) => {
      const folder = logWith({ "params.json": "{}", "result.json": `${results(1, "NaN", 1)}{"loss": Na` });
      const trial = await open(t, folder);
      const found = async () => (await trial.check({ rules: ["FirstNonFinite"] })).results[0].findings;
      assert.deepEqual(await found(), []);
      const padded = `{"loss": NaN, "config": "${"x".repeat(70_000)}", "training_iteration": 5}\n`;
      appendFileSync(join(folder, "result.json"), `N, "training_iteration": 4}\n{"other": 1}\n${padded}`);
      await trial.refresh();
      const [{ tensor, message }] = await found();
      assert.deepEqual([tensor, message], ["ray/tune/loss", "ray/tune/loss has been NaN since step 4."]);
      appendFileSync(join(folder, "result.json"), '{"loss": 1, "training_iteration": 6}\n');
      await trial.refresh();
      assert.deepEqual(await found(), []);
    });
  });

test("a run and its sweep follow a file that comes, changes, breaks and goes", async (t) => {
  const root = newFolder();
  const path = join(logWith({}, [], join(root, "a")), "hparams.yaml");
  const [trial, sweep] = [await openInWasm(t, join(root, "a")), await openSweep(root)];
  t.after(() => sweep.close());
  let [{ fingerprint }] = await sweep.runs();
  const tail = `\n# ${"the same ".repeat(20)}`;
  for (const [content, expected] of [
    [`lr: 1${tail}`, { lr: 1 }],
    [`lr: 2${tail}`, { lr: 2 }],
    ["[", {}],
    [null, {}],
  ]) {
    if (content === null) rmSync(path);
    else writeFileSync(path, content);
    await trial.refresh();
    const [run] = await sweep.runs();
    assert.deepEqual([await trial.hyperparameters(), run.hyperparameters], [expected, expected]);
    assert.equal((await trial.info()).problems.length, Number(content === "["));
    assert.notEqual(run.fingerprint, fingerprint);
    fingerprint = run.fingerprint;
  }
});

test("what Ray Tune and Stable-Baselines3 log of themselves is bookkeeping", async (t) => {
  const own = ["done", "time_this_iter_s", "iterations_since_restore", "perf/cpu"].map(
    (name) => `ray/tune/${name}`,
  );
  const sweep = await openSweep(
    logWith(
      {},
      [...own, "time/fps"].flatMap((tag) => scalars(tag, [1])),
    ),
  );
  t.after(() => sweep.close());
  const [{ metrics }] = await sweep.runs();
  assert.deepEqual(
    metrics.filter((each) => !each.bookkeeping).map(({ name }) => name),
    ["ray/tune/loss"],
  );
});

test("only a file that is listed is asked for, and no later than the events", async (t) => {
  const sources = [{}, { "hparams.yaml": "a: 1", "result.json": "{}" }].map((files) =>
    memorySource(logWith(files)),
  );
  for (const source of sources) await openInWasm(t, source);
  assert.deepEqual(
    sources[1].reads.filter((path) => !sources[0].reads.includes(path)),
    ["hparams.yaml"],
  );
  assert.deepEqual(
    sources[0].reads.filter((path) => /ya?ml$|(params|args|config|result)\.json$/.test(path)),
    [],
  );
  assert.equal(sources[1].rounds, sources[0].rounds);
});

test("they come over HTTP, in a zip and in a dropped folder", async (t) => {
  const folder = logWith({ "hparams.yaml": "a: 1", ".hydra/config.yaml": "b: 2" });
  const dropped = [...filesUnder(folder)].map(([path, bytes]) =>
    Object.assign(new File([bytes], path.split("/").at(-1)), { webkitRelativePath: `run/${path}` }),
  );
  const served = [await startPythonServer(t, folder), trialAddressIn(await startView(t, folder))];
  for (const source of [...served, zipOf(folder), dropped])
    assert.deepEqual(await (await openInWasm(t, source)).hyperparameters(), { a: 1, b: 2 }, String(source));
});

test("a job's folder with its settings is the run of the one log below it", async (t) => {
  const root = newFolder();
  const files = {
    "hydra/.hydra/config.yaml": "model: {lr: 1}\nseed: 2",
    "hydra/logs/version_0/hparams.yaml": "lr: 1",
    "hydra/logs/train.log": "",
    "script/args.json": '{"lr": 3}',
    "project/config.yaml": "lr: 4",
    "folds/.hydra/config.yaml": "lr: 5",
  };
  writeLog(
    Object.fromEntries(Object.entries(files).map(([path, text]) => [path, [Buffer.from(text)]])),
    root,
  );
  const logs = ["hydra/logs/version_0", "script/tb/train", "project/tb/first", "folds/0", "folds/1"];
  for (const log of logs) logWith({}, [], join(root, log));
  const found = {};
  for (const { path } of await findRuns(root))
    found[path] = await (await openInWasm(t, join(root, path))).hyperparameters();
  const hydra = { lr: 1, seed: 2 };
  assert.deepEqual(found, { hydra, script: { lr: 3 }, "project/tb/first": {}, "folds/0": {}, "folds/1": {} });

  const page = join(newFolder(), "report.html");
  output("pack", join(root, "hydra"), "-o", page);
  assert.deepEqual(await (await openReport(t, page)).trial.hyperparameters(), hydra);
  const live = await READERS.native(t, join(root, "hydra"));
  const below = join(root, logs[0]);
  writeLog(
    { [`loss_val/${eventFile()}`]: scalars("loss", [1, 2], () => 1), "hparams.yaml": [Buffer.from("\n[")] },
    below,
  );
  await live.refresh();
  assert.deepEqual((await live.tensorNames()).toSorted(), ["loss/val", "ray/tune/loss"]);
  assert.equal((await live.info()).problems[0].file, "logs/version_0/hparams.yaml");
});

test("a report keeps them and Ray Tune's NaN, but no secret of a file", async (t) => {
  const files = { "params.json": '{"a": {"b": [1], "token": "hunter2"}}', "result.json": results(1, "NaN") };
  const folder = logWith(files, [
    logged({ "a/b": "[1]", "a/token": "hunter2" }),
    text("args", '{"c": 3, "password": "hunter2"}'),
  ]);
  const page = join(newFolder(), "report.html");
  for (const options of [[], ["--with-data"]]) {
    output("pack", folder, "-o", page, ...options);
    const { trial } = await openReport(t, page);
    assert.deepEqual(await trial.hyperparameters(), {
      "a.b": "[1]",
      "a.token": "***",
      c: 3,
      password: "***",
    });
    assert.equal((await trial.check()).ok, false);
    assert.equal(dataOf(page).includes("hunter2"), options.length > 0); // --with-data copies the events whole
    rmSync(page);
  }
});
