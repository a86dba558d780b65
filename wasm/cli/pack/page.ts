// A report as one page, with the viewer and the trial's bytes inside it.
import { readFile } from "node:fs/promises";
import { gzipSync } from "node:zlib";
import type { Report } from "../../src/check-types.js";
import { TrialError } from "../../src/errors.js";
import { encodeReportData, REPORT_DATA_ID, type ReportData } from "../../src/sources/report-data.js";
import { escapeHtml } from "../../src/sources/listing.js";
import type { ByteSource } from "../../src/types.js";
import { Recorder } from "./recorder.js";
import { select } from "./selection.js";

const POLICY =
  "default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval'; worker-src blob:; style-src 'unsafe-inline'; img-src data: blob:";
const BYTES_PER_CHARACTER = 3 / 4;
/** Sizes are estimated, so a page may turn out too large, and is then made again with less room. */
const SHRINK = 0.8;

interface Viewer {
  script: string;
  licenses: string;
}

export const megabytes = (size: number): string => `${Number((size / 1e6).toPrecision(3))} MB`;

function render({ script, licenses }: Viewer, data: ReportData, notice: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>${escapeHtml(data.name)} · trialscope</title>
<style>body { margin: 0 } trialscope-viewer { height: 100dvh }</style>
<trialscope-viewer><span slot="notice">${escapeHtml(notice)}</span></trialscope-viewer>
<noscript><p>${escapeHtml(data.report.summary)} The rest needs JavaScript.</p></noscript>
<script type="text/plain" id="${REPORT_DATA_ID}">${gzipSync(Buffer.concat(encodeReportData(data))).toString("base64")}</script>
<script type="module">${script}</script>
<template id="licenses">${escapeHtml(licenses)}</template>
</html>
`;
}

export async function reportPage(
  source: ByteSource,
  name: string,
  report: Report,
  description: string,
  maxSize: number,
): Promise<{ page: string; notice: string }> {
  const built = (path: string): Promise<string> => readFile(new URL(path, import.meta.url), "utf8");
  const viewer = {
    script: await built("report.js"),
    licenses: await built("../site/THIRD-PARTY-LICENSES.txt"),
  };
  const bare = { name, report, facts: [] };
  const spare = maxSize - Buffer.byteLength(render(viewer, bare, ""));
  for (let room = spare * BYTES_PER_CHARACTER; ; room *= SHRINK) {
    const recorder = new Recorder(source, room);
    const leftOut = await select(recorder, report);
    if (!leftOut) {
      throw new TrialError(
        "bad_argument",
        `${source.name}: ${megabytes(maxSize)} cannot hold the viewer and this trial's list of steps. Raise --max-size, or pack a .zip.`,
      );
    }
    const notice =
      leftOut.length === 0
        ? description
        : `${description} Left out to keep this report within ${megabytes(maxSize)}: ${leftOut.join("; ")}.`;
    const page = render(viewer, { ...bare, facts: recorder.facts }, notice);
    if (Buffer.byteLength(page) <= maxSize) return { page, notice };
  }
}
