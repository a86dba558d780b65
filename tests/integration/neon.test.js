import assert from "node:assert/strict";
import { test } from "node:test";
import { built } from "../support/files.js";
import { checkNativeKernel, run } from "../support/kernels.js";

test("under qemu, the NEON kernel and Arm's CRC32C give the same bits as this machine's", () => {
  assert.equal(run("qemu-aarch64", built("tests/kernels/properties-arm"), "NEON"), checkNativeKernel());
});
