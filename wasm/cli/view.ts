// Starts the server of `trialscope view`.
import { once } from "node:events";
import { realpath } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { archiveAround, isPath } from "../src/open/node-sources.js";
import { isFile } from "../src/sources/path.js";
import type { ByteSource } from "../src/types.js";
import { createViewServer } from "./server.js";

/** Gives the port. */
export async function listen(
  location: string,
  source: ByteSource,
  name: string,
  port: number,
): Promise<number> {
  const data =
    isPath(location) && !isFile(location) && !archiveAround(location)
      ? { folder: await realpath(location), lists: true }
      : { source };
  const site = await realpath(fileURLToPath(new URL("../site", import.meta.url)));
  const server = createViewServer([
    { prefix: `/trials/${name}/`, ...data },
    { prefix: "/", folder: site, lists: false },
  ]);
  await once(server.listen(port, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}
