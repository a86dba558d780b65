// A prefix or an archive in an S3 bucket, in Node. The client brings its credential chain, settings and retries.
import { setMaxListeners } from "node:events";
import type { Readable } from "node:stream";
import type * as Sdk from "@aws-sdk/client-s3";
import { changedArchive, type ArchiveFile } from "./contents.js";
import { messageOf, TrialError } from "../errors.js";
import { HugeFile, wholeSize } from "../limits.js";
import type { ByteRange, ByteSource } from "../types.js";
import { Gate } from "./gate.js";
import { RANGE_NOT_SATISFIABLE } from "./http-client.js";
import { merging, WHOLE_BATCH } from "./merging.js";

const AT_ONCE = 32;
const BODY_RETRIES = 2;
const gate = new Gate(AT_ONCE);

const REMEDIES: Record<string, string> = {
  CredentialsProviderError:
    'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run "aws configure".',
  NoSuchBucket: "Check the bucket's name, and AWS_ENDPOINT_URL if it is not on AWS.",
};
const IF_REFUSED = "Check the credentials, and that they allow s3:ListBucket and s3:GetObject there.";
const IF_UNREACHABLE = "Check the network, and AWS_ENDPOINT_URL if that is set.";

async function connect(): Promise<{ sdk: typeof Sdk; client: Sdk.S3Client }> {
  const sdk = await import("@aws-sdk/client-s3").catch((cause: unknown) => {
    throw new TrialError(
      "unreadable",
      'Reading from S3 needs its client. Run "npm install @aws-sdk/client-s3" where trialscope is installed.',
      { cause },
    );
  });
  const usual = new sdk.S3Client();
  const client = new sdk.S3Client({
    // Where none is set, any will do to be sent on from.
    region: await usual.config.region().catch(() => "us-east-1"),
    followRegionRedirects: true,
    // Other servers than AWS's seldom have a host name for each bucket.
    forcePathStyle:
      (await usual.config.serviceConfiguredEndpoint?.()) !== undefined ||
      Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
  });
  return { sdk, client };
}

const statusOf = (error: unknown): number | undefined =>
  (error as Partial<Sdk.S3ServiceException>).$metadata?.httpStatusCode;

class Bucket {
  /** If set, the ETag that whatever is read must have. */
  pinnedTag?: string;
  readonly #name: string;
  #connection?: ReturnType<typeof connect>;
  readonly #readMerged = merging((key, range, signal) => this.#get(key, range, signal));

  constructor(name: string) {
    this.#name = name;
  }

  async list(prefix: string, abortSignal?: AbortSignal): Promise<string[] | null> {
    const keys = await this.#ask(prefix, abortSignal, async (sdk, client) => {
      const found: (string | undefined)[] = [];
      const input = { Bucket: this.#name, Prefix: prefix, Delimiter: "/" };
      for await (const page of sdk.paginateListObjectsV2({ client }, input, { abortSignal })) {
        found.push(...(page.CommonPrefixes ?? []).map(({ Prefix }) => Prefix));
        found.push(...(page.Contents ?? []).map(({ Key }) => Key));
      }
      return found;
    });
    // A prefix with no key is no folder. The console marks an empty one with a key of its own name.
    if (!keys || (keys.length === 0 && prefix !== "")) return null;
    return keys.map((key = "") => key.slice(prefix.length)).filter((name) => name !== "" && name !== "/");
  }

  read(key: string, range: ByteRange | null, signal?: AbortSignal): Promise<Uint8Array | null> {
    return range ? this.#readMerged(key, range, signal) : this.#get(key, null, signal);
  }

  head(Key: string, abortSignal?: AbortSignal): Promise<Sdk.HeadObjectOutput | null> {
    return this.#ask(Key, abortSignal, (sdk, client) =>
      client.send(new sdk.HeadObjectCommand({ Bucket: this.#name, Key }), { abortSignal }),
    );
  }

  #get(Key: string, range: ByteRange | null, abortSignal?: AbortSignal): Promise<Uint8Array | null> {
    const Range = range ? `bytes=${range.offset}-${range.offset + range.size - 1}` : undefined;
    return this.#ask(Key, abortSignal, async (sdk, client) => {
      const command = new sdk.GetObjectCommand({ Bucket: this.#name, Key, Range, IfMatch: this.pinnedTag });
      // The client retries only as far as the headers.
      for (let triesLeft = BODY_RETRIES; ; triesLeft--) {
        const answer = await client.send(command, { abortSignal }).catch((error: unknown) => {
          if (statusOf(error) !== RANGE_NOT_SATISFIABLE) throw error;
        });
        try {
          if (!range) wholeSize(answer?.ContentLength ?? 0);
          return (await answer?.Body?.transformToByteArray()) ?? new Uint8Array();
        } catch (error) {
          (answer?.Body as Readable | undefined)?.destroy();
          if (triesLeft === 0 || error instanceof HugeFile) throw error;
        }
      }
    });
  }

  async #ask<T>(
    key: string,
    signal: AbortSignal | undefined,
    send: (sdk: typeof Sdk, client: Sdk.S3Client) => Promise<T>,
  ): Promise<T | null> {
    const { sdk, client } = await (this.#connection ??= connect());
    if (signal) setMaxListeners(0, signal); // each request under way has one
    try {
      return await gate.pass(signal, () => send(sdk, client));
    } catch (error) {
      if (error instanceof HugeFile) throw error;
      const status = statusOf(error);
      const { name, code } = error as NodeJS.ErrnoException;
      if (status === 404 && name !== "NoSuchBucket") return null;
      if (name === "PreconditionFailed") throw changedArchive(`s3://${this.#name}/${key}`);
      const remedy = REMEDIES[name] ?? (status === 400 || status === 403 ? IF_REFUSED : IF_UNREACHABLE);
      const reason = status ? `${name}, HTTP ${status}` : messageOf(error) || code;
      throw new TrialError(
        "unreadable",
        `s3://${this.#name}/${key}: it cannot be read (${reason}). ${remedy}`,
        { cause: error },
      );
    }
  }
}

/** Keys are taken as they are written, with no escapes, as AWS's own tools do. */
function parse(address: string): { bucket: Bucket; key: string; name: string } {
  const name = address.replace(/\/+$/, "");
  const [, bucket, key = ""] = /^s3:\/\/([^/]+)\/?(.*)$/is.exec(name) ?? [];
  if (!bucket) throw new TrialError("bad_argument", `"${address}" names no bucket. Give s3://BUCKET/PREFIX.`);
  return { bucket: new Bucket(bucket), key, name };
}

export function s3Source(address: string): ByteSource {
  const { bucket, key, name } = parse(address);
  const prefix = key && `${key}/`;
  return {
    name,
    concurrency: WHOLE_BATCH,
    list: (folder, signal) => bucket.list(prefix + folder, signal),
    read: (path, range, signal) => bucket.read(prefix + path, range, signal),
    size: async (path, signal) => (await bucket.head(prefix + path, signal))?.ContentLength ?? null,
  };
}

export function archiveInBucket(address: string): ArchiveFile {
  const { bucket, key, name } = parse(address);
  const absent = (): never => {
    throw new TrialError("not_a_trial", `${name}: the bucket has no such object. Check the address.`);
  };
  return {
    name,
    async find(signal) {
      const { ContentLength: size = 0, ETag } = (await bucket.head(key, signal)) ?? absent();
      bucket.pinnedTag = ETag;
      return {
        version: `${size} ${ETag}`,
        contents: () =>
          Promise.resolve({
            size,
            read: async (range, readSignal) => (await bucket.read(key, range, readSignal)) ?? absent(),
          }),
      };
    },
  };
}
