// A read-only file server with ranges and listings, which serves nothing outside the folders it is given.
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { extname, join, sep } from "node:path";
import { pipeline } from "node:stream/promises";
import { renderListing } from "../src/sources/listing.js";
import { listFolder } from "../src/sources/path.js";

export interface Mount {
  /** Starts and ends with "/". The first mount that matches serves. */
  prefix: string;
  /** A real path, with no symbolic link in it. */
  folder: string;
  /** True for data: folders are listed, and no file is served as a page or a script. */
  lists: boolean;
}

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

function send(
  response: ServerResponse,
  status: number,
  body: string,
  type = "text/plain; charset=utf-8",
): void {
  response.writeHead(status, { "Content-Type": type, "Content-Length": Buffer.byteLength(body) }).end(body);
}

async function sendFile(
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  size: number,
  type: string,
): Promise<void> {
  // Other forms of Range may be ignored.
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? "") ?? [];
  const start = first === undefined ? 0 : Number(first);
  const end = Math.min(last ? Number(last) : Infinity, size - 1);
  if (first !== undefined && start > end)
    return send(response.setHeader("Content-Range", `bytes */${size}`), 416, "");

  const body = request.method === "GET" && size > 0 ? createReadStream(path, { start, end }) : undefined;
  if (body) await once(body, "open");
  if (first !== undefined) response.setHeader("Content-Range", `bytes ${start}-${end}/${size}`);
  response.writeHead(first === undefined ? 200 : 206, {
    "Content-Type": type,
    "Content-Length": end - start + 1,
    "Accept-Ranges": "bytes",
  });
  if (body) await pipeline(body, response);
  else response.end();
}

async function serve(mounts: Mount[], request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (!LOOPBACK_HOST.test(request.headers.host ?? ""))
    return send(response, 403, "Use localhost or 127.0.0.1.\n");
  if (request.method !== "GET" && request.method !== "HEAD")
    return send(response.setHeader("Allow", "GET, HEAD"), 405, "");

  const wanted = decodeURIComponent((request.url ?? "").replace(/\?.*/s, ""));
  const mount = mounts.find(({ prefix }) => wanted.startsWith(prefix));
  if (!mount) return send(response, 404, "Not found.\n");
  const page = !mount.lists && wanted.endsWith("/") ? "index.html" : "";
  const path = await realpath(join(mount.folder, wanted.slice(mount.prefix.length), page));
  if (!join(path, sep).startsWith(join(mount.folder, sep)))
    return send(response, 403, "Outside the served folder.\n");

  const facts = await stat(path);
  if (facts.isDirectory() && wanted.endsWith("/"))
    return send(response, 200, renderListing(listFolder(path)), HTML);
  if (!facts.isFile()) return send(response, 404, "Not found.\n");
  const type = mount.lists ? undefined : CONTENT_TYPES[extname(path)];
  await sendFile(request, response, path, facts.size, type ?? "application/octet-stream");
}

export function createViewServer(mounts: Mount[]): Server {
  return createServer((request, response) => {
    response.setHeader("Cache-Control", "no-cache").setHeader("X-Content-Type-Options", "nosniff");
    serve(mounts, request, response).catch((error: unknown) => {
      const { code = "" } = error as NodeJS.ErrnoException;
      if (response.headersSent) response.destroy();
      else if (code === "ENOENT" || code === "ENOTDIR") send(response, 404, "Not found.\n");
      else if (code === "EACCES") send(response, 403, "Permission denied.\n");
      else
        send(
          response,
          error instanceof URIError || code.startsWith("ERR_INVALID_ARG") ? 400 : 500,
          `${code}\n`,
        );
    });
  });
}
