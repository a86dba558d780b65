// Loaded into every Node that the tests start. V8 optimises a wasm function once it has run for about a millisecond,
// which takes half of a short command's CPU time. This has it wait until that pays.
const [USUAL_BUDGET, PATIENT_BUDGET] = [1_800_000, 500_000_000];

// A module keeps the budget that it was made with. The flag is put back, or Node would reject its own cached code.
WebAssembly.Module = new Proxy(WebAssembly.Module, {
  construct(Module, args) {
    const { setFlagsFromString } = require("node:v8");
    setFlagsFromString(`--wasm-tiering-budget=${PATIENT_BUDGET}`);
    try {
      return new Module(...args);
    } finally {
      setFlagsFromString(`--wasm-tiering-budget=${USUAL_BUDGET}`);
    }
  },
});
