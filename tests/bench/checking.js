// The default check of a long watch trial: its time, and how much it reads.
import assert from "node:assert/strict";
import { openTrial } from "trialscope";
import { newFolder } from "../support/files.js";
import { memorySource } from "../support/memory-source.js";
import { figure, here, inTurns, measure, printCells, printRow, printTable, write } from "./harness.js";

const TITLE = "10,000 steps of 200 tensors";

export async function benchChecking() {
  const folders = { healthy: newFolder(), "blow-up": newFolder() };
  printTable(`Checking ${TITLE}`, "Run", "trialscope", "Beside", "Our speed, as a multiple");
  for (const [kind, folder] of Object.entries(folders)) {
    write(kind, folder, 10_000, 200, 4096);
    const timed = (work) => () => measure(process.execPath, [here("check.js"), work, folder]);
    const runs = inTurns({ check: timed("check"), "inflating the digest": timed("inflate") });
    printRow(kind, runs, "check", "inflating the digest");
  }
  printTable(`Reading, to check ${TITLE}`, "Run", "Rules", "Bytes read", "Share of the digest", "Requests");
  for (const [kind, rules] of [["healthy"], ["blow-up"], ["blow-up", ["FirstNonFinite"]]]) {
    const source = memorySource(folders[kind]);
    const size = [...source.files.values()].reduce((sum, { length }) => sum + length, 0);
    const { results } = await (await openTrial(source)).check({ rules });
    const found = results.flatMap(({ findings }) => findings.map(({ tensor, step }) => [tensor, step]));
    assert.deepEqual(found, kind === "healthy" ? [] : [["layer_output_24", 7500]]);
    const { bytesRead, reads, listings } = source;
    printCells(
      kind,
      rules ?? "the defaults",
      `${figure(bytesRead / 1000)} KB`,
      `${figure((100 * bytesRead) / size)}%`,
      reads.length + listings.length,
    );
  }
}
