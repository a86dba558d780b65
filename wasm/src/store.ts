// Lets the core write a digest. The other side is ../store.c.
import { messageOf } from "./errors.js";

/** A trial's files. Paths are relative to it. What these throw is shown to the user as it is. */
export interface Store {
  /** 0 for a file that is missing. */
  size(path: string): number;
  /** Gives how many bytes it read. */
  read(path: string, offset: number, into: Uint8Array): number;
  /** Creates the file and its folders as needed. */
  append(path: string, bytes: Uint8Array): void;
  rename(from: string, to: string): void;
  remove(path: string): void;
}

interface Memory {
  text(pointer: number): string;
  view(pointer: number, size: number): Uint8Array;
}

const MESSAGE_SIZE = 1024; // of a trc_error

/** `memory` is asked for late, since it comes with the instance that needs these. */
export function storeImports(store: Store, memory: () => Memory): WebAssembly.ModuleImports {
  const text = (pointer: number): string => memory().text(pointer);
  const attempt = (errorAt: number, act: () => unknown): number => {
    try {
      return Number(act() ?? 0);
    } catch (error) {
      const message = memory().view(errorAt, MESSAGE_SIZE).fill(0);
      new TextEncoder().encodeInto(messageOf(error), message.subarray(0, -1));
      return -1;
    }
  };
  return {
    size: (path: number, error: number) => attempt(error, () => store.size(text(path))),
    read: (path: number, offset: number, bytes: number, size: number, error: number) =>
      attempt(error, () => store.read(text(path), offset, memory().view(bytes, size))),
    append: (path: number, bytes: number, size: number, error: number) =>
      attempt(error, () => store.append(text(path), memory().view(bytes, size))),
    rename: (from: number, to: number, error: number) =>
      attempt(error, () => store.rename(text(from), text(to))),
    remove: (path: number, error: number) => attempt(error, () => store.remove(text(path))),
  };
}
