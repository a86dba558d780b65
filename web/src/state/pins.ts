// The charts that stay while other tensors are looked at.
import { MEASURE_NAMES, type MeasureName } from "../data/measures.js";
import { splitAtColon, type ViewState } from "./view-state.js";

export interface Pin {
  id: string;
  tensor: string;
  stat?: MeasureName;
}

export function pinsIn({ pin = [] }: ViewState): Pin[] {
  return [...new Set(pin)].map((id) => {
    const [stat, tensor] = splitAtColon(id);
    return { id, tensor, stat: MEASURE_NAMES.find((name) => name === stat) };
  });
}

/** A view whose main chart can be pinned. */
export interface Pinning {
  readonly pinId: string;
}

/** A scalar has no statistic. */
export function pinIdOf(tensor: string | undefined, stat: MeasureName | undefined): string {
  return `${stat ?? ""}:${tensor}`;
}

/** Pins it, or unpins it. */
export function pinTurned({ pin: ids = [] }: ViewState, id: string): ViewState {
  const turned = ids.includes(id) ? ids.filter((each) => each !== id) : [...ids, id];
  return { pin: turned.length > 0 ? turned : undefined };
}
