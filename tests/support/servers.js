// Real servers on loopback, each stopped when its test or suite ends.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { built, ROOT } from "./files.js";

/** `scope` has node:test's `after`. Gives the first address that the program prints. */
export async function start(scope, command, args) {
  const child = spawn(command, args, { stdio: ["ignore", "pipe", "ignore"] });
  // SeaweedFS takes half a minute to stop politely.
  scope.after(() => child.kill("SIGKILL"));
  for await (const line of createInterface({ input: child.stdout })) {
    const address = /http:\/\/127\.0\.0\.1:[^\s)]+/.exec(line);
    if (address && !line.includes("Open this address")) return address[0];
  }
  throw new Error(`${command} did not start`);
}

/** It lists folders and ignores Range. */
export const startPythonServer = (scope, folder) =>
  start(scope, "python3", ["-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder]);

/** Gives the page's address, with ?trial=. */
export const startView = (scope, trial, command = built("js/cli.js")) =>
  start(scope, process.execPath, [command, "view", trial, "--port", "0"]);

export const startPythonViewer = (scope, trial) =>
  start(scope, join(ROOT, ".venv/bin/python"), ["-m", "trialscope", "view", trial, "--port", "0"]);

export const trialAddressIn = (pageAddress) =>
  new URL(new URL(pageAddress).searchParams.get("trial"), pageAddress).href;

export async function startHandler(scope, handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  scope.after(stop);
  return { address: `http://127.0.0.1:${server.address().port}/`, stop };
}

/** As a bucket or a static host does: files and ranges, and no listings. */
export async function startUnlistedServer(scope, folder) {
  const { address } = await startHandler(scope, async (request, response) => {
    const path = join(folder, decodeURIComponent(request.url));
    const bytes = await readFile(path).catch(() => null);
    if (bytes === null) return response.writeHead(request.url.endsWith("/") ? 403 : 404).end();
    const [, first, last] = /bytes=(\d+)-(\d*)/.exec(request.headers.range) ?? [];
    const body = first ? bytes.subarray(Number(first), last ? Number(last) + 1 : undefined) : bytes;
    response.writeHead(first ? 206 : 200, { "Content-Length": body.length }).end(body);
  });
  return address;
}
