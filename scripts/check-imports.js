// Fails if files or folders import each other in a cycle, or if a folder of the core includes a later layer.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ts from "typescript";

/** Each may include those before it, and its own subfolders. */
const LAYERS = [
  ...["base", "tensor", "format", "digest", "catalog", "fetch", "query", "load"],
  ...["check", "sweep", "indexing", "packing", "api", "command"],
].map((name) => `shared/${name}/`);

const filesIn = (folders, pattern) =>
  folders
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => pattern.test(file));

// An import is [from, to], by their paths in the repository.

function* importsOfC() {
  for (const file of filesIn(["shared", "native", "wasm"], /\.[ch]$/))
    for (const [, name] of readFileSync(file, "utf8").matchAll(/^#include "(.*)"/gm)) {
      const found = [dirname(file), "shared", "native/src"].map((root) => join(root, name)).find(existsSync);
      if (found) yield [file, found];
    }
}

/** Those of types count too. */
function* importsOfTypeScript() {
  const options = { moduleResolution: ts.ModuleResolutionKind.Bundler };
  for (const file of filesIn(["wasm", "web"], /\.ts$/))
    for (const { fileName } of ts.preProcessFile(readFileSync(file, "utf8")).importedFiles) {
      const found =
        fileName.startsWith(".") && ts.resolveModuleName(fileName, file, options, ts.sys).resolvedModule;
      if (found) yield [file, relative(".", found.resolvedFileName)];
    }
}

/** So do those inside functions, and under TYPE_CHECKING. */
function* importsOfPython() {
  const graph = execFileSync(
    "build/linters/bin/ruff",
    ["analyze", "graph", "--quiet", "--config", 'src = ["native/python"]', "native/python/trialscope"],
    { encoding: "utf8" },
  );
  for (const [file, imported] of Object.entries(JSON.parse(graph)))
    for (const found of imported) yield [file, found];
}

/** A header and its source are one module, as are a Python module and its stub. */
const asModules = (files) => files.map((file) => file.replace(/\.([ch]|pyi?)$/, ""));
const asFolders = (files) => files.map(dirname);

/** The two entries of the deepest folder that has both. */
function asSiblings(files) {
  const [from, to] = asModules(files).map((file) => file.split("/"));
  const depth = from.findIndex((name, at) => name !== to[at]) + 1;
  return [from, to].map((names) => names.slice(0, depth).join("/"));
}

/** For each group of nodes that reach each other, gives the imports along one shortest cycle. */
function* cyclesAmong(imports, nodesOf) {
  const edges = new Map();
  for (const each of imports) {
    const [from, to] = nodesOf(each);
    if (from !== to) edges.set(from, (edges.get(from) ?? new Map()).set(to, each));
  }
  const told = new Set();
  for (const start of edges.keys()) {
    const paths = new Map([...edges.get(start)].map(([to, each]) => [to, [each]]));
    for (const [node, path] of paths)
      for (const [to, each] of edges.get(node) ?? []) if (!paths.has(to)) paths.set(to, [...path, each]);
    const cycle = paths.get(start);
    if (!cycle || told.has(start)) continue;
    for (const each of cycle) told.add(nodesOf(each)[0]);
    yield cycle;
  }
}

const layerOf = (file) => LAYERS.findIndex((layer) => file.startsWith(layer));
const listed = (imports) => imports.map(([from, to]) => `\n  ${from} imports ${to}`).join("");

const c = [...importsOfC()];
const faults = [];
for (const [imports, groupings] of [
  [c, [asModules, asFolders, asSiblings]],
  [[...importsOfTypeScript()], [asModules, asFolders, asSiblings]],
  // A package's public modules lie side by side, the lowest and the highest, so its folder is no one layer.
  [[...importsOfPython()], [asModules, asSiblings]],
])
  for (const nodesOf of groupings)
    for (const cycle of cyclesAmong(imports, nodesOf)) faults.push(`A cycle:${listed(cycle)}`);
for (const [from, to] of c.filter(([from]) => from.startsWith("shared/"))) {
  if (layerOf(from) < 0) faults.push(`${from} is in no layer. Add its folder to scripts/check-imports.js.`);
  else if (layerOf(to) > layerOf(from) || !to.startsWith("shared/"))
    faults.push(`A later layer:${listed([[from, to]])}`);
}
for (const fault of new Set(faults)) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
