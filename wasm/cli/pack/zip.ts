// A whole trial as a zip file that can be read in place.
import { Readable } from "node:stream";
import { ZipFile } from "yazl";
import type { ByteSource } from "../../src/types.js";
import { chunksOf, failureAt, filesIn } from "../files.js";

/** The rest is read by ranges, and tensors hardly shrink. */
const isCompressed = (path: string): boolean => path.endsWith(".json");

/** A running job may replace these with longer ones, so each is taken whole, as it is listed. */
const REWRITTEN = /^collections\/|^digest\/.*(journal|roster)$/;

/** The files go under `folder`, so that unpacking makes one. */
export async function zipOf(source: ByteSource, folder: string): Promise<Readable> {
  const zip = new ZipFile();
  const output = zip.outputStream as Readable;
  zip.on("error", (error: Error) => output.destroy(error));
  for await (const { path, size } of filesIn(source)) {
    const options = { compress: isCompressed(path) };
    if (REWRITTEN.test(path)) {
      const bytes = await source.read(path, null).catch(failureAt(source, path));
      if (bytes) zip.addBuffer(Buffer.from(bytes), `${folder}/${path}`, options);
      continue;
    }
    zip.addReadStreamLazy(`${folder}/${path}`, { ...options, size }, (give) => {
      const bytes = Readable.from(chunksOf(source, path, { offset: 0, size }));
      give(
        null,
        bytes.on("error", (error) => output.destroy(error)),
      );
    });
  }
  zip.end();
  return output;
}
