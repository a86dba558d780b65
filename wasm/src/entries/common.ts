// What the Node and browser entry points both export.
export { TrialError, type TrialErrorCode } from "../errors.js";
export * from "../types.js";
export type * from "../check-types.js";
export type * from "../op-types.js";
export type * from "../sweep-types.js";
