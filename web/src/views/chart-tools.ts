// The controls in the heading of a view's main chart.
import { html, type TemplateResult } from "lit";
import { MEASURE_NAMES, MEASURES, type MeasureName } from "../data/measures.js";
import { pinTurned, type Pinning } from "../state/pins.js";
import { announce, type Part } from "../ui/part.js";
import { icon, menu, toggle } from "../ui/widgets.js";

export function measureMenu(
  part: Part,
  offered: readonly MeasureName[],
  current: MeasureName,
): TemplateResult {
  const names = MEASURE_NAMES.filter((name) => name === current || offered.includes(name));
  return menu(
    "Statistic",
    names,
    current,
    (stat) => announce(part, { stat }),
    (name) => MEASURES[name].label,
  );
}

export function pinButton(part: Part & Pinning): TemplateResult {
  const { view } = part.scope;
  const id = part.pinId;
  return toggle(html`${icon("pin")}Pin`, view.pin?.includes(id) ?? false, () =>
    announce(part, pinTurned(view, id)),
  );
}
