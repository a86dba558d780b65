// The viewer as an anywidget, which asks the kernel for its bytes. trialscope/_notebook.py is the other end.
import type { ByteSource } from "../../wasm/src/source-types.js";
import { followTheme } from "./theme.js";

const SELECTED = ["tensor", "step", "mode"] as const;
type Selection = Partial<Record<(typeof SELECTED)[number], string | number | null>>;

interface Reply {
  ticket: string;
  value?: unknown;
  error?: string;
}

/** What is used of JupyterLab's own comm. */
interface Comm {
  commsOverSubshells?: string;
  subshellStarted?: Promise<void>;
}

interface Model {
  get(name: string): string | number | null;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(request: object): void;
  on(event: "msg:custom", listener: (reply: Reply, buffers: DataView[]) => void): void;
  on(event: `change:${string}`, listener: () => void): void;
  widget_manager?: {
    kernel?: { supportsSubshells?: boolean };
    get_model(id: string): Promise<{ comm?: { jsServicesComm?: Comm } }>;
  };
}

type Ask = <Answer>(request: object) => Promise<Answer>;

const BUSY_NOTICE = "Waiting for the kernel. Unless it has subshells, it answers only between cells.";

/** A subshell answers while a cell is training. JupyterLab uses one only if its settings, or a comm, ask. */
async function askForSubshell(model: Model): Promise<void> {
  const own = await model.widget_manager?.get_model(String(model.get("_own_id")));
  const comm = own?.comm?.jsServicesComm;
  if (comm?.commsOverSubshells === undefined || !model.widget_manager?.kernel?.supportsSubshells) return;
  if (comm.commsOverSubshells === "disabled") comm.commsOverSubshells = "perCommTarget";
  await comm.subshellStarted;
}

function connect(model: Model): Ask {
  const waiting = new Map<string, (reply: Reply, bytes?: DataView) => void>();
  // Every view of the widget, in every window, hears every reply.
  const view = Math.random().toString(36);
  let count = 0;
  model.on("msg:custom", (reply, [bytes]) => waiting.get(reply.ticket)?.(reply, bytes));
  return <Answer>(request: object) =>
    new Promise<Answer>((resolve, reject) => {
      const ticket = `${view}/${count++}`;
      waiting.set(ticket, ({ value, error }, bytes) => {
        waiting.delete(ticket);
        if (error !== undefined) return reject(new Error(error));
        const copy = bytes?.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.byteLength);
        resolve((value === undefined ? new Uint8Array(copy ?? new ArrayBuffer(0)) : value) as Answer);
      });
      model.send({ ...request, ticket });
    });
}

function kernelSource(name: string, ask: Ask): ByteSource {
  return {
    name,
    concurrency: 8,
    list: (path) => ask({ kind: "list", path }),
    size: (path) => ask({ kind: "size", path }),
    read: (path, range) => ask({ kind: "read", path, ...range }),
  };
}

/** From the kernel too, so that no copy of it is saved with each widget. */
async function defineElements(ask: Ask): Promise<void> {
  if (customElements.get("trialscope-viewer")) return;
  const script = await ask<Uint8Array<ArrayBuffer>>({ kind: "script" });
  const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  try {
    await import(address);
  } catch (error) {
    if (!customElements.get("trialscope-viewer")) throw error; // or else another widget was quicker
  } finally {
    URL.revokeObjectURL(address);
  }
}

function linkSelection(model: Model, viewer: HTMLElement): void {
  for (const name of SELECTED) {
    const show = (): void => {
      const value = model.get(name);
      if (value === null) viewer.removeAttribute(name);
      else viewer.setAttribute(name, String(value));
    };
    show();
    model.on(`change:${name}`, show);
  }
  viewer.addEventListener("trialscope-select", (event) => {
    const { detail } = event as CustomEvent<Selection>;
    for (const name of SELECTED) model.set(name, detail[name] ?? null);
    model.save_changes();
  });
}

async function show(model: Model, place: HTMLElement, signal: AbortSignal): Promise<void> {
  const ask = connect(model);
  await askForSubshell(model).catch(console.warn);
  await defineElements(ask);
  if (signal.aborted) return;
  const viewer = document.createElement("trialscope-viewer");
  const resize = (): void => void (viewer.style.height = `${model.get("height")}px`);
  resize();
  model.on("change:height", resize);
  linkSelection(model, viewer);
  followTheme(
    viewer,
    document.body,
    ({ dataset }) => dataset.jpThemeLight && dataset.jpThemeLight === "false",
    signal,
  );
  // Keeps the notebook from taking the viewer's keys for its own commands.
  viewer.dataset.lmSuppressShortcuts = "true";
  place.replaceChildren(Object.assign(viewer, { source: kernelSource(String(model.get("name")), ask) }));
}

export default {
  render({ model, el }: { model: Model; el: HTMLElement }): () => void {
    const removal = new AbortController();
    el.textContent = BUSY_NOTICE;
    show(model, el, removal.signal).catch((error) => (el.textContent = String(error)));
    return () => removal.abort();
  },
};
