// By default, nothing that `trialscope pack` writes gives the training data away.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { findRuns } from "trialscope";
import { CLI, indexed, output, run } from "../support/cli.js";
import { range, watched } from "../support/digest.js";
import { eventsPath, newFolder, unpack } from "../support/files.js";
import * as log from "../support/logs.js";
import { openInWasm as open } from "../support/readers.js";
import { dataOf, openReport } from "../support/reports.js";
import { startUnlistedServer } from "../support/servers.js";
import { record, scalar, vector } from "../support/writer.js";

const SAMPLE = [1234.5, 2345.5, 3456.5, 4567.5, 5678.5, 6789.5];
const TEXT = "the patient said";
const SECRETS = [Buffer.from(Float32Array.from(SAMPLE).buffer), Buffer.from(TEXT)];

function unzipped(path) {
  const folder = newFolder();
  execFileSync("python3", ["-m", "zipfile", "-e", path, folder]);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  return Buffer.concat(files.map((file) => readFileSync(join(file.parentPath ?? file.path, file.name))));
}

const secretsIn = (path) => {
  const bytes = path.endsWith(".zip") ? unzipped(path) : dataOf(path);
  return SECRETS.filter((secret) => bytes.includes(secret)).length;
};

function packed(source, name, ...options) {
  const path = join(newFolder(), name);
  const { status, stdout, stderr } = run("pack", source, "-o", path, ...options);
  assert.equal(status, 0, stderr);
  return { path, said: stdout };
}

/** Gives the zip's trial and the report's. */
async function packedWithoutSecrets(t, folder) {
  assert.equal(secretsIn(packed(folder, "all.zip", "--with-data").path), SECRETS.length);
  const [zip, page] = ["run.zip", "run.html"].map((name) => packed(folder, name));
  for (const { path, said } of [zip, page]) {
    assert.equal(secretsIn(path), 0);
    assert.match(said, /This file holds .* and no .* --with-data/);
  }
  const trials = [await open(t, zip.path), (await openReport(t, page.path)).trial];
  for (const trial of trials) {
    const { valuesLeftOut, problems } = await trial.info();
    assert.deepEqual([valuesLeftOut, problems, (await trial.verify()).ok], [true, [], true]);
  }
  return trials;
}

async function assertSameStatistics(copy, original, names) {
  for (const name of names ?? (await original.tensorNames())) {
    assert.deepEqual(await copy.series(name), await original.series(name), name);
    assert.deepEqual(await copy.histograms(name), await original.histograms(name), name);
  }
}

describe("a trial", () => {
  const stepsOf = (first, end) =>
    range(first, end).map((step) => ({
      step,
      tensors: [
        { ...vector("net_input_0", SAMPLE), role: "input" },
        { ...vector("flatten_output_0", SAMPLE), role: "activation" },
        ...["mystery", "sample_weight", "full_shap/f0", "gradient/embedding"].map((name) =>
          vector(name, SAMPLE),
        ),
        { name: "prompt", dtype: "string", shape: [1], data: [TEXT] },
        scalar("loss", step + first / 8),
      ],
    }));
  const FORMS = {
    "with a digest": () => record({ steps: stepsOf(0, 3) }),
    "with none": () => record({ steps: stepsOf(0, 3), noDigest: true }),
    "whose digest lags": () => {
      const folder = indexed(record({ steps: stepsOf(0, 2), noDigest: true }));
      cpSync(record({ steps: stepsOf(2, 4), noDigest: true }), folder, { recursive: true });
      return folder;
    },
  };
  for (const [form, make] of Object.entries(FORMS))
    test(form, async (t) => {
      const folder = make();
      const copies = await packedWithoutSecrets(t, folder);
      const original = await open(t, indexed(folder));
      for (const copy of copies) {
        assert.deepEqual(await copy.steps(), await original.steps());
        assert.deepEqual(await copy.collections(), await original.collections());
        await assertSameStatistics(copy, original);
        await assert.rejects(copy.value("mystery", 1), {
          code: "not_found",
          message: /left out.*--with-data/,
        });
      }
    });

  test("with an earlier attempt", async (t) => {
    const folder = record({ steps: stepsOf(0, 4), dies: true });
    record({ folder, steps: stepsOf(2, 3), resume: true });
    await packedWithoutSecrets(t, folder);
    const { path } = packed(folder, "run.zip");
    for (const attempt of [0, 1])
      await assertSameStatistics(await open(t, path, { attempt }), await open(t, folder, { attempt }));
  });

  test("of several workers, from smdebug", async (t) => {
    const folder = unpack("pytorch-ddp");
    const copy = await open(t, packed(folder, "run.zip").path);
    const original = await open(t, indexed(folder));
    assert.deepEqual(await copy.timeline(), await original.timeline());
    assert.deepEqual(await copy.tensors(), await original.tensors());
    for (const worker of (await original.info()).workers)
      assert.deepEqual(
        await copy.overview("count", { worker, names: ["Net_fc1.weight"] }),
        await original.overview("count", { worker, names: ["Net_fc1.weight"] }),
      );
  });

  test("that is long, from a host that lists no folders", async (t) => {
    const steps = range(0, 2200).map((step) => ({
      step,
      tensors: [
        watched(scalar("loss", step)),
        { ...vector("net_input_0", SAMPLE), role: "input", statisticsOnly: step !== 2100 },
      ],
    }));
    const folder = record({ folder: join(newFolder(), "run"), steps });
    const path = join(newFolder(), "run.zip");
    const address = `${await startUnlistedServer(t, dirname(folder))}run/`;
    await promisify(execFile)(CLI, ["pack", address, "-o", path]);
    const copy = await open(t, path);
    assert.deepEqual([secretsIn(path), (await copy.verify()).ok], [0, true]);
    await assertSameStatistics(copy, await open(t, folder));
  });

  test("keeps only the shape of a batch so small that its statistics are its elements", async (t) => {
    const steps = range(0, 3).map((step) => ({
      step,
      tensors: [
        watched({ ...vector("net_input_0", [step === 2 ? NaN : 61, 175]), role: "input" }),
        watched({ ...vector("net_output_0", [step === 2 ? NaN : 0.25]), role: "activation" }),
        vector("label", [7]),
        watched({ ...vector("net.last_batch", [61, 175]), role: "buffer" }),
        scalar("accuracy", 0.5),
        watched({ ...vector("fc.bias", [3]), role: "bias" }),
      ],
    }));
    const copy = await open(t, packed(record({ steps }), "run.zip").path);
    for (const name of ["net_input_0", "net_output_0", "label", "net.last_batch"]) {
      assert.equal((await copy.tensorInfo(name, { step: 0 })).saved, "shape");
      assert.ok(!(await copy.series(name)).max.some(Number.isFinite), name);
    }
    assert.deepEqual([...(await copy.series("accuracy")).value], [0.5, 0.5, 0.5]);
    assert.deepEqual([...(await copy.series("fc.bias")).value], [3, 3, 3]);
    const [{ tensor, step }] = (await copy.check({ rules: ["FirstNonFinite"] })).results[0].findings;
    assert.deepEqual([tensor, step], ["net_input_0", 2]);
  });

  test("does not quote so small a batch in a report's findings", () => {
    const tensors = [
      watched({ ...vector("net_input_0", [-47, 183]), role: "input" }),
      watched({ ...vector("net_output_0", [NaN]), role: "activation" }),
    ];
    const folder = record({ steps: [{ step: 0, tensors }] });
    const textOf = ({ path }) => `${readFileSync(path)}${dataOf(path)}`;
    assert.match(
      textOf(packed(folder, "all.html", "--with-data")),
      /net_input_0, was finite: from -47 to 183/,
    );
    assert.match(textOf(packed(folder, "run.html")), /net_input_0, was finite\./);
    assert.doesNotMatch(textOf(packed(folder, "run.html")), /from -47/);
  });

  test("that is damaged says so", () => {
    const folder = record({ steps: stepsOf(0, 3), noDigest: true });
    rmSync(join(folder, eventsPath(1)));
    assert.match(packed(folder, "run.zip").said, /1 problem, so some of it may be missing/);
  });
});

const { sized, whole } = log;
const floats = (plugin) => log.tensor(1, [SAMPLE.length], sized(4, SECRETS[0]), plugin);

test("a TensorBoard log keeps its scalars and histograms, and nothing else", async (t) => {
  const text = (plugin) => log.tensor(7, [], sized(8, TEXT), plugin);
  const leftOut = {
    picture: sized(4, whole(1, 1), whole(2, 1), sized(4, SECRETS[0])),
    pictures: log.tensor(7, [3], Buffer.concat(["1", "1", TEXT].map((each) => sized(8, each))), "images"),
    sound: sized(6, sized(4, SECRETS[0])),
    words: text("text"),
    "bare words": text(),
    tensor: floats(),
    "no scalar": floats("scalars"),
    mesh: floats("mesh"),
  };
  const shared = log.event(
    2,
    sized(5, sized(1, sized(1, "loss"), log.float(2, 2)), sized(1, sized(1, "words"), text())),
  );
  const folder = log.writeLog({
    [`train/${log.eventFile()}`]: [
      log.scalars("loss", [0, 1]),
      shared,
      log.summary("weights", 0, log.buckets([[0, 1, 9]])),
      Object.entries(leftOut).map(([tag, content]) => log.summary(tag, 1, content)),
      [4, 6, 9, 30].map((field) => log.event(2, sized(field, TEXT))),
    ],
    [`validation/${log.eventFile()}`]: [log.scalar("loss", 1, 5), log.summary("words", 1, text("text"))],
    "train/00000/default/metadata.tsv": [Buffer.from(TEXT)],
  });
  const original = await open(t, folder);
  for (const copy of await packedWithoutSecrets(t, folder)) {
    assert.deepEqual(await copy.tensorNames(), ["loss", "weights"]);
    await assertSameStatistics(copy, original, ["loss", "weights"]);
    const { names } = (await copy.info()).notShown.find(({ kind }) => kind === "left out by pack");
    assert.deepEqual(names.sort(), Object.keys(leftOut).sort());
  }
});

test("a log's copy lacks a secret that another setting quotes, and is still damaged", async (t) => {
  const settings = Object.entries({ command: `run -k ${TEXT}`, api_key: TEXT, model: "resnet" }).map(
    ([name, value]) => sized(1, sized(1, name), sized(2, sized(3, value))),
  );
  const session = sized(9, sized(1, sized(1, "hparams"), sized(2, sized(3, ...settings))));
  const folder = log.writeLog({
    [log.eventFile()]: [log.summary("_hparams_/session_start_info", 0, session), log.scalars("loss", [0, 1])],
  });
  appendFileSync(join(folder, log.eventFile()), SECRETS[0]);
  const [zip, page] = ["run.zip", "run.html"].map((name) => packed(folder, name).path);
  assert.deepEqual([zip, page].map(secretsIn), [0, 0]);
  for (const copy of [await open(t, zip), (await openReport(t, page)).trial]) {
    assert.deepEqual(await copy.hyperparameters(), {
      command: "run -k ***",
      api_key: "***",
      model: "resnet",
    });
    assert.equal((await copy.info()).problems.length, 1);
  }
});

for (const name of ["pytorch", "keras", "tf1", "resumed"])
  test(`the curves of a real log are all kept: ${name}`, async (t) => {
    const folder = log.unpackLog(name);
    const [found] = await findRuns(folder);
    const path = join(newFolder(), "run.zip");
    output("pack", join(folder, found.path), "--run", found.name, "-o", path);
    const [copy, original] = [await open(t, path), await open(t, join(folder, found.path))];
    const kept = (await original.tensors()).filter(({ kind }) => !["image", "text"].includes(kind));
    assert.ok(kept.length > 0);
    await assertSameStatistics(
      copy,
      original,
      kept.map((tensor) => tensor.name),
    );
    assert.deepEqual(await copy.hyperparameters(), await original.hyperparameters());
    assert.equal((await copy.info()).attempts, (await original.info()).attempts);
  });

test("a tfdbg dump keeps which outputs were finite, and neither their values nor the source", async (t) => {
  const event = (field, ...parts) =>
    log.record(Buffer.concat([log.double(1, 1.7e9), sized(field, ...parts)]));
  const values = (field, numbers) =>
    sized(
      field,
      whole(1, 1),
      sized(2, sized(2, whole(1, numbers.length))),
      sized(4, Float32Array.from(numbers)),
    );
  const file = (kind) => `tfdbg_events.1700000000.host.${kind}`;
  const folder = log.writeLog({
    [file("metadata")]: [event(3, sized(1, "2.16"))],
    [file("source_files")]: [event(4, sized(1, "/job/train.py"), sized(3, `# ${TEXT}`), sized(3, "log(x)"))],
    [file("stack_frames")]: [event(6, sized(1, "f"), sized(2, whole(1, 0), whole(2, 2)))],
    [file("graphs")]: [event(8, sized(5, SECRETS[0]))],
    [file("execution")]: [
      event(9, sized(1, "Identity"), whole(5, 1), whole(6, 7), values(7, SAMPLE)),
      event(
        9,
        sized(1, "Log"),
        whole(4, 1),
        whole(5, 2),
        whole(6, 7),
        values(7, [NaN, -Infinity, 0]),
        sized(8, sized(2, "f")),
      ),
    ],
    [file("graph_execution_traces")]: [
      event(10, sized(1, "g"), sized(2, "Const"), whole(4, 7), values(5, SAMPLE)),
    ],
  });
  for (const copy of await packedWithoutSecrets(t, folder)) {
    const { count, nan, inf, zeros } = await copy.series("Log:0");
    assert.deepEqual([count[0], nan[0], inf[0], zeros[0]], [3, 1, 1, 1]);
    const { results } = await copy.check({ rules: ["FirstNonFinite"] });
    assert.match(JSON.stringify(results[0].findings), /train\.py:2/);
  }
  assert.match(String(dataOf(packed(folder, "run.html").path)), /Identity:0 was finite\./);
});
