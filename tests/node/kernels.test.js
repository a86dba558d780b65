import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { built, ROOT } from "../support/files.js";
import { checkNativeKernel, run } from "../support/kernels.js";

test("the native and wasm kernels hold their properties, and give the same bits", () => {
  const inWasm = run(
    process.execPath,
    "--no-warnings",
    join(ROOT, "tests/support/wasi.js"),
    built("tests/kernels/properties.wasm"),
    "wasm SIMD",
  );
  assert.match(inWasm, /^[0-9a-f]{8}\n$/);
  assert.equal(checkNativeKernel(), inWasm);
});
