import { built } from "./files.js";

/** A Python that has real smdebug, and the environment to run it in. */
export const ORACLE = built("oracle/bin/python");
export const ORACLE_ENV = {
  ...process.env,
  // Keeps the AWS libraries from looking for anything beyond this machine.
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: "http://127.0.0.1:9",
  AWS_EC2_METADATA_SERVICE_ENDPOINT: "http://127.0.0.1:9",
  SMDEBUG_LOG_LEVEL: "error",
  SMDEBUG_TRAINING_END_DELAY_REFRESH: "0",
  PYTHONWARNINGS: "ignore",
};
