// What `trialscope pack` puts into a page, and the page takes out: JSON, a NUL, and the bytes that it counts.
import type { Report } from "../check-types.js";
import type { Fact } from "./snapshot.js";

/** Of the element that holds it, gzipped and in base64. */
export const REPORT_DATA_ID = "trial";

export interface ReportData {
  name: string;
  report: Report;
  facts: Fact[];
}

type CountedFact = Fact | { path: string; offset: number; length: number };

const counted = (fact: Fact): CountedFact =>
  "bytes" in fact ? { path: fact.path, offset: fact.offset, length: fact.bytes.length } : fact;

const encoder = new TextEncoder();

/** Paths repeat, so gzip shrinks the JSON at least this much, as a rule. */
const JSON_SHRINKS = 8;

/** About what a fact adds, after gzip. */
export function packedSize(fact: Fact): number {
  return JSON.stringify(counted(fact)).length / JSON_SHRINKS + ("bytes" in fact ? fact.bytes.length : 0);
}

export function encodeReportData(data: ReportData): Uint8Array[] {
  const head = encoder.encode(`${JSON.stringify({ ...data, facts: data.facts.map(counted) })}\0`);
  return [head, ...data.facts.flatMap((fact) => ("bytes" in fact ? [fact.bytes] : []))];
}

export function decodeReportData(bytes: Uint8Array): ReportData {
  let at = bytes.indexOf(0) + 1;
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at - 1))) as Omit<
    ReportData,
    "facts"
  > & {
    facts: CountedFact[];
  };
  const facts = head.facts.map((fact) =>
    "length" in fact
      ? { path: fact.path, offset: fact.offset, bytes: bytes.subarray(at, (at += fact.length)) }
      : fact,
  );
  return { ...head, facts };
}
