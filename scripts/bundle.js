// Bundles the npm package into build/js and the page into build/site.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build as esbuild } from "esbuild";
import { licensesOf } from "./licenses.js";

const common = { bundle: true, format: "esm", target: "es2022", logLevel: "warning" };
const inBrowser = { ...common, platform: "browser", minify: true };
const inNode = { ...common, platform: "node", external: ["@aws-sdk/client-s3"] };
const elements = "web/src/elements.ts";

const metafiles = { "build/js": [], "build/site": [] };

async function build(options) {
  const { metafile, outputFiles } = await esbuild({ ...options, metafile: true });
  metafiles[options.outdir]?.push(metafile);
  return outputFiles;
}

const packedBytes = (bytes) => JSON.stringify(gzipSync(bytes, { level: 9 }).toString("base64"));
const packed = (file) => packedBytes(readFileSync(file));

const inlineAssets = {
  name: "inline-assets",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/assets\.js$/ }, () => ({ path: resolve("wasm/src/worker/inline-assets.ts") })),
};

for (const outdir of ["build/js", "build/site"])
  await build({ ...inBrowser, format: "iife", entryPoints: ["wasm/src/worker/worker.ts"], outdir });

const inline = {
  ...inBrowser,
  plugins: [inlineAssets],
  define: { INLINE_WORKER: packed("build/site/worker.js"), INLINE_WASM: packed("build/js/trialscope.wasm") },
};

async function buildReport() {
  const outdir = "build/site";
  const [viewer] = await build({
    ...inline,
    entryPoints: ["web/src/packed-report.ts"],
    outdir,
    write: false,
  });
  const define = { INLINE_VIEWER: packedBytes(viewer.contents) };
  await build({ ...inBrowser, entryPoints: { report: "web/src/report-start.ts" }, define, outdir });
}

await Promise.all([
  build({
    ...inNode,
    entryPoints: { node: "wasm/src/entries/node.ts", "job-thread": "wasm/cli/job-thread.ts" },
    outdir: "build/js",
  }),
  // It must take the trials that the package's own copy of the code has opened.
  build({
    ...inNode,
    entryPoints: ["wasm/src/entries/assert.ts"],
    outdir: "build/js",
    external: ["./node.js"],
  }),
  build({ ...inNode, entryPoints: ["wasm/cli/services.ts"], outdir: "build/js" }),
  // The command loads its services only if it needs them, and its thread starts sooner as CommonJS.
  build({
    ...inNode,
    entryPoints: { cli: "wasm/cli/start.ts" },
    outdir: "build/js",
    external: ["./services.js"],
    banner: { js: "#!/usr/bin/env node" },
  }),
  build({
    ...inNode,
    format: "cjs",
    entryPoints: { "command-thread": "wasm/cli/thread.ts" },
    outExtension: { ".js": ".cjs" },
    outdir: "build/js",
  }),
  // Split, so that a page which imports both has one worker and one TrialError.
  build({
    ...inBrowser,
    entryPoints: { browser: "wasm/src/entries/browser.ts", elements },
    splitting: true,
    chunkNames: "common",
    outdir: "build/js",
  }),
  build({
    ...inBrowser,
    entryPoints: ["web/src/start.ts", "web/src/page.ts"],
    splitting: true,
    chunkNames: "data",
    outdir: "build/site",
  }),
  build({ ...inBrowser, entryPoints: { elements }, outdir: "build/site" }),
  build({ ...inline, entryPoints: { "elements.inline": elements }, outdir: "build/site" }),
  buildReport(),
  // What the tests need that the package does not export.
  build({
    ...inNode,
    entryPoints: {
      trial: "wasm/src/trial.ts",
      "python-regex": "wasm/src/python-regex.ts",
      "report-data": "wasm/src/sources/report-data.ts",
    },
    outdir: "build/tools",
  }),
]);

for (const [folder, found] of Object.entries(metafiles))
  writeFileSync(`${folder}/THIRD-PARTY-LICENSES.txt`, licensesOf(found));
