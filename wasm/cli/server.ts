// A read-only file server with ranges and listings, which serves nothing outside what it is given.
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { open, realpath, stat } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { extname, join, sep } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf, TrialError } from "../src/errors.js";
import {
  BUNDLE_HEADER,
  BUNDLE_TYPE,
  LEFT_OUT,
  LENGTH_SIZE,
  piecesIn,
  type Piece,
} from "../src/sources/bundles.js";
import { renderListing } from "../src/sources/listing.js";
import { HugeFile } from "../src/limits.js";
import { listFolder } from "../src/sources/path.js";
import type { ByteSource } from "../src/types.js";

const CHUNK_SIZE = 4 << 20;

/** Names come from the trial, and must not move the cursor or forge a line. */
function warn(message: string): void {
  const escaped = (character: string): string =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  console.error(`warning: ${message.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, escaped)}`);
}

async function* chunksOf(
  source: ByteSource,
  path: string,
  start: number,
  end: number,
): AsyncGenerator<Uint8Array> {
  for (let offset = start; offset < end; offset += CHUNK_SIZE) {
    const size = Math.min(CHUNK_SIZE, end - offset);
    const bytes = await source.read(path, { offset, size });
    if (bytes?.length !== size) throw new Error("it was removed or replaced while being read");
    yield bytes;
  }
}

/** `prefix` starts and ends with "/". The first mount that matches serves. */
export type Mount = { prefix: string } & (FolderMount | { source: ByteSource });

interface FolderMount {
  /** A real path, with no symbolic link in it. */
  folder: string;
  /** True for data: folders are listed, and no file is served as a page or a script. */
  lists: boolean;
}

const LARGEST_AT_ONCE = 64 << 20;
const DATA = "application/octet-stream";
const OUTSIDE = "Outside the served folder.\n";
const NOT_FOUND = "Not found.\n";
const HTML = "text/html; charset=utf-8";
const CONTENT_TYPES: Record<string, string> = {
  ".html": HTML,
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

// Any other name could be a web page's own, pointed at this machine in order to read the trial.
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

const isFolderPath = (path: string): boolean => path === "" || path.endsWith("/");

function send(
  response: ServerResponse,
  status: number,
  body: string | Uint8Array,
  type = "text/plain; charset=utf-8",
): void {
  response.writeHead(status, { "Content-Type": type, "Content-Length": Buffer.byteLength(body) }).end(body);
}

/** Other forms of Range may be ignored. */
function rangeOf(request: IncomingMessage): { start: number; last: number } | undefined {
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? "") ?? [];
  return first === undefined ? undefined : { start: Number(first), last: last ? Number(last) : Infinity };
}

async function sendFile(
  request: IncomingMessage,
  response: ServerResponse,
  { size, type }: { size: number; type: string },
  stream: (start: number, end: number) => Promise<Readable>,
): Promise<void> {
  const range = rangeOf(request);
  const start = range?.start ?? 0;
  const end = Math.min(range?.last ?? Infinity, size - 1);
  if (range && start > end) return send(response.setHeader("Content-Range", `bytes */${size}`), 416, "");

  const body = request.method === "GET" && size > 0 ? await stream(start, end) : undefined;
  if (range) response.setHeader("Content-Range", `bytes ${start}-${end}/${size}`);
  response.writeHead(range ? 206 : 200, {
    "Content-Type": type,
    "Content-Length": end - start + 1,
    "Accept-Ranges": "bytes",
  });
  if (body) await pipeline(body, response);
  else response.end();
}

const isWithin = (folder: string, realPath: string): boolean =>
  join(realPath, sep).startsWith(join(folder, sep));

/** Undefined if there is no such file or folder within `folder`. */
async function readPiece(
  folder: string,
  inner: string,
  { name, offset, size }: Piece,
): Promise<Buffer | undefined> {
  const path = await realpath(join(inner, name));
  if (!isWithin(folder, path)) return undefined;
  if (name.endsWith("/")) {
    const names = Buffer.from([...listFolder(path), ""].join("\0"));
    return names.length <= size ? names : undefined;
  }
  if (!(await stat(path)).isFile()) return undefined;
  const file = await open(path);
  try {
    const bytes = Buffer.allocUnsafe(size);
    const { bytesRead } = await file.read(bytes, 0, size, offset);
    return bytes.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

async function sendBundle(
  response: ServerResponse,
  folder: string,
  inner: string,
  header: string,
): Promise<void> {
  const pieces = piecesIn(header);
  if (!pieces) return send(response, 400, "The bundle is malformed or too large.\n");
  const read = await Promise.all(
    pieces.map((piece) => readPiece(folder, inner, piece).catch(() => undefined)),
  );
  const parts = read.flatMap((bytes) => {
    const length = Buffer.alloc(LENGTH_SIZE);
    length.writeInt32LE(bytes?.length ?? LEFT_OUT);
    return bytes ? [length, bytes] : [length];
  });
  send(response.setHeader("Cache-Control", "no-store"), 200, Buffer.concat(parts), BUNDLE_TYPE);
}

async function serveFolder(
  { folder, lists }: FolderMount,
  wanted: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const path = await realpath(join(folder, wanted, !lists && isFolderPath(wanted) ? "index.html" : ""));
  if (!isWithin(folder, path)) return send(response, 403, OUTSIDE);

  const facts = await stat(path);
  if (facts.isDirectory() && isFolderPath(wanted)) {
    const bundle = request.headers[BUNDLE_HEADER.toLowerCase()];
    if (lists && typeof bundle === "string") return sendBundle(response, folder, path, bundle);
    return send(response.setHeader(BUNDLE_HEADER, "offered"), 200, renderListing(listFolder(path)), HTML);
  }
  if (!facts.isFile()) return send(response, 404, NOT_FOUND);
  const type = (lists ? undefined : CONTENT_TYPES[extname(path)]) ?? DATA;
  await sendFile(request, response, { size: facts.size, type }, async (start, end) => {
    const body = createReadStream(path, { start, end, highWaterMark: CHUNK_SIZE });
    await once(body, "open");
    return body;
  });
}

async function serveSource(
  source: ByteSource,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // Some object stores resolve these, though S3 does not.
  if (path.split(/[/\\]/).includes("..")) return send(response, 403, OUTSIDE);
  if (isFolderPath(path)) {
    const names = await source.list(path);
    return names ? send(response, 200, renderListing(names), HTML) : send(response, 404, NOT_FOUND);
  }
  const { start = 0, last = Infinity } = rangeOf(request) ?? {};
  const isBounded = start <= last && last - start < LARGEST_AT_ONCE;
  // Asking for the size first would double the requests to a bucket.
  if (request.method === "GET" && (isBounded || !request.headers.range)) {
    try {
      const bytes = await source.read(path, isBounded ? { offset: start, size: last - start + 1 } : null);
      if (!bytes) return send(response, 404, NOT_FOUND);
      if (!isBounded) return send(response, 200, bytes, DATA);
      if (bytes.length === 0) return send(response, 416, "");
      response.setHeader("Content-Range", `bytes ${start}-${start + bytes.length - 1}/*`);
      return send(response, 206, bytes, DATA);
    } catch (error) {
      if (!(error instanceof HugeFile)) throw error; // that one is streamed
    }
  }
  const size = await source.size(path);
  if (size === null) return send(response, 404, NOT_FOUND);
  await sendFile(request, response, { size, type: DATA }, (first, end) =>
    Promise.resolve(Readable.from(chunksOf(source, path, first, end + 1))),
  );
}

async function serve(mounts: Mount[], request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (!LOOPBACK_HOST.test(request.headers.host ?? ""))
    return send(response, 403, "Use localhost or 127.0.0.1.\n");
  if (request.method !== "GET" && request.method !== "HEAD")
    return send(response.setHeader("Allow", "GET, HEAD"), 405, "");

  const wanted = decodeURIComponent((request.url ?? "").replace(/\?.*/s, ""));
  const mount = mounts.find(({ prefix }) => wanted.startsWith(prefix));
  if (!mount) return send(response, 404, NOT_FOUND);
  const path = wanted.slice(mount.prefix.length);
  await ("source" in mount
    ? serveSource(mount.source, path, request, response)
    : serveFolder(mount, path, request, response));
}

export function createViewServer(mounts: Mount[]): Server {
  return createServer((request, response) => {
    response.setHeader("Cache-Control", "no-cache").setHeader("X-Content-Type-Options", "nosniff");
    serve(mounts, request, response).catch((error: unknown) => {
      const { code = "" } = error as NodeJS.ErrnoException;
      if (response.headersSent) response.destroy();
      else if (code === "ENOENT" || code === "ENOTDIR") send(response, 404, NOT_FOUND);
      else if (error instanceof TrialError || (code === "" && !(error instanceof URIError))) {
        warn(error instanceof TrialError ? error.message : `${request.url}: ${messageOf(error)}`);
        send(response, 502, "The terminal that runs this server says what failed.\n");
      } else if (code === "EACCES") send(response, 403, "Permission denied.\n");
      else
        send(
          response,
          error instanceof URIError || code.startsWith("ERR_INVALID_ARG") ? 400 : 500,
          `${code}\n`,
        );
    });
  });
}
