// A folder on a web server. Listings and ranges are used where the server has them.
import { messageOf, NoListing, notAFolder, TrialError } from "../errors.js";
import type { ByteRange, ByteSource } from "../types.js";
import { encodePath, parseListing } from "./listing.js";

const RANGE_NOT_SATISFIABLE = 416;
/** Hanging up costs the connection, so a little more than is needed is read to its end. */
const MOST_BYTES_TO_DRAIN = 1 << 20;
const PATIENCE_MS = 30_000;
const HOW_TO_LIST =
  'Give the trial a digest with "trialscope index", or have the server list folders ("autoindex on" in nginx).';

/** Picks a range out of a whole file as it streams past, for servers that ignore Range. */
async function cutRange(response: Response, { offset, size }: ByteRange): Promise<Uint8Array> {
  const reader = response.body?.getReader();
  const bytes = new Uint8Array(size);
  let position = 0;
  while (reader) {
    const { done, value } = await reader.read();
    if (done) break;
    if (position < offset + size && position + value.length > offset) {
      bytes.set(
        value.subarray(Math.max(0, offset - position), offset + size - position),
        Math.max(0, position - offset),
      );
    }
    position += value.length;
    if (position >= offset + size + MOST_BYTES_TO_DRAIN) await reader.cancel();
  }
  return bytes.subarray(0, Math.max(0, Math.min(size, position - offset)));
}

class Refusal extends Error {
  constructor(
    readonly status: number,
    detail = "",
  ) {
    super(`HTTP ${status}${detail}`);
  }
}

class HttpSource implements ByteSource {
  readonly name: string;
  /** Python's http.server drops connections beyond this. The limit goes once the server shows that it has ranges. */
  concurrency?: number = 6;
  readonly #root: URL;
  /** "index.html" on a host that serves a folder's page only by that name. */
  #listingName = "";

  readonly #headers: Record<string, string>;

  constructor(address: URL, folder: string, headers: Record<string, string>) {
    this.#headers = headers;
    this.#root = new URL(address);
    this.#root.pathname = address.pathname.replace(/\/*$/, "/") + (folder && `${encodePath(folder)}/`);
    // Without the query, which may hold a token.
    this.name = this.#root.origin + this.#root.pathname.slice(0, -1);
  }

  async list(folder: string, signal?: AbortSignal): Promise<string[] | null> {
    // Only here is there a time limit: later requests may wait their turn behind large ones.
    if (folder === "")
      return this.#listRoot(AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]));
    return this.#request(folder + this.#listingName, { signal }, (response) =>
      this.#readListing(folder, response),
    );
  }

  read(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null> {
    const headers = range ? { Range: `bytes=${range.offset}-${range.offset + range.size - 1}` } : undefined;
    return this.#request(path, { signal, headers }, async (response) => {
      if (range && response.status === 200) return cutRange(response, range);
      const bytes = new Uint8Array(await response.arrayBuffer());
      return response.status === RANGE_NOT_SATISFIABLE ? new Uint8Array() : bytes;
    });
  }

  async size(path: string, signal?: AbortSignal): Promise<number | null> {
    const stated = await this.#request(path, { signal, method: "HEAD" }, ({ headers }) =>
      Promise.resolve(headers.has("Content-Encoding") ? null : headers.get("Content-Length")),
    ).catch((error: unknown) => {
      if (error instanceof TrialError) throw error;
      return null; // some servers refuse HEAD
    });
    return stated === null ? ((await this.read(path, null, signal))?.length ?? null) : Number(stated);
  }

  async #listRoot(signal?: AbortSignal): Promise<string[]> {
    let refusal = new Refusal(404);
    for (const listingName of new Set([this.#listingName, "index.html"])) {
      try {
        const names = await this.#request(listingName, { signal }, (response) =>
          this.#readListing("", response),
        );
        if (names === null) continue;
        this.#listingName = listingName;
        return names;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        refusal = error;
      }
    }
    if (/\.(zip|tar|tgz|gz|json|tfevents)$/i.test(this.name)) throw notAFolder(this.name);
    if (refusal.status !== 403 && refusal.status !== 404) {
      const remedy =
        refusal.status === 401 ? "Sign in to it first, or copy the trial." : "Check its log, or try again.";
      throw new TrialError("unreadable", `${this.name}: the server answers ${refusal.message}. ${remedy}`);
    }
    throw this.#unlisted(refusal.message);
  }

  #unlisted(sign: string): NoListing {
    return new NoListing(
      `the server gives no listing of this folder (${sign}), and no digest. Check the address. ${HOW_TO_LIST}`,
    );
  }

  async #readListing(folder: string, response: Response): Promise<string[]> {
    // After a redirect, links start from where it led.
    const base = response.redirected ? new URL(".", response.url) : this.#urlOf(folder);
    const names = parseListing(await response.text(), base);
    if (names) return names;
    throw folder === ""
      ? this.#unlisted("it sends some other page")
      : new Refusal(response.status, ", but not a listing");
  }

  #urlOf(path: string): URL {
    const url = new URL(encodePath(path), this.#root);
    url.search = this.#root.search;
    return url;
  }

  /** A status is one file's problem; a failed connection is everyone's, and fails the call. */
  async #request<T>(
    path: string,
    init: RequestInit,
    read: (response: Response) => Promise<T>,
  ): Promise<T | null> {
    let response: Response;
    try {
      // A running job's files change, and Chromium queues cached range requests to one URL.
      response = await fetch(this.#urlOf(path), {
        ...init,
        headers: { ...this.#headers, ...(init.headers as object) },
        cache: "no-store",
      });
      if (response.status === 206 || response.headers.get("Accept-Ranges") === "bytes")
        this.concurrency = undefined;
      if (response.ok || response.status === RANGE_NOT_SATISFIABLE) return await read(response);
      await response.body?.cancel();
    } catch (error) {
      throw [TrialError, Refusal, NoListing].some((kind) => error instanceof kind)
        ? error
        : this.#unreachable(path, error);
    }
    if (response.status === 404) return null;
    throw new Refusal(response.status);
  }

  #unreachable(path: string, error: unknown): TrialError {
    const reason = messageOf((error as Error).cause ?? error);
    const crossOrigin = "location" in globalThis && location.origin !== this.#root.origin;
    const cors = crossOrigin ? `, and that it allows ${location.origin} to read it (CORS)` : "";
    return new TrialError(
      "unreadable",
      `${this.name}/${path}: the request failed (${reason}). Check that the server is running${cors}.`,
      { cause: error },
    );
  }
}

export function httpSource(address: URL, folder: string, headers: Record<string, string> = {}): ByteSource {
  if (address.username || address.password) {
    throw new TrialError(
      "bad_argument",
      `${address.host}: a user name or password cannot be given in the address. Copy the trial to a local folder, and open that.`,
    );
  }
  if (address.protocol !== "http:" && address.protocol !== "https:") {
    throw new TrialError(
      "bad_argument",
      `${address.href}: only http and https addresses can be read. Copy the trial to a local folder, and open that.`,
    );
  }
  return new HttpSource(address, folder, headers);
}
