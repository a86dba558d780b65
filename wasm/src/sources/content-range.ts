// Which bytes an answer holds. A server or a proxy may send others than those that were asked for.
import { TrialError } from "../errors.js";
import type { ByteRange } from "../types.js";

const FORM = /^bytes[ =](\d{1,18})-(\d{1,18})\/(\d{1,18}|\*)$/i;

export interface RangeAnswer {
  status: number | undefined;
  /** A page sees it from another origin only if the server exposes it. */
  contentRange: string | undefined;
  bodySize: number | undefined;
}

export function rangeAnswerOf({ status, headers }: Response): RangeAnswer {
  const length = headers.get("Content-Length");
  return {
    status,
    contentRange: headers.get("Content-Range") ?? undefined,
    bodySize: length === null ? undefined : Number(length),
  };
}

/** For an answer to "0-", which a server may cut short. */
export function fileSizeOf({ contentRange = "", bodySize }: RangeAnswer): number | undefined {
  return Number(FORM.exec(contentRange)?.[3]) || bodySize;
}

/** Its offset in the file. Throws unless it has all of the range that the file has. Null is the whole file. */
export function startOfBody(
  name: string,
  { status, contentRange, bodySize }: RangeAnswer,
  range: ByteRange | null,
): number {
  const { offset, size } = range ?? { offset: 0, size: Infinity };
  const found = FORM.exec(contentRange ?? "");
  if (contentRange === undefined) {
    if (status !== 206) return 0;
    if ((bodySize ?? 0) <= size) return offset;
  } else if (found) {
    const [start, end] = [Number(found[1]), Number(found[2]) + 1];
    const fileSize = found[3] === "*" ? end : Number(found[3]);
    const isAsLongAsStated = bodySize === undefined || bodySize === end - start;
    if (start <= offset && end >= Math.min(offset + size, fileSize) && isAsLongAsStated) return start;
  }
  const asked = `${offset}-${range ? offset + size - 1 : ""}`;
  const sent = (contentRange ?? "an unnamed range") + (bodySize === undefined ? "" : ` in ${bodySize} bytes`);
  throw new TrialError(
    "unreadable",
    `${name}: the server was asked for bytes ${asked}, and sent ${sent}. Check it and any proxy before it, or copy the trial.`,
  );
}
