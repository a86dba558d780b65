// The thread on which the command's core runs, so that it can wait for what is asynchronous.
import { parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { actions } from "./actions.js";
import { instantiate } from "./module.js";
import { replyOf, type Reply, type Request } from "./replies.js";

export interface Setup {
  /** The reply to the action "about". */
  about: object;
  /** The main thread sets the first after it has posted a message, and the second to a signal's number. */
  flags: Int32Array;
}

export type Message = { request: Request; payload: Uint8Array } | { status: number };

const { about, flags } = workerData as Setup;
if (!parentPort) throw new Error("This runs in a worker.");
const port = parentPort;

function nextMessage(): unknown {
  // A loop, since the notice of an earlier message may come late.
  while (Atomics.exchange(flags, 0, 0) === 0) Atomics.wait(flags, 0, 0);
  return receiveMessageOnPort(port)?.message;
}

const ownActions: typeof actions = { ...actions, about: () => about, signal: () => Atomics.load(flags, 1) };

function act(request: Request, payload: Uint8Array): Reply {
  const action = ownActions[request.action];
  if (action) return replyOf(action(request as never, payload));
  port.postMessage({ request, payload: new Uint8Array(payload) } satisfies Message);
  return nextMessage() as Reply;
}

const status = instantiate(nextMessage() as WebAssembly.Module, act).run_command();
port.postMessage({ status } satisfies Message);
