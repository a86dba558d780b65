// One instance of the wasm module, holding one trial. The other side is ../exports.c.
import type { Answer, Request } from "./engine.js";
import { failIfOutOfMemory, outOfMemory, TrialError, type TrialErrorCode } from "./errors.js";
import type { Fill } from "./direct-source.js";
import type { ByteRange, Progress } from "./types.js";

type Pointer = number;

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  bytes_new(size: number): Pointer;
  bytes_free(bytes: Pointer): void;
  trial_new(location: Pointer): Pointer;
  call_new(trial: Pointer, request: Pointer, size: number): Pointer;
  call_free(call: Pointer): void;
  call_step(call: Pointer): number;
  call_supply(call: Pointer, index: number, outcome: number, bytes: Pointer, size: number): number;
  request_kind(call: Pointer, index: number): 0 | 1 | 2;
  request_path(call: Pointer, index: number): Pointer;
  request_offset(call: Pointer, index: number): number;
  request_size(call: Pointer, index: number): number;
  requests_made(call: Pointer): number;
  requests_served(call: Pointer): number;
  error_code(call: Pointer): Pointer;
  error_message(call: Pointer): Pointer;
  answer_json(call: Pointer): Pointer;
  answer_bytes(call: Pointer): Pointer;
  answer_size(call: Pointer): number;
}

// Both follow the enums in shared/fetch/query.h.
export const NEED_KINDS = ["read", "list", "size"] as const;
export const OUTCOMES = { ok: 0, missing: 1, refused: 2, unlisted: 3, tooLarge: 4 };

/** Something that the core asks of the host. */
export interface Need {
  kind: (typeof NEED_KINDS)[number];
  path: string;
  range: ByteRange | null;
}

export interface Reply {
  outcome: keyof typeof OUTCOMES;
  bytes: Uint8Array;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const knownImports = new WeakMap<WebAssembly.Module, WebAssembly.Imports>();

/** The core does no I/O, so all that it imports is for aborting, but for a notice that needs no action. */
export function importsFor(module: WebAssembly.Module): WebAssembly.Imports {
  const known = knownImports.get(module);
  if (known) return known;
  const imports: Record<string, WebAssembly.ModuleImports> = {};
  knownImports.set(module, imports);
  for (const { module: group, name } of WebAssembly.Module.imports(module)) {
    (imports[group] ??= {})[name] = () => {
      if (name !== "emscripten_notify_memory_growth") throw new Error(`The reader crashed, calling ${name}.`);
    };
  }
  return imports;
}

function instantiate(module: WebAssembly.Module): Exports {
  try {
    // The asynchronous way makes Node wait for its optimising compiler. In a browser this runs in a worker.
    return new WebAssembly.Instance(module, importsFor(module)).exports as unknown as Exports;
  } catch (error) {
    failIfOutOfMemory(error);
    throw error;
  }
}

/** The module's memory. Views are made afresh each time, because they die when it grows. */
class Heap {
  constructor(readonly wasm: Exports) {}

  text(pointer: Pointer): string {
    const bytes = new Uint8Array(this.wasm.memory.buffer, pointer);
    return decoder.decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  view(pointer: Pointer, size: number): Uint8Array {
    return new Uint8Array(this.wasm.memory.buffer, pointer, size);
  }

  copyOut(pointer: Pointer, size: number): ArrayBuffer {
    return this.wasm.memory.buffer.slice(pointer, pointer + size);
  }

  withRoom<T>(size: number, use: (pointer: Pointer) => T): T {
    const pointer = size < 2 ** 31 ? this.wasm.bytes_new(size) : 0;
    if (pointer === 0) throw outOfMemory();
    try {
      return use(pointer);
    } finally {
      this.wasm.bytes_free(pointer);
    }
  }

  /** Lends `use` a NUL-terminated copy of `bytes`. */
  withCopy<T>(bytes: Uint8Array, use: (pointer: Pointer) => T): T {
    return this.withRoom(bytes.length + 1, (pointer) => {
      const copy = this.view(pointer, bytes.length + 1);
      copy.set(bytes);
      copy[bytes.length] = 0;
      return use(pointer);
    });
  }
}

/** A call in progress: step it, supply a reply to each need, and step again. Free it at the end. */
export class Call {
  private freed = false;
  constructor(
    private readonly heap: Heap,
    private readonly pointer: Pointer,
  ) {}

  /** No needs means that the answer is ready. */
  step(): Need[] {
    const { wasm } = this.heap;
    const count = wasm.call_step(this.pointer);
    if (count < 0) throw this.error();
    return Array.from({ length: count }, (_, index) => {
      const size = wasm.request_size(this.pointer, index);
      return {
        kind: NEED_KINDS[wasm.request_kind(this.pointer, index)],
        path: this.heap.text(wasm.request_path(this.pointer, index)),
        range: size === 0 ? null : { offset: wasm.request_offset(this.pointer, index), size },
      };
    });
  }

  supply(index: number, { outcome, bytes }: Reply): void {
    const accepted = this.heap.withCopy(bytes, (copy) =>
      this.heap.wasm.call_supply(this.pointer, index, OUTCOMES[outcome], copy, bytes.length),
    );
    if (!accepted) throw this.error();
  }

  /** False if `fill` could not read, and then the need still waits. */
  supplyDirectly(index: number, size: number, fill: Fill): boolean {
    return this.heap.withRoom(size, (room) => {
      const filled = fill(this.heap.view(room, size));
      if (filled && !this.heap.wasm.call_supply(this.pointer, index, OUTCOMES.ok, room, filled.length))
        throw this.error();
      return filled !== null;
    });
  }

  /** Only for a call that has had needs. */
  progress(): Progress {
    const { wasm } = this.heap;
    return { done: wasm.requests_served(this.pointer), total: wasm.requests_made(this.pointer) };
  }

  answer(): Answer {
    const { wasm } = this.heap;
    return {
      json: JSON.parse(this.heap.text(wasm.answer_json(this.pointer))),
      bytes: this.heap.copyOut(wasm.answer_bytes(this.pointer), wasm.answer_size(this.pointer)),
    };
  }

  free(): void {
    if (!this.freed) this.heap.wasm.call_free(this.pointer);
    this.freed = true;
  }

  private error(): TrialError {
    const { wasm } = this.heap;
    const code = this.heap.text(wasm.error_code(this.pointer)) as TrialErrorCode;
    return code === "out_of_memory"
      ? outOfMemory()
      : new TrialError(code, this.heap.text(wasm.error_message(this.pointer)));
  }
}

export class Core {
  private constructor(
    private readonly heap: Heap,
    private readonly trial: Pointer,
  ) {}

  static create(module: WebAssembly.Module, location: string): Core {
    const heap = new Heap(instantiate(module));
    heap.wasm._initialize();
    const trial = heap.withCopy(encoder.encode(location), (text) => heap.wasm.trial_new(text));
    if (trial === 0) throw outOfMemory();
    return new Core(heap, trial);
  }

  start({ payload = new Uint8Array(), ...request }: Request): Call {
    const json = encoder.encode(JSON.stringify(request));
    const bytes = new Uint8Array(json.length + 1 + payload.length);
    bytes.set(json);
    bytes.set(payload, json.length + 1);
    const pointer = this.heap.withCopy(bytes, (copy) =>
      this.heap.wasm.call_new(this.trial, copy, bytes.length),
    );
    if (pointer === 0) throw outOfMemory();
    return new Call(this.heap, pointer);
  }
}
