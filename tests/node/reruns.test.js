// A folder whose run is deleted and run again, or resumed, while it is open.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { CLI, indexed } from "../support/cli.js";
import { range, watched } from "../support/digest.js";
import { eventsPath, indexPath, newFolder } from "../support/files.js";
import * as log from "../support/logs.js";
import { openInWasm as open, READERS } from "../support/readers.js";
import { startUnlistedServer, startView, trialAddressIn } from "../support/servers.js";
import { record, scalar, startJob } from "../support/writer.js";

const stepsOf = (first, end, loss, keep = (tensor) => tensor) =>
  range(first, end).map((step) => ({ step, tensors: [keep(scalar("loss", loss))] }));
const erase = (path) => rmSync(path, { recursive: true, force: true });
const lossesOf = async (trial) => [...(await trial.series("loss")).value];
const newRun = () => join(newFolder(), "run");

/** Each writes so many steps of one loss. */
const KINDS = {
  watched: (folder, count, loss) => record({ folder, steps: stepsOf(0, count, loss, watched) }),
  "watched, and killed": (folder, count, loss) =>
    record({ folder, steps: stepsOf(0, count, loss, watched), dies: true }),
  "with no digest": (folder, count, loss) =>
    record({ folder, steps: stepsOf(0, count, loss), noDigest: true }),
  indexed: (...given) => indexed(KINDS["with no digest"](...given)),
  log: (folder, count, loss) =>
    log.writeLog(
      { [log.eventFile()]: range(0, count).map((step) => log.scalar("loss", step, loss, 1e9 + loss)) },
      folder,
    ),
  "log under a new name": (folder, count, loss) =>
    log.writeLog({ [log.eventFile(loss)]: log.scalars("loss", range(0, count), () => loss) }, folder),
};

/** An equal run, a shorter and a longer. The second is also looked for while the folder is gone. */
async function assertFollowsReruns(trial, folder, write) {
  for (const [at, count] of [4, 2, 6].entries()) {
    const before = await trial.revision();
    await trial.refresh();
    assert.deepEqual(await trial.revision(), before);
    erase(folder);
    if (at === 1) await assert.rejects(trial.refresh(), { code: "not_a_trial" });
    write(folder, count, at + 2);
    await trial.refresh();
    const { fingerprint, replacements } = await trial.revision();
    assert.deepEqual([replacements, await lossesOf(trial)], [at + 1, Array(count).fill(at + 2)]);
    assert.notEqual(fingerprint, before.fingerprint);
    assert.deepEqual((await trial.info()).problems, []);
  }
}

describe("a rerun is told from the run before it", () => {
  for (const [kind, write] of Object.entries(KINDS))
    test(kind, async (t) => {
      const folder = write(newRun(), 4, 1);
      await assertFollowsReruns(await READERS.native(t, folder), folder, write);
    });

  for (const kind of ["watched", "with no digest", "log"])
    test(`${kind}, through view`, async (t) => {
      const folder = KINDS[kind](newRun(), 4, 1);
      await assertFollowsReruns(
        await open(t, trialAddressIn(await startView(t, folder))),
        folder,
        KINDS[kind],
      );
    });

  test("on a host that lists no folders", async (t) => {
    const folder = KINDS.watched(newRun(), 4, 1);
    const address = `${await startUnlistedServer(t, dirname(folder))}run/`;
    await assertFollowsReruns(await open(t, address), folder, KINDS.watched);
  });

  test("with other workers", async (t) => {
    const folder = KINDS.watched(newRun(), 4, 1);
    const teams = [["worker_0", "worker_1"], ["worker_0"], ["rank_0"]];
    await assertFollowsReruns(await open(t, folder), folder, (_, count, loss) => {
      const team = teams.shift();
      for (const worker of team)
        record({ folder, worker, workerCount: team.length, steps: stepsOf(0, count, loss, watched) });
    });
  });

  test("of another kind", async (t) => {
    const folder = KINDS.watched(newRun(), 4, 1);
    const kinds = ["with no digest", "watched", "indexed"];
    await assertFollowsReruns(await open(t, folder), folder, (...given) => KINDS[kinds.shift()](...given));
  });
});

describe("it is still the same run", () => {
  async function assertSame(trial, losses) {
    await trial.refresh();
    assert.deepEqual([(await trial.revision()).replacements, await lossesOf(trial)], [0, losses]);
  }

  test("when it ends and is resumed", async (t) => {
    const folder = record({ steps: stepsOf(0, 3, 1) });
    const trial = await open(t, folder);
    record({ folder, steps: stepsOf(3, 4, 2), resume: true });
    await assertSame(trial, [1, 1, 1, 2]);
    const { fingerprint } = await trial.revision();
    record({ folder, steps: stepsOf(0, 4, 3), resume: true });
    await assertSame(trial, [3, 3, 3, 3]);
    assert.notEqual((await trial.revision()).fingerprint, fingerprint);
    await startJob(t, { folder, resume: true }).write(stepsOf(4, 5, 4));
    await assertSame(trial, [3, 3, 3, 3, 4]);
    assert.equal((await trial.info()).ended, false);
  });

  test("when one with no digest is resumed", async (t) => {
    const folder = KINDS["with no digest"](newRun(), 4, 1);
    const trial = await open(t, folder);
    record({ folder, steps: stepsOf(2, 4, 2), resume: true });
    await assertSame(trial, [1, 1, 2, 2]);
  });

  test("when it is given a digest, loses that, or loses its first step", async (t) => {
    const folder = KINDS["with no digest"](newRun(), 3, 1);
    const trial = await open(t, folder);
    indexed(folder);
    await assertSame(trial, [1, 1, 1]);
    erase(join(folder, "digest"));
    await assertSame(trial, [1, 1, 1]);
    for (const path of [dirname(eventsPath(0)), indexPath(0)]) erase(join(folder, path));
    await assertSame(trial, [1, 1]);
  });

  test("when a log loses one of its files", async (t) => {
    const files = {
      [log.eventFile(0)]: log.scalars("loss", [0]),
      [log.eventFile(1)]: log.scalars("loss", [1]),
    };
    const folder = log.writeLog(files);
    const trial = await open(t, folder);
    erase(join(folder, log.eventFile(0)));
    await assertSame(trial, [1]);
  });
});

test("a check that meets another run's files judges that run alone", async (t) => {
  const folder = record({ folder: newRun(), steps: stepsOf(0, 4, 1) });
  const trial = await open(t, folder);
  erase(folder);
  record({ folder, steps: stepsOf(0, 3, NaN) });
  const reader = { name: "Reader", check: () => trial.value("loss", 1).then(() => []) };
  const { results } = await trial.check({ rules: ["FirstNonFinite", reader] });
  assert.deepEqual([results[0].outcome, (await trial.revision()).replacements], ["fired", 1]);
});

test("check --follow outlasts the gap, says that the run is another, and judges it", async (t) => {
  const folder = KINDS["watched, and killed"](newRun(), 4, 1);
  const rule = join(newFolder(), "rerun.mjs");
  // It deletes the folder once the first check has been made, and says so.
  log.writeLog(
    {
      "rerun.mjs": [
        Buffer.from(`import { rmSync } from "node:fs";
        let checks = 0;
        export default { name: "Rerun", check() {
          if (checks++ === 0) { rmSync(${JSON.stringify(folder)}, { recursive: true }); setTimeout(console.error, 1200, "gone"); }
          return [];
        } };`),
      ],
    },
    dirname(rule),
  );
  const child = spawn(CLI, ["check", folder, "--follow", "--rule", "FirstNonFinite", "--rule", rule]);
  t.after(() => child.kill());
  const closed = once(child, "close");
  await once(child.stderr, "data");
  const told = child.stderr.toArray();
  KINDS.watched(folder, 2, NaN);
  assert.match((await told).join(""), /now holds another run/);
  assert.deepEqual(await closed, [1, null]);
});
