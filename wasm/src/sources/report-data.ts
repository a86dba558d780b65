// What shared/command/pack/page.c puts into a page: JSON, a NUL, and the bytes that the JSON counts.
import type { Report } from "../check-types.js";
import { packedSource, type RecordedReply } from "./packed.js";
import type { ByteSource } from "../types.js";

interface Head {
  report: Report;
  replies: (RecordedReply | { path: string; offset: number; length: number })[];
}

export function decodeReportData(bytes: Uint8Array): { report: Report; source: ByteSource } {
  let at = bytes.indexOf(0) + 1;
  const { report, replies } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at - 1))) as Head;
  const withBytes = replies.map((reply) =>
    "length" in reply
      ? { path: reply.path, offset: reply.offset, bytes: bytes.subarray(at, (at += reply.length)) }
      : reply,
  );
  return { report, source: packedSource(report.trial, withBytes) };
}
