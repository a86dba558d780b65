// The script of a one-file report, whose page is written by `trialscope pack`.
import { unpackText } from "../../wasm/src/bytes.js";
import { packedSource } from "../../wasm/src/sources/packed.js";
import { decodeReportData, type PackedRun } from "../../wasm/src/sources/report-data.js";
import type { ByteSource } from "../../wasm/src/types.js";
import { prepare } from "./data/sweep/prepared.js";
import "./elements.js";

/** It only stands for the runs, each of which has a source of its own. */
function sourceOf(runs: PackedRun[]): ByteSource {
  const byName = <Item>(pick: (run: PackedRun) => Item | undefined): Map<string, Item> =>
    new Map(
      runs.flatMap((run) => {
        const item = pick(run);
        return item === undefined ? [] : [[run.summary.name, item] as const];
      }),
    );
  const source = packedSource("This report", [{ path: "", names: [] }]);
  prepare(source, {
    runs: runs.map(({ summary }) => summary),
    verdicts: runs.map(({ summary, verdict }) => ({ name: summary.name, verdict })),
    sources: byName((run) => run.source),
    reports: byName((run) => run.report),
    leftOut: byName((run) => run.notice),
  });
  return source;
}

const viewer = document.querySelector("trialscope-viewer");
const opening = document.getElementById("opening");
try {
  const packed = await unpackText(document.getElementById("trial")?.textContent ?? "");
  if (viewer) Object.assign(viewer, { source: sourceOf(decodeReportData(new Uint8Array(packed))) });
  opening?.remove();
} catch {
  viewer?.remove();
  opening?.replaceChildren("This report is damaged, and cannot be opened. Ask for another copy.");
}
