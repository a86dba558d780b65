// The worker's entry point: a local engine for one trial, behind Comlink.
import { expose, transfer, type Remote } from "comlink";
import type { Answer, Engine, Request } from "../engine.js";
import { closedError } from "../errors.js";
import { createLocalEngine } from "../local-engine.js";
import { sourceFromSpec, type CloneableSpec } from "../sources/spec.js";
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
  #engine?: Engine;
  #page?: Remote<PageSide>;
  readonly #calls = new Map<number, AbortController>();

  open(module: WebAssembly.Module, spec: CloneableSpec | PageSpec, page: PageSide): void {
    this.#page = page as unknown as Remote<PageSide>;
    const source = spec.kind === "page" ? pageSource(this.#page, spec) : sourceFromSpec(spec);
    this.#engine = createLocalEngine(module, source);
  }

  async call(id: number, request: Request): Promise<Answer> {
    if (!this.#engine) throw closedError();
    const call = new AbortController();
    this.#calls.set(id, call);
    try {
      const answer = await this.#engine.call(
        request,
        call.signal,
        (progress) => void this.#page?.report(id, progress),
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
