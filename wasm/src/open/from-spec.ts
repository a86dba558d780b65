// Makes the sources that Node and a browser's worker both have.
import { archiveSource, type Platform } from "../archives/archive.js";
import { hasArchiveName } from "../archives/names.js";
import { blobContents, type Contents } from "../sources/contents.js";
import { archiveOnServer } from "../archives/http.js";
import { explainStaleFile } from "../errors.js";
import { isEventFile } from "../log-files.js";
import type { ByteSource } from "../types.js";
import { filesSource } from "../sources/files.js";
import { handleSource } from "../sources/handle.js";
import { HttpSource } from "../sources/http.js";
import type { SourceSpec } from "../sources/spec.js";
import { subfolderSource } from "../subfolder.js";

function wholeSource(spec: SourceSpec, platform: Platform): ByteSource {
  switch (spec.kind) {
    case "url":
      return archiveSource(
        archiveOnServer(new URL(spec.url), platform.copyToScratch, spec.headers),
        platform,
      );
    case "file": {
      const {
        file,
        file: { name },
      } = spec;
      if (isEventFile(name)) return { ...filesSource([{ path: name, file }]), name };
      const whole = blobContents(file);
      const contents: Contents = { ...whole, read: (range) => whole.read(range).catch(explainStaleFile) };
      const found = { version: spec.id, contents: () => Promise.resolve(contents) };
      return archiveSource({ name, find: () => Promise.resolve(found) }, platform);
    }
    case "handle":
      return handleSource(spec.handle);
    case "files":
      return filesSource(spec.files);
    case "custom":
      return spec.source;
  }
}

export function sourceFromSpec(spec: SourceSpec, folder: string, platform: Platform): ByteSource {
  if (spec.kind === "url" && !hasArchiveName(new URL(spec.url).pathname))
    return new HttpSource(new URL(spec.url), folder, spec.headers);
  return subfolderSource(wholeSource(spec, platform), folder);
}
