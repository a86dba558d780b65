// Runs side by side: what went wrong in them, what sets those apart, and which are seeds of one another.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { openSweep } from "trialscope";
import { newFolder } from "../support/files.js";
import { range } from "../support/logs.js";

const sweep = await openSweep(newFolder());
after(() => sweep.close());

const PASSED = { standing: "passed" };
const DIVERGED = { standing: "warned", trouble: "diverged", rule: "Divergence", also: ["had a spike"] };
const NON_FINITE = { standing: "failed", trouble: "turned non-finite", rule: "FirstNonFinite" };
const SPIKED = { standing: "warned", trouble: "had a spike", rule: "LossSpike" };

const grid = (axes) =>
  Object.entries(axes).reduce(
    (all, [key, values]) => all.flatMap((each) => values.map((value) => ({ ...each, [key]: value }))),
    [{}],
  );
const judged = (settings, verdictOf) =>
  settings.map((hyperparameters, at) => ({
    name: `trial_${at}`,
    hyperparameters,
    verdict: verdictOf(hyperparameters, at) || PASSED,
  }));
const told = async (...args) => (await sweep.group(judged(...args))).troubles.map(({ message }) => message);

const GRID = grid({ lr: [1e-4, 1e-3, 3e-3, 1e-2], optimizer: ["adam", "sgd"], seed: range(0, 5) });

const SENTENCES = [
  [({ lr }) => lr >= 3e-3 && DIVERGED, "20 of 40 diverged, all with lr ≥ 0.003; none of the others did."],
  [({ lr }) => lr <= 1e-3 && SPIKED, "20 of 40 had a spike, all with lr ≤ 0.001; none of the others did."],
  [
    ({ optimizer }) => optimizer === "sgd" && DIVERGED,
    "20 of 40 diverged, all with optimizer = sgd; none of the others did.",
  ],
  [({ seed }) => seed === 2 && SPIKED, "8 of 40 had a spike, all with seed = 2; none of the others did."],
  [({ seed }) => seed >= 3 && SPIKED, "16 of 40 had a spike."],
  [
    ({ lr, optimizer }) => lr >= 3e-3 && optimizer === "sgd" && DIVERGED,
    "10 of 40 diverged, all with lr ≥ 0.003 and optimizer = sgd; none of the others did.",
  ],
  [
    ({ lr, seed }) => (lr === 1e-2 || (lr === 3e-3 && seed < 2)) && DIVERGED,
    "14 of 40 diverged: 14 of the 20 with lr ≥ 0.003, and none of the other 20.",
  ],
  [({ lr }, at) => (lr >= 3e-3 || at === 0) && DIVERGED, "21 of 40 diverged."],
  [(_, at) => at === 39 && DIVERGED, "1 of 40 diverged."],
  [() => DIVERGED, "40 of 40 diverged."],
  [
    ({ lr, seed }) => lr >= 3e-3 && (seed < 2 ? NON_FINITE : DIVERGED),
    "20 of 40 diverged or turned non-finite, all with lr ≥ 0.003; none of the others did.",
  ],
  [
    ({ lr }) => (lr === 1e-2 ? DIVERGED : lr === 3e-3 && SPIKED),
    "10 of 40 diverged, all with lr = 0.01; none of the others did.",
    "10 of the other 30 had a spike, all with lr = 0.003; none of the rest did.",
  ],
  [
    ({ lr }, at) => (at === 39 ? { standing: "no_verdict" } : lr === 1e-2 && DIVERGED),
    "9 of the 39 with a verdict diverged, all with lr = 0.01; none of the others did.",
  ],
];

test("a setting is named where it sets the runs apart, and only there", async () => {
  for (const [verdictOf, ...expected] of SENTENCES) assert.deepEqual(await told(GRID, verdictOf), expected);
  assert.deepEqual(await told(GRID, () => PASSED), []);
});

test("in a small sweep, the one setting that varies is named, and a run's own name is not", async () => {
  const settings = [0.001, 0.01, 0.1, 12.3456].map((lr, at) => ({ lr, output_dir: `out/${at}` }));
  assert.deepEqual(await told(settings, ({ lr }) => lr > 1 && DIVERGED), [
    "1 of 4 diverged, with lr = 12.3456; none of the others did.",
  ]);
  assert.deepEqual(await told(settings, ({ lr }) => lr === 0.01 && DIVERGED), ["1 of 4 diverged."]);
});

test("a few runs are enough if each has a twin that was spared", async () => {
  assert.deepEqual(await told(grid({ lr: [0.1, 1], batch: [8, 64] }), ({ lr }) => lr > 0.1 && DIVERGED), [
    "2 of 4 diverged, both with lr = 1; none of the others did.",
  ]);
  const base = { lr: 0.1, clip: true, batch: 8 };
  const ablations = [{ lr: 1 }, { clip: false }, { batch: 64 }].map((change) => ({ ...base, ...change }));
  const unclipped = ({ clip }) => !clip && SPIKED;
  assert.deepEqual(await told([base, ...ablations], unclipped), [
    "1 of 4 had a spike, with clip = false; none of the others did.",
  ]);
  assert.deepEqual(await told(ablations, unclipped), ["1 of 3 had a spike."]);
});

test("a cause is named among several texts, and among numbers beside a text", async () => {
  const settings = grid({ act: ["relu", "sigmoid", "tanh"], decay: [0.1, 1, 10, "None"] });
  assert.deepEqual(await told(settings, ({ act }) => act !== "relu" && SPIKED), [
    "8 of 12 had a spike, all with act ≠ relu; none of the others did.",
  ]);
  assert.deepEqual(await told(settings, ({ decay }) => decay >= 1 && SPIKED), [
    "6 of 12 had a spike, all with decay ≥ 1; none of the others did.",
  ]);
});

test("jobs that crashed before they recorded their settings are compared by their names", async () => {
  const runs = grid({ lr: [0.01, 0.1, 1], seed: range(0, 3) }).map(({ lr, seed }) => {
    const hasCrashed = lr === 1 || (lr === 0.1 && seed === 0);
    return {
      name: `lr${lr}/seed${seed}`,
      hyperparameters: hasCrashed ? {} : { learning_rate: lr, seed, layers: 2 },
      verdict: lr === 1 ? DIVERGED : PASSED,
    };
  });
  const { differing, seeds, troubles } = await sweep.group(runs);
  assert.deepEqual(differing, ["learning_rate", "seed"]);
  assert.deepEqual(
    seeds.map(({ runs }) => runs.length),
    [3, 3, 3],
  );
  assert.equal(troubles[0].message, "3 of 9 diverged, all with learning_rate = 1; none of the others did.");
});

test("settings that go together are all named, but a copy of one is not", async () => {
  const settings = GRID.map((each) => ({ ...each, "optimizer.lr": each.lr, warmup: each.lr > 1e-3 ? 0 : 9 }));
  assert.deepEqual(await told(settings, ({ warmup }) => warmup === 0 && DIVERGED), [
    "20 of 40 diverged, all with lr ≥ 0.003 and warmup = 0; none of the others did.",
  ]);
});

test("a run that has a group's trouble is never among the others, whatever else it has", async () => {
  const both = { ...SPIKED, also: ["diverged"] };
  assert.deepEqual(await told(GRID, ({ lr }, at) => (at === 0 ? both : lr === 1e-2 && DIVERGED)), [
    "11 of 40 diverged.",
  ]);
});

test("in random searches every claim is true, a real cause is found, and a lot is seldom given one", async () => {
  let state = 1;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const HOLDS = { "=": (a, b) => a === b, "≥": (a, b) => a >= b, "≤": (a, b) => a <= b };
  let [blamed, found] = [0, 0];
  for (const round of range(0, 200)) {
    const settings = range(0, 30).map(() =>
      Object.fromEntries(range(0, 8).map((key) => [`x${key}`, (key % 2 ? -1 : 1) * 10 ** (-4 * random())])),
    );
    const hasCause = round % 2 === 0;
    const runs = judged(settings, ({ x0 }, at) => (hasCause ? x0 > 0.01 : at <= round % 6) && DIVERGED);
    const [{ conditions, runs: names, message }] = (await sweep.group(runs)).troubles;
    const meets = ({ hyperparameters }) =>
      conditions.every(({ setting, relation, value }) => HOLDS[relation](hyperparameters[setting], value));
    if (conditions.length > 0)
      assert.deepEqual(
        runs.filter(meets).map(({ name }) => name),
        names,
      );
    if (hasCause) found += /all with x0 ≥ 0\.0*\d{1,5};/.test(message);
    else blamed += message.includes("with");
  }
  assert.equal(found, 100);
  assert.ok(blamed <= 5, `${blamed} of 100`);
});

test("names give settings only where they plainly do", async () => {
  const NAMED = {
    "lr=0.01,opt=adam/seed3": { lr: 0.01, opt: "adam", seed: 3 },
    "resnet50_lr3e-4_bs32": { lr: 3e-4, bs: 32 },
    "mlp_lr=1e-3_head_size=4": { lr: 1e-3, head_size: 4 },
    "train_ab12c_00003_3_momentum=0.9000_2026-05-01_10-00-00": { momentum: 0.9 },
    "batch_size_64/seed_007": { batch_size: 64, seed: 7 },
    "min_lr=0.1,max_lr=1": { min_lr: 0.1, max_lr: 1 },
    "act=leaky_relu,opt=sgd-bs=8": { act: "leaky_relu", opt: "sgd", bs: 8 },
    ...Object.fromEntries(["lr=0_01", "actor_lr0.1_critic_lr0.2"].map((name) => [name, {}])),
    ...Object.fromEntries(
      ["trial_3", "adam/32", "PPO_1", "lr001", "lr_0_01", "color5"].map((name) => [name, {}]),
    ),
  };
  const { named } = await sweep.group(Object.keys(NAMED).map((name) => ({ name, hyperparameters: {} })));
  assert.deepEqual(named, Object.values(NAMED));
  const recorded = await sweep.group([{ name: "lr=0.0001", hyperparameters: { learning_rate: 0.00012 } }]);
  assert.deepEqual(recorded.named, [{}]);
});

test("a setting that comes with a class is no difference of its own", async () => {
  const optimizers = [
    { "optimizer.class": "Adam", "optimizer.eps": 1e-8, "optimizer.decay": 0 },
    { "optimizer.class": "AdamW", "optimizer.eps": 1e-8, "optimizer.decay": 0.01 },
    { "optimizer.class": "SGD", "optimizer.momentum": 0.9 },
    { "optimizer.class": "SGD", "optimizer.momentum": 0.9, "optimizer.nesterov": true },
  ];
  const settings = optimizers.flatMap((each) => [0, 1].map((seed) => ({ ...each, seed })));
  const { differing, seeds } = await sweep.group(judged(settings, () => PASSED));
  assert.deepEqual(differing, ["optimizer.class", "optimizer.decay", "optimizer.nesterov", "seed"]);
  assert.equal(seeds.length, 4);
});

test("runs are seeds of one another only if all else that is known of them agrees", async () => {
  const seedsOf = async (runs) => {
    const given = Object.entries(runs).map(([name, { commit, ...hyperparameters }]) => ({
      name,
      hyperparameters,
      environment: { commit },
    }));
    return Object.fromEntries((await sweep.group(given)).seeds.map(({ label, runs }) => [label, runs]));
  };
  const unrecorded = (...names) => Object.fromEntries(names.map((name) => [name, {}]));
  assert.deepEqual(await seedsOf(unrecorded("adam/32", "adam/64", "trial_1", "trial_2", "run1", "run2")), {});
  assert.deepEqual(
    await seedsOf(
      unrecorded(
        "adam/32/seed0",
        "adam/32/seed1",
        "adam/64/seed2",
        "sgd_seed=0_20260501-101500",
        "sgd_seed=1_20260501-111500",
      ),
    ),
    {
      "adam/32": ["adam/32/seed0", "adam/32/seed1"],
      sgd: ["sgd_seed=0_20260501-101500", "sgd_seed=1_20260501-111500"],
    },
  );
  assert.deepEqual(
    await seedsOf({
      version_0: { lr: 0.1, seed: 0, output_dir: "a" },
      version_1: { lr: 0.1, seed: 1, output_dir: "b" },
      version_2: { lr: 0.1, seed: 2, commit: "later" },
      version_3: { lr: 0.2, seed: 0 },
      version_4: { lr: 0.2, seed: 0 },
      version_5: { lr: 0.3, seed: 0, model_name: "a" },
      version_6: { lr: 0.3, seed: 1, model_name: "b" },
    }),
    { "lr=0.1": ["version_0", "version_1"] },
  );
  const twice = (name) => [0, 1].map((seed) => [`${name}/seed${seed}`, { lr: 0.1, seed }]);
  assert.deepEqual(Object.keys(await seedsOf(Object.fromEntries([...twice("v1"), ...twice("v2")]))), [
    "v1",
    "v2",
  ]);
  const versions = (name, first) => [0, 1].map((at) => [`${name}/v${at}`, { lr: 0.1, seed: first + at }]);
  for (const first of [0, 2])
    assert.deepEqual(
      await seedsOf(Object.fromEntries([...versions("base", 0), ...versions("wide", first)])),
      {
        base: ["base/v0", "base/v1"],
        wide: ["wide/v0", "wide/v1"],
      },
    );
  assert.deepEqual(await seedsOf({ a: { seed: 1, layers: 1 }, b: { seed: 2, layers: 2 } }), {});
  assert.deepEqual(await seedsOf({ "a/seed0": { seed_steps: 1 }, "a/seed1": { seed_steps: 2 } }), {});
});

test("what differs leaves out what only names a run, and a run that says nothing changes nothing", async () => {
  const settings = [1, 2].map((n) => ({ lr: n, layers: 2, run_name: `r${n}`, data_dir: `d${n}` }));
  assert.deepEqual((await sweep.group(judged([...settings, {}], () => PASSED))).differing, [
    "data_dir",
    "lr",
  ]);
  await assert.rejects(sweep.group([{}]), { code: "bad_argument" });
});
