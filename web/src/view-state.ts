// What the viewer is showing, and its form in a URL's fragment.
import type { Mode, Progress } from "../../wasm/src/types.js";

export const STATISTICS = ["mean", "std", "min", "max", "l1", "l2", "zeros", "nan", "inf"] as const;
export type Statistic = (typeof STATISTICS)[number];

const MODES: Mode[] = ["TRAIN", "EVAL", "PREDICT"];

/** What is left out takes the viewer's default. */
export interface ViewState {
  tensor?: string;
  mode?: Mode;
  worker?: string;
  stat?: Statistic;
  scale?: "log";
}

export function parseFragment(fragment: string): ViewState {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  return {
    tensor: fields.get("tensor") ?? undefined,
    mode: MODES.find((mode) => mode === fields.get("mode")),
    worker: fields.get("worker") ?? undefined,
    stat: STATISTICS.find((stat) => stat === fields.get("stat")),
    scale: fields.get("scale") === "log" ? "log" : undefined,
  };
}

export function toFragment(view: ViewState): string {
  const fields = Object.entries(view).filter((field): field is [string, string] => field[1] !== undefined);
  return new URLSearchParams(fields).toString();
}

/** The events that the viewer's parts send up to it. */
interface Events {
  "trs-change": ViewState;
  /** null when the reading is over. */
  "trs-progress": Progress | null;
  "trs-read": null;
}

export type ViewerEvent<Name extends keyof Events> = CustomEvent<Events[Name]>;

export function emit<Name extends keyof Events>(from: Element, name: Name, detail: Events[Name]): void {
  from.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
}
