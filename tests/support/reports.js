// The pages that `trialscope pack` makes.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { TrialError } from "trialscope";
import { decodeReportData } from "../../build/tools/report-data.js";
import { openInWasm as open } from "./readers.js";

export const dataOf = (page) =>
  gunzipSync(Buffer.from(/id="trial">([^<]*)/.exec(readFileSync(page, "utf8"))[1], "base64"));

/** What the page would give its viewer. */
export async function openReport(t, path) {
  const { report, source } = decodeReportData(dataOf(path));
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
