// Sorts what users pass to openTrial into kinds, in a form that can be sent to a worker.
import { TrialError } from "../errors.js";
import type { ByteSource, FindOptions, TrialSource } from "../types.js";
import type { PickedFile } from "./files.js";

export type CloneableSpec =
  | { kind: "url"; url: string; headers?: Record<string, string> }
  | { kind: "file"; file: File; id: string }
  | { kind: "handle"; handle: FileSystemDirectoryHandle }
  | { kind: "files"; files: PickedFile[] };

export type SourceSpec = CloneableSpec | { kind: "custom"; source: ByteSource };

function absoluteUrl(address: string | URL, base?: string): string {
  if (address === "" || !URL.canParse(address, base)) {
    throw new TrialError("bad_argument", `"${String(address)}" is not a valid URL.`);
  }
  return new URL(address, base).href;
}

/** A File arrives in a worker as a new object each time. */
const fileIds = new WeakMap<File, string>();
let filesSeen = 0;

function filesSpec(files: File[]): SourceSpec {
  const [file, other] = files;
  if (file && !other && !file.webkitRelativePath) {
    const id = fileIds.get(file) ?? String(filesSeen++);
    fileIds.set(file, id);
    return { kind: "file", file, id };
  }
  // The path is taken here, because some browsers drop it when a File is sent to a worker.
  return {
    kind: "files",
    files: Array.from(files, (file) => ({ path: file.webkitRelativePath || file.name, file })),
  };
}

/** The same source, in a form that can be read twice. */
export function lasting(source: TrialSource): TrialSource {
  const spec = specOf(source, {});
  if (spec.kind === "url") return spec.url;
  if (spec.kind === "file") return spec.file;
  return spec.kind === "files" ? spec.files.map(({ file }) => file as File) : source;
}

export function specOf(source: TrialSource, { headers }: FindOptions, base?: string): SourceSpec {
  if (typeof source === "string" || source instanceof URL)
    return { kind: "url", url: absoluteUrl(source, base), headers };
  // Object() makes `in` safe for whatever an untyped caller passes.
  const given = Object(source) as Exclude<TrialSource, string | URL>;
  if ("getDirectoryHandle" in given) return { kind: "handle", handle: given };
  if (given instanceof File) return filesSpec([given]);
  if (Symbol.iterator in given) {
    const items: unknown[] = Array.from(given);
    if (items.every((item) => item instanceof File)) return filesSpec(items);
  } else if (["list", "read", "size", "name"].every((member) => member in given))
    return { kind: "custom", source: given };
  throw new TrialError(
    "bad_argument",
    "A trial is opened from a path, a URL, a directory handle, an archive's File, a list of files, or a source with name, list, read and size.",
  );
}
