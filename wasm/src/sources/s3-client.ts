// The AWS client, made to do without credentials where there are none, and to last longer than its keys.
import type * as Sdk from "@aws-sdk/client-s3";
import { TrialError } from "../errors.js";

export type Request<T> = (sdk: typeof Sdk, client: Sdk.S3Client) => Promise<T>;

export const STATUSES_OF_BAD_KEYS = [400, 401, 403];
const SLOW_SEARCH_MS = 500;
const PAUSE_PER_SEARCH = 100;

export const statusOf = (error: unknown): number | undefined =>
  (error as Partial<Sdk.S3ServiceException>).$metadata?.httpStatusCode;

interface Connection {
  sdk: typeof Sdk;
  client: Sdk.S3Client;
  /** Those with which it began, or why there are none. */
  keys: string | Error;
}

/** A search that finds no credentials has waited for a metadata service, so all buckets share its outcome. */
let failedSearch: { error: Error; until: number } | undefined;

async function findKeys(client: Sdk.S3Client): Promise<string | Error> {
  const start = performance.now();
  if (failedSearch && start < failedSearch.until) return failedSearch.error;
  try {
    const { accessKeyId, secretAccessKey, sessionToken } = await client.config.credentials();
    return JSON.stringify([accessKeyId, secretAccessKey, sessionToken]);
  } catch (thrown) {
    const error = thrown as Error;
    const spent = performance.now() - start;
    if (spent > SLOW_SEARCH_MS) failedSearch = { error, until: start + PAUSE_PER_SEARCH * spent };
    return error;
  }
}

async function connect(): Promise<Connection> {
  const sdk = await import("@aws-sdk/client-s3").catch((cause: unknown) => {
    throw new TrialError(
      "unreadable",
      'Reading from S3 needs its client. Run "npm install @aws-sdk/client-s3" where trialscope is installed.',
      { cause },
    );
  });
  const usual = new sdk.S3Client();
  const settings = {
    // Where none is set, any will do to be sent on from.
    region: await usual.config.region().catch(() => "us-east-1"),
    followRegionRedirects: true,
    // Other servers than AWS's seldom have a host name for each bucket.
    forcePathStyle:
      (await usual.config.serviceConfiguredEndpoint?.()) !== undefined ||
      Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
    // Some of them answer a range with the whole object's checksum.
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
    // Or the credentials file is read once in the life of the process.
    ignoreCache: true,
  } as const;
  const client = new sdk.S3Client(settings);
  const keys = await findKeys(client);
  if (typeof keys === "string") return { sdk, client, keys };
  const anonymous = new sdk.S3Client({
    ...settings,
    credentials: { accessKeyId: "", secretAccessKey: "" },
    signer: { sign: (request) => Promise.resolve(request) },
  });
  return { sdk, client: anonymous, keys };
}

export class S3Client {
  /** Why the latest request went unsigned, if it did. */
  lackOfKeys?: Error;
  #connection?: Promise<Connection>;

  /** If the keys are refused, it looks for newer ones. */
  async ask<T>(request: Request<T>): Promise<T> {
    const asked = (this.#connection ??= connect());
    const first = await asked;
    try {
      return await this.#send(first, request);
    } catch (error) {
      if (!STATUSES_OF_BAD_KEYS.includes(statusOf(error) ?? 0)) throw error;
      if (this.#connection === asked) {
        this.#connection = connect().then(
          (next) => (typeof next.keys === "string" && next.keys !== first.keys ? next : first),
          () => first,
        );
      }
      const renewed = await this.#connection;
      if (renewed === first) throw error;
      return this.#send(renewed, request);
    }
  }

  #send<T>({ sdk, client, keys }: Connection, request: Request<T>): Promise<T> {
    this.lackOfKeys = typeof keys === "string" ? undefined : keys;
    return request(sdk, client);
  }
}
