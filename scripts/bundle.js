// Bundles the npm package into build/js and the page into build/site.
import { build } from "esbuild";

const common = { bundle: true, format: "esm", target: "es2022", logLevel: "warning" };
const inBrowser = { ...common, platform: "browser", minify: true };
const inNode = { ...common, platform: "node" };
const worker = "wasm/src/worker/worker.ts";

// commander is CommonJS, and requires Node's own modules.
const commandPreamble = `#!/usr/bin/env node
import { createRequire } from "node:module";
const require = createRequire(import.meta.url);`;

await Promise.all([
  build({
    ...inNode,
    entryPoints: { node: "wasm/src/node.ts", "index-thread": "wasm/cli/indexing/thread.ts" },
    outdir: "build/js",
  }),
  // It must take the trials that the package's own copy of the code has opened.
  build({ ...inNode, entryPoints: ["wasm/src/assert.ts"], outdir: "build/js", external: ["./node.js"] }),
  build({
    ...inNode,
    entryPoints: { cli: "wasm/cli/main.ts" },
    outdir: "build/js",
    banner: { js: commandPreamble },
  }),
  build({ ...inBrowser, entryPoints: { browser: "wasm/src/browser.ts", worker }, outdir: "build/js" }),
  build({ ...inBrowser, entryPoints: { page: "web/src/page.ts", worker }, outdir: "build/site" }),
  // What the tests need that the package does not export.
  build({
    ...inNode,
    entryPoints: {
      trial: "wasm/src/trial.ts",
      "python-regex": "wasm/src/python-regex.ts",
    },
    outdir: "build/tools",
  }),
]);
