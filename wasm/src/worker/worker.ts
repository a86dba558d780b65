// The worker's entry point: a local engine for each open trial, behind Comlink.
import { expose, releaseProxy, transfer, type Remote } from "comlink";
import { copyToBlob } from "../sources/contents.js";
import type { Answer, Engine, Request } from "../engine.js";
import { closedError } from "../errors.js";
import { sourceFromSpec } from "../open/from-spec.js";
import type { CloneableSpec, SourceSpec } from "../sources/spec.js";
import { createSweepEngine } from "../sweep-engine.js";
import type { ByteSource, Progress } from "../types.js";
import { keepTrialErrors } from "./errors.js";

/** What stays on the page's thread. */
export interface PageSide {
  report(callId: number, progress: Progress): void;
  source?: ByteSource;
}

type PageSpec = { kind: "page" } & Pick<ByteSource, "name" | "concurrency">;

/** A source that cannot be sent to the worker is called across the threads. Signals cannot cross. */
function pageSource(page: Remote<PageSide>, { name, concurrency }: PageSpec): ByteSource {
  const source = page.source as unknown as ByteSource;
  return {
    name,
    concurrency,
    list: (folder) => source.list(folder),
    read: (path, range) => source.read(path, range),
    size: (path) => source.size(path),
  };
}

class WorkerSide {
  readonly #open = new Map<number, { engine: Engine; page: Remote<PageSide> }>();
  readonly #calls = new Map<number, AbortController>();
  #module!: WebAssembly.Module;

  /** Comes before any other call. */
  load(module: WebAssembly.Module): void {
    this.#module = module;
  }

  open(engineId: number, spec: CloneableSpec | PageSpec, folder: string, pageSide: PageSide): void {
    const page = pageSide as unknown as Remote<PageSide>;
    const known: SourceSpec =
      spec.kind === "page" ? { kind: "custom", source: pageSource(page, spec) } : spec;
    const source = sourceFromSpec(known, folder, { module: this.#module, copyToScratch: copyToBlob });
    this.#open.set(engineId, {
      engine: createSweepEngine(this.#module, source),
      page,
    });
  }

  close(engineId: number): void {
    const held = this.#open.get(engineId);
    this.#open.delete(engineId);
    held?.engine.close();
    held?.page[releaseProxy]();
  }

  async call(engineId: number, id: number, request: Request): Promise<Answer> {
    const held = this.#open.get(engineId);
    if (!held) throw closedError();
    const call = new AbortController();
    this.#calls.set(id, call);
    try {
      const answer = await held.engine.call(
        request,
        call.signal,
        (progress) => void held.page.report(id, progress),
      );
      return transfer(answer, [answer.bytes]);
    } finally {
      this.#calls.delete(id);
      call.abort();
    }
  }

  cancel(id: number): void {
    this.#calls.get(id)?.abort();
  }
}

export type { WorkerSide };

keepTrialErrors();
expose(new WorkerSide());
