// An answer that an element waits for. The last one stays on screen until the next has come.
import { Task, TaskStatus } from "@lit/task";
import { html, nothing, type ReactiveElement } from "lit";
import { HAS_CHANGED, messageOf, type TrialError } from "../../../wasm/src/errors.js";
import { LEFT_OUT_OF_REPORT } from "../../../wasm/src/sources/packed.js";
import { Cancelled } from "../data/work.js";

export interface Question<T> {
  /** It is asked again when any of these changes. */
  key: readonly unknown[];
  ask(signal: AbortSignal): Promise<T>;
}

export class Reading<T> {
  readonly #task: Task<readonly unknown[], T | undefined>;

  constructor(host: ReactiveElement, question: () => Question<T> | undefined) {
    const now = (): Question<T> | undefined => (host.isConnected ? question() : undefined);
    const update = (): void => host.requestUpdate();
    // So that an element which leaves the page ends its reading.
    host.addController({ hostConnected: update, hostDisconnected: update });
    this.#task = new Task(host, {
      args: () => now()?.key ?? [],
      task: async (_, { signal }) => now()?.ask(signal),
    });
  }

  get value(): T | undefined {
    return this.error ? undefined : this.#task.value;
  }

  get error(): unknown {
    return this.#task.status === TaskStatus.ERROR ? this.#task.error : undefined;
  }

  get isPending(): boolean {
    return this.#task.status <= TaskStatus.PENDING;
  }

  retry(): void {
    void this.#task.run();
  }

  renderError(): unknown {
    return this.error ? failure(this.error, () => this.retry()) : nothing;
  }
}

/** Whether asking the same again may go better. */
export function mayPass(error: unknown): boolean {
  if (messageOf(error).includes(HAS_CHANGED)) return false;
  const { code = "" } = Object(error) as Partial<TrialError>;
  return error instanceof Cancelled || ["unreadable", "out_of_memory", "closed"].includes(code);
}

export function failure(error: unknown, retry: () => void): unknown {
  if (messageOf(error) === LEFT_OUT_OF_REPORT) return html`<p class="notice">${LEFT_OUT_OF_REPORT}</p>`;
  return html`<div class="notice alarm row" role="alert">
    <span class="grow">${messageOf(error)}</span
    >${mayPass(error) ? html`<button @click=${retry}>Try again</button>` : nothing}
  </div>`;
}
