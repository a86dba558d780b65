// What shared/command/pack/report.c puts into a page: JSON, a NUL, and the bytes that the JSON counts.
import type { Report } from "../check-types.js";
import { TrialError } from "../errors.js";
import type { RunSummary, RunVerdict } from "../sweep-types.js";
import { reviveMetrics } from "../sweep.js";
import type { ByteSource } from "../types.js";
import { packedSource, type RecordedReply } from "./packed.js";

interface Content {
  /** It has some of the run's points, in place of its files. */
  isExcerpt: boolean;
  replies: (RecordedReply | { path: string; offset: number; length: number })[];
  notice: string;
}

/** Each list has an item for every run. Null is for one that could not be read. */
interface Head {
  rows: { summary: RunSummary; verdict: RunVerdict }[];
  reports: (Report | null)[];
  contents: (Content | null)[];
}

/** All but the source were worked out from the whole run. */
export interface PackedRun {
  summary: RunSummary;
  verdict: RunVerdict;
  report?: Report;
  /** What the source lacks, in words. */
  notice?: string;
  source: ByteSource;
}

function unreadableSource({ name, error }: RunSummary): ByteSource {
  const message = error ?? `${name}: it could not be read when this report was made.`;
  const refuse = (): Promise<never> => Promise.reject(new TrialError("not_found", message));
  return { name, list: refuse, read: refuse, size: refuse };
}

/** An excerpt of a trial has no global steps. */
function countByMode({ results }: Report): void {
  for (const { findings } of results) for (const finding of findings) finding.step = finding.modeStep;
}

export function decodeReportData(bytes: Uint8Array): PackedRun[] {
  let at = bytes.indexOf(0) + 1;
  const { rows, reports, contents } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at - 1))) as Head;
  return rows.map(({ summary, verdict }, index) => {
    const [report, content] = [reports[index] ?? undefined, contents[index]];
    reviveMetrics(summary.metrics);
    if (!content) return { summary, verdict, report, source: unreadableSource(summary) };
    if (report && content.isExcerpt) countByMode(report);
    const replies = content.replies.map((reply) =>
      "length" in reply
        ? { path: reply.path, offset: reply.offset, bytes: bytes.subarray(at, (at += reply.length)) }
        : reply,
    );
    const notice = content.notice || undefined;
    return { summary, verdict, report, notice, source: packedSource(summary.name, replies) };
  });
}
