// The custom elements, for any page. Importing this defines them.
import "./elements/chart.js";
import "./elements/findings.js";
import "./elements/viewer.js";

export type * from "./elements/types.js";
