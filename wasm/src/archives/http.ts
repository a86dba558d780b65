// An archive on a web server: read by ranges where it has them, and otherwise fetched once.
import { TrialError } from "../errors.js";
import { fileSizeOf, rangeAnswerOf } from "../sources/content-range.js";
import { bodyStream } from "../sources/http-body.js";
import { HttpClient, nameAt, Refusal, shownAddress } from "../sources/http-client.js";
import { HttpFiles } from "../sources/http-files.js";
import { changedArchive, type ArchiveFile, type Contents, type ScratchCopier } from "../sources/contents.js";

const stampOf = (headers: Headers): string | null => headers.get("ETag") ?? headers.get("Last-Modified");

export function archiveOnServer(
  url: URL,
  copyToScratch: ScratchCopier,
  headers?: Record<string, string>,
): ArchiveFile {
  const name = nameAt(url);
  const client = new HttpClient(url, headers);
  const files = new HttpFiles(client, () => url);

  async function required<T>(asking: Promise<T | null>): Promise<T> {
    const answer = await asking.catch((error: unknown) => {
      throw error instanceof Refusal ? client.explain(name, error) : error;
    });
    if (answer !== null) return answer;
    throw new TrialError("not_a_trial", `${name}: the server has no such file. Check the address.`);
  }

  const download = (signal?: AbortSignal): Promise<Contents> =>
    required(client.request(url, { signal }, (response) => copyToScratch(bodyStream(response))));

  return {
    name,
    address: shownAddress(url),
    async find(signal) {
      // Not HEAD, which a presigned address does not allow. From another origin, only Content-Length can be seen.
      const first = await required(
        client.request(url, { signal, range: "0-" }, async (response) => {
          await response.body?.cancel();
          return response;
        }),
      );
      const { status, headers: told } = first;
      const size = fileSizeOf(rangeAnswerOf(first)) ?? NaN;
      const stamp = stampOf(told);
      client.inspect = (later) => {
        if (later.status === 206 && stampOf(later.headers) !== stamp) throw changedArchive(name);
      };
      const read: Contents["read"] = (range, readSignal) => required(files.read("", range, readSignal));
      const hasRanges = status === 206 && size > 0 && !told.has("Content-Encoding");
      return {
        version: `${url.search} ${size} ${stamp ?? Math.random()}`,
        contents: () => (hasRanges ? Promise.resolve({ size, read }) : download(signal)),
      };
    },
  };
}
