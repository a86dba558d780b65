// Requests to a web server: bounded in number, retried, and explained when they fail.
import { failIfOutOfMemory, messageOf, TrialError } from "../errors.js";
import { pause } from "../pause.js";
import { lastName } from "../runs.js";
import { BUNDLE_HEADER } from "./bundles.js";
import { Gate } from "./gate.js";
import { PATIENCE_MS } from "./http-body.js";
import { encodePath } from "./listing.js";

export const RANGE_NOT_SATISFIABLE = 416;
const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
const DELAYS_MS = [100, 400, 1600];
const LONGEST_DELAY_MS = 10_000;
/** Python's http.server drops connections beyond the first. A server that has ranges gets the second. */
const FEW_AT_ONCE = 6;
const MANY_AT_ONCE = 32;

/** The server's no to one request. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message = `HTTP ${status}`,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The server answered, and the browser withheld the answer. */
export class CorsRefusal extends Refusal {
  constructor() {
    super(0, "the answer has no CORS headers");
  }
}

export interface Asking {
  method?: "HEAD";
  range?: string;
  /** See bundles.ts. */
  bundle?: string;
  signal?: AbortSignal;
}

const gates = new Map<string, Gate>();

function refusalOf({ status, headers }: Response): Refusal {
  const given = headers.get("Retry-After") ?? "";
  const delay = /^\d+$/.test(given) ? Number(given) * 1000 : Date.parse(given) - Date.now();
  return new Refusal(status, undefined, Math.min(delay || 0, LONGEST_DELAY_MS));
}

/** Without the query, which may hold a token. */
export const shownAddress = (url: URL): string => url.origin + url.pathname;

const IS_IN_BROWSER = "location" in globalThis;

/** What messages call an address, or a folder inside it. A page's reader knows it by its last name. */
export function nameAt(url: URL, folder = ""): string {
  const address = shownAddress(url).replace(/\/+$/, "");
  const parts = IS_IN_BROWSER ? [lastName(address), folder] : [address, encodePath(folder)];
  return parts.filter(Boolean).join("/");
}

export class HttpClient {
  /** The server has shown that it serves ranges. */
  hasRanges = false;
  /** It has offered bundles. */
  hasBundles = false;
  /** Sees each successful answer first, and may throw. */
  inspect?: (response: Response) => void;
  readonly #headers: Headers;
  readonly #gate: Gate;
  readonly #isCrossOrigin: boolean;

  constructor(address: URL, headers: Record<string, string> = {}) {
    if (address.username || address.password) {
      throw new TrialError(
        "bad_argument",
        `${address.host}: a user name or password cannot be given in the address. Send an Authorization header, or copy the trial.`,
      );
    }
    if (address.protocol !== "http:" && address.protocol !== "https:") {
      const remedy =
        address.protocol === "s3:"
          ? `Run "trialscope view ${address.href}", which keeps the credentials out of the browser.`
          : "Copy the trial to a local folder, and open that.";
      throw new TrialError(
        "bad_argument",
        `${address.href}: only http and https addresses can be read. ${remedy}`,
      );
    }
    try {
      this.#headers = new Headers(headers);
    } catch {
      // The reason would quote the value, which may be a secret.
      throw new TrialError(
        "bad_argument",
        "A request header has a name or a value that HTTP does not allow.",
      );
    }
    this.#gate = gates.get(address.origin) ?? new Gate(FEW_AT_ONCE);
    gates.set(address.origin, this.#gate);
    this.#isCrossOrigin = IS_IN_BROWSER && globalThis.origin !== address.origin;
  }

  /**
   * Null for a 404. Another status is one file's problem, and throws a Refusal. A failed connection is everyone's,
   * and throws a TrialError. `read` is part of what is retried.
   */
  request<T>(url: URL, asking: Asking, read: (response: Response) => Promise<T>): Promise<T | null> {
    // A request keeps its place while it waits, so that a server in trouble gets fewer.
    return this.#gate.pass(asking.signal, async () => {
      for (let tries = 0; ; tries++) {
        try {
          return await this.#once(url, asking, read);
        } catch (error) {
          if (error instanceof TrialError) throw error;
          failIfOutOfMemory(error);
          const delay = asking.signal?.aborted ? undefined : DELAYS_MS[tries];
          const refusal = error instanceof Refusal ? error : undefined;
          if (refusal && !PASSING_STATUSES.includes(refusal.status)) throw refusal;
          if (delay === undefined) throw refusal ?? this.#unreachable(url, error);
          await pause(Math.max(delay * (0.5 + Math.random()), refusal?.retryAfterMs ?? 0), asking.signal);
        }
      }
    });
  }

  /** For a refusal that leaves nothing to read. */
  explain(name: string, { status, message }: Refusal): TrialError {
    const sent = ["Range", ...this.#headers.keys()].join(", ");
    const explanations: Record<number, string> = {
      0: `the server does not let this page read it (CORS). Have it send "Access-Control-Allow-Origin: ${globalThis.origin}" with every answer, and allow GET, HEAD and the headers ${sent}.`,
      401: "the server answers HTTP 401. Sign in to it first, or send credentials in a request header.",
      403: "the server answers HTTP 403. Allow reading there, or send credentials in a request header. A bucket answers so for a wrong address too.",
    };
    const explanation = explanations[status] ?? `the server answers ${message}. Check its log, or try again.`;
    return new TrialError("unreadable", `${name}: ${explanation}`);
  }

  async #once<T>(
    url: URL,
    { range, bundle, ...init }: Asking,
    read: (response: Response) => Promise<T>,
  ): Promise<T | null> {
    const headers = new Headers(this.#headers);
    if (range) headers.set("Range", `bytes=${range}`);
    if (bundle) headers.set(BUNDLE_HEADER, bundle);
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(new Error("no answer came")), PATIENCE_MS);
    const signal = AbortSignal.any([patience.signal, ...(init.signal ? [init.signal] : [])]);
    const response = await this.#fetch(url, { ...init, headers, signal }).finally(() => clearTimeout(timer));
    if (response.status === 206 || response.headers.get("Accept-Ranges") === "bytes") {
      this.hasRanges = true;
      this.#gate.widen(MANY_AT_ONCE);
    }
    this.hasBundles ||= !this.#isCrossOrigin && response.headers.has(BUNDLE_HEADER);
    if (response.ok) this.inspect?.(response);
    if (response.ok || response.status === RANGE_NOT_SATISFIABLE) return read(response);
    await response.body?.cancel();
    if (response.status === 404) return null;
    throw refusalOf(response);
  }

  async #fetch(url: URL, init: RequestInit): Promise<Response> {
    // A running job's files change, and Chromium queues cached range requests to one URL.
    const ask = (how: RequestInit): Promise<Response> => fetch(url, { ...how, cache: "no-store" });
    try {
      return await ask(init);
    } catch (error) {
      if (!this.#isCrossOrigin) throw error;
    }
    // A browser reports CORS as it does a lost connection, but lets through a request that asks to read nothing.
    await ask({ method: "HEAD", mode: "no-cors", signal: init.signal });
    return ask(init).catch((error: unknown) => {
      throw init.signal?.aborted ? error : new CorsRefusal();
    });
  }

  #unreachable(url: URL, error: unknown): Error {
    const reason = messageOf((error as Error).cause ?? error);
    const policies = this.#isCrossOrigin
      ? `, and that ${globalThis.origin} may reach it (https from https, and any connect-src policy)`
      : "";
    return new TrialError(
      "unreadable",
      `${IS_IN_BROWSER ? url.host : shownAddress(url)}: the request failed (${reason}). Check that the server is running${policies}.`,
      { cause: error },
    );
  }
}
