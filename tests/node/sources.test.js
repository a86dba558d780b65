import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { assertTrial } from "../support/expectations.js";
import { eventsPath, expectedOf, newFolder, unpack } from "../support/files.js";
import { filesUnder, memorySource } from "../support/memory-source.js";
import { openInWasm as open } from "../support/readers.js";
import { startHandler, startPythonServer, startView, trialAddressIn } from "../support/servers.js";
import { expectationOf, record, scalar } from "../support/writer.js";

const CASE = "unfinished";
const AWKWARD = "run #1 100% & größe__x";

function unpackAwkwardly() {
  const folder = unpack(CASE);
  renameSync(folder, join(dirname(folder), AWKWARD));
  return join(dirname(folder), AWKWARD);
}

const pickedFiles = (folder, prefix) =>
  [...filesUnder(folder)].map(([path, bytes]) =>
    Object.assign(new File([bytes], path.split("/").at(-1)), { webkitRelativePath: prefix + path }),
  );

describe("each kind of source gives the same trial", () => {
  const sources = {
    "a path": (_, folder) => `${folder}/`,
    "a file URL": (_, folder) => pathToFileURL(folder),
    "a picked folder's files": (_, folder) => pickedFiles(folder, "picked/"),
    "the files inside it": (_, folder) => pickedFiles(folder, ""),
    "a source of one's own": (_, folder) => memorySource(folder),
    "python -m http.server": async (t, folder) =>
      (await startPythonServer(t, dirname(folder))) + encodeURIComponent(AWKWARD),
    "trialscope view": async (t, folder) => trialAddressIn(await startView(t, folder)),
  };
  for (const [name, make] of Object.entries(sources)) {
    test(name, async (t) => assertTrial(await open(t, await make(t, unpackAwkwardly())), expectedOf(CASE)));
  }
});

describe("over HTTP", () => {
  test("a range is cut from a large file when the server ignores Range", async (t) => {
    const data = Int32Array.from({ length: 800_000 }, (_, i) => i);
    const tensors = [
      scalar("first", 1),
      { name: "large", dtype: "int32", shape: [data.length], data },
      scalar("last", 2),
    ];
    const worker = { worker: "a&b #1", steps: [{ step: 0, tensors }] };
    await assertTrial(await open(t, await startPythonServer(t, record(worker))), expectationOf([worker]));
  });

  test("wrong addresses say what to change", async (t) => {
    const server = await startPythonServer(t, dirname(unpack(CASE)));
    await assert.rejects(open(t, server), { code: "not_a_trial", message: /above a trial.*unfinished/ });
    await assert.rejects(open(t, `${server}${CASE}/events`), {
      code: "not_a_trial",
      message: /Open its parent/,
    });
    await assert.rejects(open(t, `${server}absent`), {
      code: "not_a_trial",
      message: /absent: .*HTTP 404.*Check the address/,
    });
    await assert.rejects(open(t, await startPythonServer(t, newFolder())), {
      code: "not_a_trial",
      message: /empty/,
    });
  });

  test("a server that will not list says why", async (t) => {
    const cases = {
      403: /HTTP 403.*autoindex on/,
      200: /some other page.*autoindex on/,
      401: /HTTP 401\. Sign in/,
      503: /HTTP 503.*try again/,
    };
    for (const [status, message] of Object.entries(cases)) {
      const { address } = await startHandler(t, (_, response) =>
        response.writeHead(status).end("<title>Welcome</title>"),
      );
      await assert.rejects(open(t, address), { message });
    }
  });

  test("one refused file is a problem, and a lost server is an error", async (t) => {
    const behind = await startPythonServer(t, unpack(CASE));
    const { address, stop } = await startHandler(t, async (request, response) => {
      if (request.url.endsWith(eventsPath(1))) return response.writeHead(500).end();
      const answer = await fetch(new URL(request.url, behind));
      response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    });
    const trial = await open(t, address);
    assert.deepEqual([...(await trial.series("w")).count], [4, NaN, 4, 4, 4]);
    assert.deepEqual(
      (await trial.info()).problems.map(({ file, cause }) => [file, cause]),
      [[eventsPath(1), "it cannot be read (HTTP 500)"]],
    );
    stop();
    await assert.rejects(trial.series("w"), {
      code: "unreadable",
      message: /tfevents: the request failed.*server is running/,
    });
  });
});
