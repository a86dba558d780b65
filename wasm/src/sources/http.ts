// A folder on a web server. Listings are used where the server has them.
import { NoListing, notAFolder, TrialError } from "../errors.js";
import type { ByteRange, ByteSource } from "../types.js";
import { wholeBody } from "./http-body.js";
import { CorsRefusal, HttpClient, nameAt, Refusal, shownAddress } from "./http-client.js";
import { HttpFiles } from "./http-files.js";
import { encodePath, parseListing } from "./listing.js";
import { WHOLE_BATCH } from "./merging.js";

const HOW_TO_LIST =
  'Give the trial a digest with "trialscope index" and upload its digest/ too, or have the server list folders ("autoindex on" in nginx).';

export class HttpSource implements ByteSource {
  readonly name: string;
  readonly address: string;
  readonly concurrency = WHOLE_BATCH;
  readonly #root: URL;
  readonly #client: HttpClient;
  readonly #files: HttpFiles;
  /** "index.html" on a host that serves a folder's page only by that name. */
  #listingName = "";
  #rootListing?: Promise<unknown>;
  #hasServed = false;

  /** `folder` is inside `address`, and may be "". */
  constructor(address: URL, folder: string, headers?: Record<string, string>) {
    this.#client = new HttpClient(address, headers);
    this.#files = new HttpFiles(this.#client, (path) => this.#urlOf(path));
    this.#root = new URL(address);
    this.#root.pathname = address.pathname.replace(/\/*$/, "/") + (folder && `${encodePath(folder)}/`);
    this.address = shownAddress(this.#root).slice(0, -1);
    this.name = nameAt(address, folder);
  }

  list(folder: string, signal?: AbortSignal): Promise<string[] | null> {
    if (folder === "") return (this.#rootListing = this.#listRoot(signal));
    return this.#files
      .listInBundle(folder, signal)
      .then((names) => names ?? this.#list(folder, this.#listingName, signal));
  }

  async read(path: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null> {
    try {
      const bytes = await this.#files.read(path, range, signal);
      this.#hasServed ||= bytes !== null;
      return bytes;
    } catch (error) {
      if (!(error instanceof CorsRefusal || (error instanceof Refusal && error.status === 403))) throw error;
      await this.#rootListing?.catch(() => undefined);
      if (this.#hasServed) throw error;
      const { message } = this.#client.explain(`${this.name}/${path}`, error);
      const more = error instanceof CorsRefusal ? "" : ` If the trial lacks that file: ${HOW_TO_LIST}`;
      throw new TrialError("unreadable", message + more);
    }
  }

  size(path: string, signal?: AbortSignal): Promise<number | null> {
    return this.#files.size(path, signal);
  }

  async #listRoot(signal?: AbortSignal): Promise<string[]> {
    let refusal = new Refusal(404);
    for (const listingName of new Set([this.#listingName, "index.html"])) {
      try {
        const names = await this.#list("", listingName, signal);
        if (names === null) continue;
        this.#listingName = listingName;
        this.#hasServed = true;
        return names;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        refusal = error;
        if (error.status !== 403) break;
      }
    }
    if (/\.(json|tfevents)$/i.test(this.name)) throw notAFolder(this.name);
    if (refusal.status === 401 || refusal.status === 429 || refusal.status >= 500)
      throw this.#client.explain(this.name, refusal);
    throw new NoListing(
      `the server gives no listing of this folder (${refusal.message}), and no digest. Check the address. ${HOW_TO_LIST}`,
    );
  }

  #list(folder: string, listingName: string, signal?: AbortSignal): Promise<string[] | null> {
    return this.#client.request(this.#urlOf(folder + listingName), { signal }, async (response) => {
      // After a redirect, links start from where it led.
      const base = response.redirected ? new URL(".", response.url) : this.#urlOf(folder);
      const names = parseListing(new TextDecoder().decode(await wholeBody(response)), base);
      if (!names) throw new Refusal(response.status, "it sends some other page");
      return names;
    });
  }

  #urlOf(path: string): URL {
    const url = new URL(encodePath(path), this.#root);
    url.search = this.#root.search;
    return url;
  }
}
