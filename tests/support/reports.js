// The pages that `trialscope pack` makes.
import { readFileSync, statSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { TrialError } from "trialscope";
import { decodeReportData } from "../../build/tools/report-data.js";
import { built } from "./files.js";
import { openInWasm as open } from "./readers.js";

export const dataOf = (page) =>
  gunzipSync(Buffer.from(/id="trial">([^<]*)/.exec(readFileSync(page, "utf8"))[1], "base64"));

export const runsOf = (page) => decodeReportData(dataOf(page));

/** What a page takes with next to no data, in megabytes. */
const VIEWER_SIZE =
  ["report.js", "THIRD-PARTY-LICENSES.txt"].reduce(
    (sum, name) => sum + statSync(built(`site/${name}`)).size,
    0,
  ) / 1e6;

/** A --max-size that leaves about so many megabytes for the data. */
export const limitWith = (megabytes) => String(Math.round((VIEWER_SIZE + megabytes) * 100) / 100);

/** What the page would give its viewer, of its first run. */
export const openReport = (t, path) => openPacked(t, runsOf(path)[0]);

export async function openPacked(t, { report, source }) {
  // The package has a TrialError class of its own.
  const relayed =
    (method) =>
    (...given) =>
      source[method](...given).catch((error) =>
        Promise.reject(error.code ? new TrialError(error.code, error.message) : error),
      );
  return {
    report,
    trial: await open(t, { ...source, list: relayed("list"), read: relayed("read"), size: relayed("size") }),
  };
}
