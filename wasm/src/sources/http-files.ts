// The bytes of files on a web server, whether or not it has ranges, compresses, or admits to a 404.
import { HugeFile } from "../limits.js";
import type { ByteRange } from "../types.js";
import { BUNDLE_TYPE, bundleHeaderOf, bundling, unbundled, type Piece } from "./bundles.js";
import { fileSizeOf, rangeAnswerOf, startOfBody } from "./content-range.js";
import { bodySize, partOfBody, wholeBody } from "./http-body.js";
import { RANGE_NOT_SATISFIABLE, nameAt, Refusal, type HttpClient } from "./http-client.js";
import { merging, USUAL_GAP } from "./merging.js";

const START_OF_FILE = { offset: 0, size: 256 };
const SHORT_LISTING = { offset: 0, size: 64 << 10 };

const isLabelledPage = ({ ok, headers }: Response): boolean =>
  ok && /^text\/html/i.test(headers.get("Content-Type") ?? "");

const isEncoded = ({ headers }: Response): boolean =>
  (headers.get("Content-Encoding") ?? "identity") !== "identity";

/** A record's length could start like a tag, but would have NULs next. */
const startsAsPage = (bytes: Uint8Array): boolean =>
  /^\s*<[!?a-z][\s!-~]{2}/i.test(new TextDecoder().decode(bytes.subarray(0, START_OF_FILE.size)));

/** A server that ignores Range sends the whole file. */
async function bytesOf(name: string, response: Response, range: ByteRange | null): Promise<Uint8Array> {
  if (response.status === RANGE_NOT_SATISFIABLE) {
    await partOfBody(response, { offset: 0, size: 0 }); // so that the connection is kept
    return new Uint8Array();
  }
  let start: number;
  try {
    start = startOfBody(name, rangeAnswerOf(response), range);
  } catch (error) {
    await response.body?.cancel().catch(() => undefined);
    throw error;
  }
  return range ? partOfBody(response, { ...range, offset: range.offset - start }) : wholeBody(response);
}

export class HttpFiles {
  readonly #client: HttpClient;
  readonly #urlOf: (path: string) => URL;
  /** It keeps files compressed, so its ranges are of the wrong bytes. */
  #storesEncoded = false;
  /** It calls every unknown file HTML. */
  #mislabels = false;
  /** Something on the way to it does not pass bundles on. */
  #losesBundles = false;
  readonly #readBundled = bundling(
    (path, range, signal) => this.#readFile(path, range, signal),
    (pieces, signal) => this.#readBundle(pieces, signal),
  );
  readonly #listBundled = bundling(
    () => Promise.resolve(null),
    (pieces, signal) => this.#readBundle(pieces, signal),
  );
  readonly #readMerged = merging(
    (path, range, signal) =>
      this.#hasBundles() ? this.#readBundled(path, range, signal) : this.#readFile(path, range, signal),
    // Without ranges, each request passes over all that comes before.
    () => (this.#client.hasRanges && !this.#storesEncoded ? USUAL_GAP : Infinity),
  );

  constructor(client: HttpClient, urlOf: (path: string) => URL) {
    this.#client = client;
    this.#urlOf = urlOf;
  }

  read(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null> {
    return range ? this.#readMerged(path, range, signal) : this.#readFile(path, null, signal);
  }

  async size(path: string, signal?: AbortSignal): Promise<number | null> {
    // A request for a range is not answered compressed.
    const asking = { signal, method: "HEAD", range: "0-" } as const;
    const stated = await this.#client
      .request(this.#urlOf(path), asking, (response) => {
        const isSure = response.ok && !isEncoded(response) && (this.#mislabels || !isLabelledPage(response));
        return Promise.resolve(isSure ? (fileSizeOf(rangeAnswerOf(response)) ?? null) : null);
      })
      .catch((error: unknown) => {
        if (error instanceof Refusal) return null; // some servers refuse HEAD
        throw error;
      });
    if (stated !== null) return stated;
    try {
      return (await this.read(path, null, signal))?.length ?? null;
    } catch (error) {
      if (error instanceof HugeFile) return this.#client.request(this.#urlOf(path), { signal }, bodySize);
      throw error;
    }
  }

  /** Null if the folder has to be listed alone. */
  async listInBundle(folder: string, signal?: AbortSignal): Promise<string[] | null> {
    const bytes = this.#hasBundles() ? await this.#listBundled(folder, SHORT_LISTING, signal) : null;
    return bytes && new TextDecoder().decode(bytes).split("\0").slice(0, -1);
  }

  #hasBundles(): boolean {
    return this.#client.hasBundles && !this.#losesBundles;
  }

  async #readBundle(pieces: Piece[], signal?: AbortSignal): Promise<(Uint8Array | undefined)[]> {
    const body = await this.#client
      .request(this.#urlOf(""), { signal, bundle: bundleHeaderOf(pieces) }, async (response) => {
        const bytes = await wholeBody(response);
        return response.headers.get("Content-Type") === BUNDLE_TYPE ? bytes : null;
      })
      .catch((error: unknown) => {
        if (error instanceof Refusal) return null;
        throw error;
      });
    this.#losesBundles ||= body === null;
    return body ? unbundled(body) : [];
  }

  /** A single-page host sends its page for whatever it lacks. No file of a trial is HTML. */
  async #readFile(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null> {
    const got = await this.#fetch(path, range, signal);
    if (!got?.isLabelledPage) return got?.bytes ?? null;
    const hasStart = !range || (range.offset === 0 && range.size >= START_OF_FILE.size);
    if (!hasStart && this.#mislabels) return got.bytes;
    const start = hasStart ? got : await this.#fetch(path, START_OF_FILE, signal);
    if (!start || startsAsPage(start.bytes)) return null;
    this.#mislabels = true;
    return got.bytes;
  }

  async #fetch(
    path: string,
    range: ByteRange | null,
    signal?: AbortSignal,
  ): Promise<{ bytes: Uint8Array; isLabelledPage: boolean } | null> {
    const asked =
      range && !this.#storesEncoded ? `${range.offset}-${range.offset + range.size - 1}` : undefined;
    const got = await this.#client.request(this.#urlOf(path), { signal, range: asked }, async (response) => {
      if (asked && response.status !== 200 && isEncoded(response)) {
        await response.body?.cancel().catch(() => undefined);
        return "encoded";
      }
      const bytes = await bytesOf(nameAt(this.#urlOf(path)), response, range);
      return { bytes, isLabelledPage: isLabelledPage(response) };
    });
    if (got !== "encoded") return got;
    this.#storesEncoded = true;
    return this.#fetch(path, range, signal);
  }
}
