// The worker's entry point: a local engine for each open trial, behind Comlink.
import { expose, transfer, type Remote } from "comlink";
import { turnWithMatches } from "../check.js";
import { copyToBlob } from "../sources/contents.js";
import type { Answer, Engine, Request } from "../engine.js";
import { closedError } from "../errors.js";
import { createLocalEngine } from "../local-engine.js";
import { sourceFromSpec } from "../open/from-spec.js";
import type { CloneableSpec } from "../sources/spec.js";
import { subfolderSource } from "../subfolder.js";
import { createSweepEngine } from "../sweep-engine.js";
import type { ByteSource, Progress } from "../types.js";
import { keepTrialErrors } from "./errors.js";
import type { PageSide } from "./page-side.js";

type PageSpec = { kind: "page" } & Pick<ByteSource, "name" | "concurrency">;

/** A kept one comes with its spec the first time. */
export type SentSpec = CloneableSpec | PageSpec | { kind: "kept"; id: number; spec?: CloneableSpec };

/** A source that cannot be sent to the worker is called across the threads. Signals cannot cross. */
function pageSource(page: Remote<PageSide>, engineId: number, { name, concurrency }: PageSpec): ByteSource {
  return {
    name,
    concurrency,
    list: (folder) => page.list(engineId, folder),
    read: (path, range) => page.read(engineId, path, range),
    size: (path) => page.size(engineId, path),
  };
}

class WorkerSide {
  readonly #open = new Map<number, Engine>();
  readonly #kept = new Map<number, ByteSource>();
  readonly #calls = new Map<number, AbortController>();
  #module!: WebAssembly.Module;
  #page!: Remote<PageSide>;

  /** Comes before any other call. */
  load(module: WebAssembly.Module, page: PageSide): void {
    this.#module = module;
    this.#page = page as unknown as Remote<PageSide>;
  }

  open(engineId: number, sent: SentSpec, folder: string, isSweep: boolean): void {
    const create = isSweep ? createSweepEngine : createLocalEngine;
    this.#open.set(engineId, create(this.#module, this.#sourceOf(engineId, sent, folder)));
  }

  close(engineId: number): void {
    this.#open.get(engineId)?.close();
    this.#open.delete(engineId);
  }

  forget(keptId: number): void {
    this.#kept.delete(keptId);
  }

  async call(engineId: number, id: number, request: Request, tellsProgress: boolean): Promise<Answer> {
    const engine = this.#open.get(engineId);
    if (!engine) throw closedError();
    const call = new AbortController();
    this.#calls.set(id, call);
    const report = (progress: Progress): void => void this.#page.report(id, progress);
    try {
      const answer = await engine.call(request, call.signal, tellsProgress ? report : undefined);
      // Here, so that a check neither sends every name to the page nor waits while that draws.
      const next = turnWithMatches(request, answer);
      return next ? await this.call(engineId, id, next, tellsProgress) : transfer(answer, [answer.bytes]);
    } catch (error) {
      call.abort(); // stops the reads that are still under way
      throw error;
    } finally {
      this.#calls.delete(id);
    }
  }

  cancel(id: number): void {
    this.#calls.get(id)?.abort();
  }

  #sourceOf(engineId: number, sent: SentSpec, folder: string): ByteSource {
    const platform = { module: this.#module, copyToScratch: copyToBlob };
    if (sent.kind === "page") return subfolderSource(pageSource(this.#page, engineId, sent), folder);
    if (sent.kind !== "kept") return sourceFromSpec(sent, folder, platform);
    if (sent.spec) this.#kept.set(sent.id, sourceFromSpec(sent.spec, "", platform));
    const whole = this.#kept.get(sent.id);
    if (!whole) throw closedError();
    return subfolderSource(whole, folder);
  }
}

export type { WorkerSide };

keepTrialErrors();
expose(new WorkerSide());
