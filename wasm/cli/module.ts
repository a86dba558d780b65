// One instance of the command's wasm module. The other side is host.c.
import { fstatSync, statSync } from "node:fs";
import { isOutOfMemory, messageOf, outOfMemory } from "../src/errors.js";
import { importsFor } from "../src/instance.js";
import { HugeFile, wholeSize } from "../src/limits.js";
import { listFolder, pauseAfter, readInto } from "../src/sources/path.js";
import { sleep } from "./actions.js";
import { failureOf, systemErrorName, type Reply, type Request } from "./replies.js";

type Pointer = number;

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  resize_reply(reply: Pointer, size: number): Pointer;
  run_command(): number;
}

/** As in shared/fetch/query.h. */
const [READ, LIST] = [0, 1];

/** `room` sets the reply's size, and gives its bytes. A size of 0 asks for the whole file. */
function readDisk(
  kind: number,
  path: string,
  offset: number,
  size: number,
  room: (size: number) => Uint8Array,
): void {
  const give = (bytes: Uint8Array): void => room(bytes.length).set(bytes);
  if (kind === READ) {
    room(readInto(path, offset, (file) => room(size || wholeSize(fstatSync(file).size))).length);
  } else if (kind === LIST) {
    give(Buffer.from([...listFolder(path), ""].join("\0")));
  } else {
    const facts = statSync(path);
    if (facts.isDirectory()) throw new Error("EISDIR");
    give(new Uint8Array(BigUint64Array.of(BigInt(facts.size)).buffer));
  }
}

function diskErrorName(error: unknown): string {
  if (error instanceof HugeFile) return "EFBIG";
  return isOutOfMemory(error) ? "ENOMEM" : (systemErrorName(error) ?? messageOf(error));
}

/** `act` may use the payload only until it returns. */
export function instantiate(
  module: WebAssembly.Module,
  act: (request: Request, payload: Uint8Array) => Reply,
): Exports {
  // Views are made afresh each time, because they die when the memory grows.
  const view = (pointer: Pointer, size?: number): Buffer => Buffer.from(wasm.memory.buffer, pointer, size);
  const text = (pointer: Pointer): string => {
    const bytes = view(pointer);
    return bytes.toString("utf8", 0, bytes.indexOf(0));
  };
  const room = (reply: Pointer, size: number): Uint8Array => {
    const pointer = size < 2 ** 31 ? wasm.resize_reply(reply, size) : 0;
    if (pointer === 0) throw outOfMemory();
    return view(pointer, size);
  };
  const give = (reply: Pointer, { isDone, bytes }: Reply): boolean => {
    room(reply, bytes.length).set(bytes);
    return isDone;
  };
  const host = {
    act(action: Pointer, payload: Pointer, size: number, reply: Pointer): boolean {
      try {
        return give(reply, act(JSON.parse(text(action)) as Request, view(payload, size)));
      } catch (error) {
        return give(reply, failureOf(error));
      }
    },
    readDisk(kind: number, path: Pointer, offset: number, size: number, reply: Pointer): boolean {
      for (let failures = 1; ; failures++) {
        try {
          readDisk(kind, text(path), offset, size, (wanted) => room(reply, wanted));
          return true;
        } catch (error) {
          const pause = pauseAfter(error, failures);
          if (pause === undefined)
            return give(reply, { isDone: false, bytes: Buffer.from(diskErrorName(error)) });
          sleep(pause / 1000);
        }
      }
    },
  };
  const imports = { ...importsFor(module), host };
  const wasm = new WebAssembly.Instance(module, imports).exports as unknown as Exports;
  wasm._initialize();
  return wasm;
}
