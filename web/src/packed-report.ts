// The script of a one-file report, whose page is written by `trialscope pack`.
import { unpackText } from "../../wasm/src/bytes.js";
import { packedSource } from "../../wasm/src/sources/packed.js";
import { decodeReportData, type PackedRun } from "../../wasm/src/sources/report-data.js";
import { prepare } from "./data/sweep/prepared.js";
import "./elements.js";

const packed = await unpackText(document.getElementById("trial")?.textContent ?? "");
const runs = decodeReportData(new Uint8Array(packed));

function byName<Item>(pick: (run: PackedRun) => Item | undefined): Map<string, Item> {
  return new Map(
    runs.flatMap((run) => {
      const item = pick(run);
      return item === undefined ? [] : [[run.summary.name, item] as const];
    }),
  );
}

// It only stands for the runs, each of which has a source of its own.
const source = packedSource("This report", [{ path: "", names: [] }]);
prepare(source, {
  runs: runs.map(({ summary }) => summary),
  verdicts: runs.map(({ summary, verdict }) => ({ name: summary.name, verdict })),
  sources: byName((run) => run.source),
  reports: byName((run) => run.report),
  leftOut: byName((run) => run.notice),
});
const viewer = document.querySelector("trialscope-viewer");
if (viewer) Object.assign(viewer, { source });
