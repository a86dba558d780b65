// The actions that the main thread carries out, while the command's thread waits.
import { availableParallelism } from "node:os";
import { readFile } from "node:fs/promises";
import { NEED_KINDS, OUTCOMES, type Need, type Reply as Served } from "../src/core.js";
import { serveBatch } from "../src/local-engine.js";
import { byteSourceOf } from "../src/open/node-sources.js";
import { lastName } from "../src/runs.js";
import { subfolderSource } from "../src/subfolder.js";
import type { ByteSource } from "../src/types.js";
import { lock, renameDurably, whereabouts } from "./digest-files.js";
import { runJobs, startJobs, stopJobs } from "./jobs.js";
import { beginSave, holdSignals, scratchFolder, type Running } from "./leftovers.js";
import { failureOf, replyOf, type Reply, type Request } from "./replies.js";
import { loadRules, runRules } from "./rule-files.js";
import { listen } from "./view.js";

const sources = new Map<string, ByteSource>();

async function sourceAt(location: string): Promise<ByteSource> {
  const source = sources.get(location) ?? (await byteSourceOf(location, {}));
  sources.set(location, source);
  return source;
}

interface Batch {
  location: string;
  folder: string;
  requests: [kind: 0 | 1 | 2, path: string, offset: number, size: number][];
}

/** Laid out as shared/command/framework/source.c takes them. */
async function serveRequests({ location, folder, requests }: Batch): Promise<Uint8Array> {
  const needs = requests.map(([kind, path, offset, size]): Need => ({
    kind: NEED_KINDS[kind],
    path: folder + path,
    range: size === 0 ? null : { offset, size },
  }));
  const pieces: Uint8Array[] = [];
  const supply = (_: number, { outcome, bytes }: Served): void =>
    void pieces.push(new Uint8Array(Uint32Array.of(OUTCOMES[outcome], bytes.length).buffer), bytes);
  const reading = new AbortController();
  try {
    await serveBatch(
      { supply, supplyDirectly: () => false },
      needs,
      await sourceAt(location),
      reading.signal,
      () => undefined,
    );
  } finally {
    reading.abort(); // after a failure, stops the reads that are still under way
  }
  return Buffer.concat(pieces);
}

interface RulesToRun {
  files: string[];
  location: string;
  folder: string;
  attempt?: number;
}

const services: Record<string, (request: never, payload: Uint8Array, running: Running) => unknown> = {
  async locateAddress({ location }: { location: string }) {
    const { name } = await sourceAt(location);
    return { name, lastName: lastName(name) };
  },
  serve: serveRequests,
  beginSave: ({ output }: { output: string }, _, running) => beginSave(output, running),
  scratchFolder: (_, __, running) => scratchFolder(running),
  holdSignals: (_, __, running) => holdSignals(running),
  loadRules: async ({ files }: { files: string[] }) => (await loadRules(files)).length,
  runRules: async ({ files, location, folder, attempt }: RulesToRun) =>
    runRules(files, subfolderSource(await sourceAt(location), folder.slice(0, -1)), attempt),
  lock,
  whereabouts,
  renameDurably,
  countCores: () => availableParallelism(),
  startJobs,
  runJobs,
  stopJobs,
  listen: async ({ location, name, port }: { location: string; name: string; port: number }) =>
    listen(location, await sourceAt(location), name, port),
  readViewerFile: ({ name }: { name: string }) => readFile(new URL(`../site/${name}`, import.meta.url)),
  serveForever: () => undefined, // the server keeps the process alive
};

/** The reply's bytes are its own, and may be transferred. */
export async function serve(request: Request, payload: Uint8Array, running: Running): Promise<Reply> {
  const service = services[request.action];
  if (!service) throw new Error(`There is no action named ${request.action}.`);
  try {
    const { bytes } = replyOf(await service(request as never, payload, running));
    return { isDone: true, bytes: bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes) };
  } catch (error) {
    return failureOf(error);
  }
}
