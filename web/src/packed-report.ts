// The script of a one-file report, whose page is written by `trialscope pack`.
import { unpackText } from "../../wasm/src/bytes.js";
import { decodeReportData, REPORT_DATA_ID } from "../../wasm/src/sources/report-data.js";
import { snapshotSource } from "../../wasm/src/sources/snapshot.js";
import "./elements.js";

const packed = await unpackText(document.getElementById(REPORT_DATA_ID)?.textContent ?? "");
const { name, report, facts } = decodeReportData(new Uint8Array(packed));
const viewer = document.querySelector("trialscope-viewer");
if (viewer) Object.assign(viewer, { report, source: snapshotSource(name, facts) });
