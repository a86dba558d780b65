// Runs ahead of the page's own script, which is many times as large: while that is parsed, the worker starts and
// looks for the runs that the address names.
import { acquireThread } from "../../wasm/src/worker/thread.js";
import { Folder } from "./data/folder.js";
import { addressedSources } from "./state/address.js";

// It stays, ready for any drop. Whoever needs it hears of a failure.
acquireThread().catch(() => undefined);

for (const source of addressedSources()) {
  const folder = Folder.acquire(source, undefined);
  addEventListener("load", () => folder.release());
}
