// The script of a one-file report, whose page is written by `trialscope pack`.
import { unpackText } from "../../wasm/src/bytes.js";
import { decodeReportData } from "../../wasm/src/sources/report-data.js";
import "./elements.js";

const packed = await unpackText(document.getElementById("trial")?.textContent ?? "");
const viewer = document.querySelector("trialscope-viewer");
if (viewer) Object.assign(viewer, decodeReportData(new Uint8Array(packed)));
