// The custom elements, for any page.
export { Viewer } from "./viewer.js";
