import { createLocalEngine } from "../src/local-engine.js";
import { loadModule } from "../src/node-module.js";
import { Session } from "../src/session.js";

const nothing = (): Promise<null> => Promise.resolve(null);

/** A core with no trial, for the methods that need none. */
export async function bareSession(): Promise<Session> {
  const source = { name: "", list: nothing, read: nothing, size: nothing };
  return new Session(createLocalEngine(await loadModule(), source));
}
