import { once } from "node:events";
import { realpath } from "node:fs/promises";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, TrialError } from "../src/errors.js";
import { findRuns } from "../src/node.js";
import { byteSourceOf, isFile, isPath, s3AddressOf } from "../src/node-sources.js";
import { encodePath } from "../src/sources/listing.js";
import { printable, writeLines } from "./output.js";
import { createViewServer } from "./server.js";
import { warnOfProblems, withTrial } from "./with-trial.js";

export const DEFAULT_PORT = 6007;
const LOOPBACK = "127.0.0.1";

async function listen(server: Server, port: number): Promise<void> {
  await once(server.listen(port, LOOPBACK), "listening");
}

export async function view(path: string, options: { port?: number }): Promise<void> {
  if (!isPath(path) && s3AddressOf(path) === undefined) {
    throw new TrialError(
      "bad_argument",
      `${path}: view serves a folder, an archive or an s3:// address. For a trial on a server, give its address to the page, as ?trial=URL.`,
    );
  }
  // A wrong path is better heard of here than in the browser.
  const runs = await findRuns(path);
  if (runs.every((run) => run.path === "")) await withTrial(path, {}, warnOfProblems);

  const data =
    isPath(path) && !isFile(path)
      ? { folder: await realpath(path), lists: true }
      : { source: await byteSourceOf(path, {}) };
  // So that it holds on to an archive that has just been unpacked.
  await data.source?.list("");
  const site = await realpath(fileURLToPath(new URL("../site", import.meta.url)));
  const mount = `trials/${basename(data.folder ?? path) || "trial"}/`;
  const server = createViewServer([
    { prefix: `/${mount}`, ...data },
    { prefix: "/", folder: site, lists: false },
  ]);
  try {
    await (options.port === undefined
      ? listen(server, DEFAULT_PORT).catch(() => listen(server, 0))
      : listen(server, options.port));
  } catch (error) {
    throw new TrialError(
      "bad_argument",
      `The server cannot start (${messageOf(error)}). Choose another --port.`,
    );
  }
  const { port } = server.address() as AddressInfo;
  const query = encodeURIComponent(encodePath(mount)).replaceAll("%2F", "/");
  await writeLines([
    `Serving ${printable(path)}. Open this address, and press Ctrl-C when done:`,
    `http://${LOOPBACK}:${port}/?trial=${query}`,
  ]);
}
