// The kernel on one thread, beside a plain read of the same memory, wasm and numpy.
import { join } from "node:path";
import { built, ROOT } from "../support/files.js";
import { inNewFolder, inTurns, measure, peer, printRow, printSpeeds } from "./harness.js";

const DTYPE_NUMBERS = { float32: 1, bfloat16: 14, float16: 19 };
const SIXTEEN_MB = 4 << 20; // in float32 elements
const COUNTS = { "64 MB": 4 * SIXTEEN_MB, "1 MB": 1 << 18, "64 KB": 1 << 14 };
const IN_WASM = ["--no-warnings", join(ROOT, "tests/support/wasi.js"), built("tests/bench/kernels.wasm")];

function compareAll(folder) {
  const file = (dtype) => join(folder, dtype);
  const native = (dtype, count, work) => () =>
    measure(built("tests/bench/kernels"), [DTYPE_NUMBERS[dtype], count, work], file(dtype));
  peer("make_normal", folder, COUNTS["64 MB"]);

  for (const [size, count] of Object.entries(COUNTS)) {
    const runs = inTurns({
      "plain read": native("float32", count, "read"),
      ...Object.fromEntries(
        Object.keys(DTYPE_NUMBERS).map((dtype) => [dtype, native(dtype, count, "histogram")]),
      ),
    });
    printRow(`${size}, with a histogram`, runs, "float32", "plain read");
    for (const dtype of ["bfloat16", "float16"])
      printRow(`As many elements of ${dtype}`, runs, dtype, "float32");
  }

  for (const [work, title] of Object.entries({
    figures: "16 MB, with no histogram",
    histogram: "16 MB, with one",
  })) {
    const runs = inTurns({
      native: native("float32", SIXTEEN_MB, work),
      wasm: () =>
        measure(process.execPath, [...IN_WASM, DTYPE_NUMBERS.float32, SIXTEEN_MB, work], file("float32")),
      numpy: () => peer("statistics", file("float32"), SIXTEEN_MB, work),
    });
    printRow(title, runs, "native", "numpy");
    printRow(title, runs, "wasm", "native");
  }
}

export function benchStatistics() {
  printSpeeds("Statistics");
  inNewFolder(compareAll);
}
