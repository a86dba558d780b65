// A prefix or an archive in an S3 bucket, in Node. The client brings its credential chain, settings and retries.
import { setMaxListeners } from "node:events";
import type { Readable } from "node:stream";
import type * as Sdk from "@aws-sdk/client-s3";
import { changedArchive, type ArchiveFile } from "./contents.js";
import { messageOf, NoListing, TrialError } from "../errors.js";
import { HugeFile, wholeSize } from "../limits.js";
import type { ByteRange, ByteSource } from "../types.js";
import { startOfBody } from "./content-range.js";
import { Gate } from "./gate.js";
import { joined } from "./http-body.js";
import { RANGE_NOT_SATISFIABLE } from "./http-client.js";
import { merging, WHOLE_BATCH } from "./merging.js";
import { S3Client, STATUSES_OF_BAD_KEYS, statusOf, type Request } from "./s3-client.js";

const AT_ONCE = 32;
const BODY_RETRIES = 2;
const gate = new Gate(AT_ONCE);

const ROSTER = "digest/roster";

const IF_ANONYMOUS =
  'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run "aws configure".';
const IF_NO_BUCKET = "Check the bucket's name, and AWS_ENDPOINT_URL if it is not on AWS.";
const IF_REFUSED = "Check the credentials, and that they allow s3:ListBucket and s3:GetObject there.";
const IF_UNREACHABLE = "Check the network, and AWS_ENDPOINT_URL if that is set.";

const isDenial = (error: unknown): boolean =>
  error instanceof TrialError && error.cause !== undefined && statusOf(error.cause) === 403;

/** Picks the range out of the body as it streams past, since a proxy may ignore Range. */
async function bytesOf(
  name: string,
  answer: Sdk.GetObjectOutput,
  range: ByteRange | null,
): Promise<Uint8Array> {
  const { ContentRange: contentRange, ContentLength: bodySize } = answer;
  let position = startOfBody(name, { status: statusOf(answer), contentRange, bodySize }, range);
  const { offset, size } = range ?? { offset: 0, size: Infinity };
  if (!range) wholeSize(bodySize ?? 0);
  const chunks: Uint8Array[] = [];
  for await (const chunk of answer.Body as AsyncIterable<Uint8Array>) {
    if (position >= offset + size) break;
    if (position + chunk.length > offset)
      chunks.push(chunk.subarray(Math.max(0, offset - position), offset + size - position));
    position += chunk.length;
  }
  return joined(chunks);
}

class Bucket {
  /** If set, the ETag that whatever is read must have. */
  pinnedTag?: string;
  readonly #name: string;
  readonly #client = new S3Client();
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
        if (!answer?.Body) return new Uint8Array();
        try {
          return await bytesOf(`s3://${this.#name}/${Key}`, answer, range);
        } catch (error) {
          (answer.Body as Readable).destroy();
          if (triesLeft === 0 || error instanceof HugeFile || error instanceof TrialError) throw error;
        }
      }
    });
  }

  async #ask<T>(key: string, signal: AbortSignal | undefined, request: Request<T>): Promise<T | null> {
    if (signal) setMaxListeners(0, signal); // each request under way has one
    try {
      return await gate.pass(signal, () => this.#client.ask(request));
    } catch (error) {
      if (error instanceof HugeFile || error instanceof TrialError) throw error;
      const status = statusOf(error);
      const { name, code } = error as NodeJS.ErrnoException;
      if (status === 404 && name !== "NoSuchBucket") return null;
      if (name === "PreconditionFailed") throw changedArchive(`s3://${this.#name}/${key}`);
      const { lackOfKeys } = this.#client;
      const ifRefused = lackOfKeys
        ? `There are no credentials (${messageOf(lackOfKeys)}). ${IF_ANONYMOUS}`
        : IF_REFUSED;
      const isRefused = STATUSES_OF_BAD_KEYS.includes(status ?? 0);
      const remedy = name === "NoSuchBucket" ? IF_NO_BUCKET : isRefused ? ifRefused : IF_UNREACHABLE;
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
  let hasListed = false;

  /**
   * Passes on any error but the denial with which S3 answers those who may not list, for a missing file too. It
   * looks each time, so that access that is withdrawn does not pass for files that have gone.
   */
  async function excuseIfUnlisted(error: unknown, signal?: AbortSignal): Promise<null> {
    if (hasListed || !isDenial(error) || !(await bucket.head(prefix + ROSTER, signal).catch(() => null)))
      throw error;
    return null;
  }

  return {
    name,
    concurrency: WHOLE_BATCH,
    async list(folder, signal) {
      try {
        const names = await bucket.list(prefix + folder, signal);
        hasListed = true;
        return names;
      } catch (error) {
        await excuseIfUnlisted(error, signal);
        throw new NoListing("the bucket gives no listing of this folder. Allow s3:ListBucket.");
      }
    },
    read: (path, range, signal) =>
      bucket.read(prefix + path, range, signal).catch((error: unknown) => excuseIfUnlisted(error, signal)),
    size: (path, signal) =>
      bucket.head(prefix + path, signal).then(
        (head) => head?.ContentLength ?? null,
        (error: unknown) => excuseIfUnlisted(error, signal),
      ),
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
