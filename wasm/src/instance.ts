// Instances of the wasm module. Trials share one, until it has grown large or has crashed. The other side is
// ../exports.c.
import { failIfOutOfMemory, messageOf, outOfMemory } from "./errors.js";

export type Pointer = number;

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  bytes_new(size: number): Pointer;
  bytes_free(bytes: Pointer): void;
  trial_new(location: Pointer): Pointer;
  trial_free(trial: Pointer): void;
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

/** Memory never shrinks. An instance that has this much takes no more trials, and so goes with its last one. */
const LARGE_BYTES = 128 << 20;

const decoder = new TextDecoder();
const knownImports = new WeakMap<WebAssembly.Module, WebAssembly.Imports>();
const shared = new WeakMap<WebAssembly.Module, Instance>();

/** The core does no I/O, so all that it imports is for aborting, but for a notice that needs no action. */
export function importsFor(module: WebAssembly.Module): WebAssembly.Imports {
  const known = knownImports.get(module);
  if (known) return known;
  const imports: Record<string, WebAssembly.ModuleImports> = {};
  knownImports.set(module, imports);
  for (const { module: group, name } of WebAssembly.Module.imports(module)) {
    (imports[group] ??= {})[name] = () => {
      if (name !== "emscripten_notify_memory_growth") throw new Error(`it called ${name}`);
    };
  }
  return imports;
}

export class EarlierCrash extends Error {}

export class Instance {
  /** Its memory may then be in any state, so nothing in it is used again. */
  #hasCrashed = false;
  trialCount = 0;
  readonly #module: WebAssembly.Module;
  readonly #wasm: Exports;
  #bytes = new Uint8Array();

  constructor(module: WebAssembly.Module) {
    this.#module = module;
    try {
      // The asynchronous way makes Node wait for its optimising compiler. In a browser this runs in a worker.
      this.#wasm = new WebAssembly.Instance(module, importsFor(module)).exports as unknown as Exports;
    } catch (error) {
      failIfOutOfMemory(error);
      throw error;
    }
    this.#wasm._initialize();
  }

  /** The one for a new trial. */
  static of(module: WebAssembly.Module): Instance {
    const known = shared.get(module);
    const instance = known && known.#takesTrials() ? known : new Instance(module);
    shared.set(module, instance);
    return instance;
  }

  /** `use` does nothing but call the module, so whatever it throws is a crash. */
  run<T>(use: (wasm: Exports) => T): T {
    if (this.#hasCrashed) throw new EarlierCrash("The reader crashed while it read another run.");
    try {
      return use(this.#wasm);
    } catch (cause) {
      this.#hasCrashed = true;
      throw new Error(`The reader crashed (${messageOf(cause)}).`, { cause });
    }
  }

  /** The same, for what is not needed after a crash. */
  free(use: (wasm: Exports) => void): void {
    if (!this.#hasCrashed) this.run(use);
  }

  newTrial(location: Uint8Array): Pointer {
    const trial = this.withCopy(location, (text) => this.run((wasm) => wasm.trial_new(text)));
    if (trial === 0) throw outOfMemory();
    this.trialCount++;
    return trial;
  }

  freeTrial(trial: Pointer): void {
    this.trialCount--;
    this.free((wasm) => wasm.trial_free(trial));
    if (!this.#takesTrials() && shared.get(this.#module) === this) shared.delete(this.#module);
  }

  text(pointer: Pointer): string {
    const bytes = this.#memory();
    return decoder.decode(bytes.subarray(pointer, bytes.indexOf(0, pointer)));
  }

  /** It dies when the memory grows. */
  view(pointer: Pointer, size: number): Uint8Array {
    return this.#memory().subarray(pointer, pointer + size);
  }

  withRoom<T>(size: number, use: (pointer: Pointer) => T): T {
    const pointer = size < 2 ** 31 ? this.run((wasm) => wasm.bytes_new(size)) : 0;
    if (pointer === 0) throw outOfMemory();
    try {
      return use(pointer);
    } finally {
      this.free((wasm) => wasm.bytes_free(pointer));
    }
  }

  /** Lends `use` a NUL-terminated copy of `bytes`. */
  withCopy<T>(bytes: Uint8Array, use: (pointer: Pointer) => T): T {
    return this.withRoom(bytes.length + 1, (pointer) => {
      const memory = this.#memory();
      memory.set(bytes, pointer);
      memory[pointer + bytes.length] = 0;
      return use(pointer);
    });
  }

  #memory(): Uint8Array {
    if (this.#bytes.length === 0) this.#bytes = new Uint8Array(this.#wasm.memory.buffer);
    return this.#bytes;
  }

  #takesTrials(): boolean {
    return !this.#hasCrashed && this.#memory().length < LARGE_BYTES;
  }
}
